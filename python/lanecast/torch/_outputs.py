"""Makes the host tensors that a pipeline returns."""

import torch
from torch import Tensor

from lanecast.torch._gpu import Gpu
from lanecast.torch._rows import layout_of, row_bytes

# Allocating takes under 1% of a run with a larger output.
LARGEST_SPARE_BYTES = 256 << 20
PINNED_BYTES_PER_SECOND = 2e9


class Outputs:
    """Their rows are `like` those given. They are pinned, up to `pinned_bytes`."""

    def __init__(self, gpu: Gpu, like: Tensor, pinned_bytes: int) -> None:
        self.gpu, self.like = gpu, like
        size = max(1, row_bytes(like))
        self.most_pinned_rows = pinned_bytes // size
        self.most_spare_rows = min(LARGEST_SPARE_BYTES, pinned_bytes // 2) // size
        self.spare: Tensor | None = None

    def are_pinned(self, rows: int) -> bool:
        return rows <= self.most_pinned_rows

    def first_seconds(self, rows: int) -> float:
        """About what it takes to make those of a first run, before PyTorch has cached any."""
        count = self.are_pinned(rows) + (rows <= self.most_spare_rows)
        return count * rows * row_bytes(self.like) / PINNED_BYTES_PER_SECOND

    def take(self, rows: int) -> Tensor:
        spare, self.spare = self.spare, None
        if spare is not None and spare.shape[0] == rows:
            return spare
        shape, like = (rows, *self.like.shape[1:]), self.like
        if self.are_pinned(rows):
            return self.gpu.pinned(shape, like)
        return torch.empty(shape, dtype=like.dtype, memory_format=layout_of(like), device="cpu")

    def prepare(self, rows: int) -> None:
        """Makes the next run's, while the host would only wait for this one."""
        if rows <= self.most_spare_rows:
            # One from inference mode could not be filled outside it.
            with torch.inference_mode(False):
                self.spare = self.take(rows)
