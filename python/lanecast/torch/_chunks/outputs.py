"""Makes the tensors that a pipeline returns."""

import functools
import math
from collections.abc import Sequence

import torch
from torch import Tensor

from lanecast.torch._chunks.destinations import Destination, OnHost, on_gpu
from lanecast.torch._chunks.memory import PinnedMemory, block_bytes, ordinary
from lanecast.torch._chunks.result import Part, Result
from lanecast.torch._chunks.trees import Path
from lanecast.torch._rows import row_bytes

# Allocating takes under 1% of a run with a larger output.
LARGEST_SPARE_BYTES = 256 << 20
PINNED_BYTES_PER_SECOND = 2e9
# A joined output has room for this many times what the last run gave.
JOINED_MARGIN = 1.03


class Outputs:
    """Those on the host are pinned while that leaves room for staging."""

    def __init__(self, pinned: PinnedMemory, result: Result, sampled_rows: int) -> None:
        self.pinned, self.parts = pinned, result.parts
        self.on_host = [part for part in self.parts if part.crosses_by_chunk]
        # The rows that each gives for a row of input.
        self.shares = {part.path: len(part.like) / sampled_rows for part in self.on_host}
        self.spares: dict[Path, Tensor] = {}

    def are_pinned(self, rows: int) -> bool:
        """Whether the next ones will be. Ask between runs, when no staging buffers are held."""
        if [len(spare) for spare in self.spares.values()] != [
            self.expected(part, rows) for part in self.on_host
        ]:
            self.spares = {}
        return bool(self.spares) or not self.on_host or self.has_room(rows)

    def has_room(self, rows: int) -> bool:
        blocks = sum(map(block_bytes, self.sizes(rows)))
        return blocks + self.pinned.staging_room <= self.pinned.room()

    def first_seconds(self, rows: int) -> float:
        """About what it takes to make those of a first run, before PyTorch has cached any."""
        size = sum(self.sizes(rows))
        count = self.are_pinned(rows) * (1 + (size <= LARGEST_SPARE_BYTES))
        return count * size / PINNED_BYTES_PER_SECOND

    def destinations(self, rows: int, are_pinned: bool) -> list[Destination]:
        return [
            OnHost(functools.partial(self.take, part, are_pinned), self.expected(part, rows))
            if part.crosses_by_chunk
            else on_gpu(part, rows, self.pinned.gpu.device)
            for part in self.parts
        ]

    def prepare(self, rows: int) -> None:
        """Makes the next run's, while the host would only wait for this one."""
        if sum(self.sizes(rows)) <= LARGEST_SPARE_BYTES and self.has_room(rows):
            # One from inference mode could not be filled outside it.
            with torch.inference_mode(False):
                self.spares = {
                    part.path: self.take(part, True, self.expected(part, rows))
                    for part in self.on_host
                }

    def learn(self, rows: int, tensors: Sequence[Tensor]) -> None:
        """Notes how much a run on `rows` gave."""
        for part, tensor in zip(self.parts, tensors):
            if part.crosses_by_chunk and rows > 0:
                self.shares[part.path] = len(tensor) / rows

    def take(self, part: Part, is_pinned: bool, rows: int) -> Tensor:
        spare = self.spares.pop(part.path, None) if is_pinned else None
        if spare is not None and len(spare) == rows:
            return spare
        make = self.pinned.empty if is_pinned and rows > 0 else ordinary
        return make((rows, *part.like.shape[1:]), part.like)

    def expected(self, part: Part, rows: int) -> int:
        return (
            rows
            if part.joining == "rows"
            else math.ceil(self.shares[part.path] * rows * JOINED_MARGIN)
        )

    def sizes(self, rows: int) -> list[int]:
        return [self.expected(part, rows) * row_bytes(part.like) for part in self.on_host]
