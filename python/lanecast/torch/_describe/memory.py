"""Counts the memory that tensors would take on a GPU, for as long as any of them uses it."""

import weakref
from collections.abc import Iterable

from torch import Tensor, UntypedStorage

from lanecast.torch._storages import Key, aligned, key_of


class Memory:
    def __init__(self) -> None:
        self.peak = 0
        self._in_use = 0
        self._blocks: dict[Key, tuple[int, weakref.ref[UntypedStorage]]] = {}

    def start_again(self) -> None:
        self.peak = self._in_use

    def hold(self, tensors: Iterable[Tensor]) -> None:
        for tensor in tensors:
            self._hold(key_of(tensor), tensor.untyped_storage())
        self.peak = max(self.peak, self._in_use)

    def _hold(self, key: Key, storage: UntypedStorage) -> None:
        # A block that is known may have been resized.
        self._release(key)
        size = aligned(storage.nbytes())
        self._blocks[key] = size, weakref.ref(storage, lambda _: self._release(key))
        self._in_use += size

    def _release(self, key: Key) -> None:
        if key in self._blocks:
            self._in_use -= self._blocks.pop(key)[0]
