"""Makes the host tensors that a pipeline returns."""

import torch
from torch import Tensor

from lanecast.torch._memory import PinnedMemory, block_bytes, ordinary
from lanecast.torch._rows import row_bytes

# Allocating takes under 1% of a run with a larger output.
LARGEST_SPARE_BYTES = 256 << 20
PINNED_BYTES_PER_SECOND = 2e9


class Outputs:
    """Their rows are `like` those given. They are pinned while that leaves room for staging."""

    def __init__(self, pinned: PinnedMemory, like: Tensor) -> None:
        self.pinned, self.like = pinned, like
        self.spare: Tensor | None = None

    def are_pinned(self, rows: int) -> bool:
        """Whether the next one will be. Ask between runs, when no staging buffers are held."""
        if self.spare is not None and len(self.spare) != rows:
            self.spare = None
        return self.spare is not None or self.has_room(rows)

    def has_room(self, rows: int) -> bool:
        block = block_bytes(rows * row_bytes(self.like))
        return block + self.pinned.staging_room <= self.pinned.room()

    def first_seconds(self, rows: int) -> float:
        """About what it takes to make those of a first run, before PyTorch has cached any."""
        size = rows * row_bytes(self.like)
        count = self.are_pinned(rows) * (1 + (size <= LARGEST_SPARE_BYTES))
        return count * size / PINNED_BYTES_PER_SECOND

    def take(self, rows: int, is_pinned: bool) -> Tensor:
        if is_pinned and self.spare is not None and len(self.spare) == rows:
            spare, self.spare = self.spare, None
            return spare
        make = self.pinned.empty if is_pinned else ordinary
        return make((rows, *self.like.shape[1:]), self.like)

    def prepare(self, rows: int) -> None:
        """Makes the next run's, while the host would only wait for this one."""
        is_small = rows * row_bytes(self.like) <= LARGEST_SPARE_BYTES
        if is_small and self.has_room(rows):
            # One from inference mode could not be filled outside it.
            with torch.inference_mode(False):
                self.spare = self.take(rows, is_pinned=True)
