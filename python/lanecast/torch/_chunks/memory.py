"""Holds a pipeline to its caps, in what PyTorch's allocators take from the system for it."""

import contextlib
import weakref
from collections import Counter
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from lanecast.torch._chunks.staging import Stager
from lanecast.torch._gpu import Gpu
from lanecast.torch._rows import layout_of

# No plan gains from more than this for staging. Of a smaller cap, staging may have half.
MOST_STAGING_BYTES = 1 << 30


def block_bytes(size: int) -> int:
    """What PyTorch pins for a tensor of `size` bytes: the next power of two."""
    return 1 << (size - 1).bit_length() if size else 0


class PinnedMemory:
    """PyTorch keeps a freed block pinned, for the next tensor of its size. So those count too."""

    def __init__(self, gpu: Gpu, cap: int) -> None:
        self.gpu, self.cap = gpu, cap
        self.stager = Stager()
        self.staging_room = min(cap // 2, MOST_STAGING_BYTES)
        # Numbers of blocks, by their size.
        self.in_use: Counter[int] = Counter()
        self.taken: Counter[int] = Counter()

    def room(self) -> int:
        return self.cap - total(self.in_use)

    def empty(self, shape: Sequence[int], like: Tensor) -> Tensor:
        """It is in ordinary memory if there is no room, and copies are then only slower."""
        block = block_bytes(torch.Size(shape).numel() * like.element_size())
        if block > self.room():
            return ordinary(shape, like)
        if self.in_use[block] == self.taken[block]:
            if total(self.taken) + block > self.cap:
                self.release()
            self.taken[block] += 1
        tensor = self.gpu.pinned(tuple(shape), like)
        self.in_use[block] += 1
        weakref.finalize(tensor.untyped_storage(), self.in_use.subtract, [block])
        return tensor

    def bytes(self, size: int) -> Tensor:
        return self.empty((size,), torch.empty(0, dtype=torch.uint8, device="meta"))

    def release(self) -> None:
        self.gpu.release_pinned()
        self.taken = self.in_use.copy()


def total(blocks: Counter[int]) -> int:
    return sum(size * count for size, count in list(blocks.items()))


def ordinary(shape: Sequence[int], like: Tensor) -> Tensor:
    return torch.empty(shape, dtype=like.dtype, memory_format=layout_of(like), device="cpu")


class DeviceMemory:
    def __init__(self, gpu: Gpu, cap: int | None) -> None:
        self.gpu, self.cap = gpu, cap
        # What the allocator has reserved on the pipeline's account, and in all when it last ran.
        self.own = self.reserved = 0

    @contextlib.contextmanager
    def capped(self) -> Iterator[None]:
        if self.cap is None:
            yield
            return
        before = self.gpu.reserved_bytes()
        # The program may have emptied the cache since.
        self.own = max(0, self.own - max(0, self.reserved - before))
        try:
            with self.gpu.limited(before - self.own + self.cap):
                yield
        finally:
            self.reserved = self.gpu.reserved_bytes()
            self.own = max(0, self.own + self.reserved - before)

    def release(self) -> None:
        self.gpu.release_cached()
