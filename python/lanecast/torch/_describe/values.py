"""Keeps the values of the small integers and masks by which a step chooses its course.

A model may ask whether its mask hides anything, or whether its positions rise by one. So these
tensors are also computed on the CPU, as far as they follow from known ones. An unknown integer
counts as 0, so that a loop which ends on a token or on a length still ends on the length.
"""

from typing import Any
from weakref import WeakKeyDictionary, WeakSet

import torch
from torch import Tensor, UntypedStorage
from torch._ops import OpOverload
from torch.utils._pytree import tree_map

from lanecast.torch._storages import dense, flat, operands_of, written_by

LARGEST_BYTES = 16 << 20
CPU = torch.device("cpu")


class Values:
    def __init__(self) -> None:
        self._blocks: WeakKeyDictionary[UntypedStorage, UntypedStorage] = WeakKeyDictionary()
        self._guessed: WeakSet[UntypedStorage] = WeakSet()

    def knows(self, tensor: Tensor) -> bool:
        return self._has(tensor) and tensor.untyped_storage() not in self._guessed

    def _has(self, tensor: Tensor) -> bool:
        return not tensor.is_meta or tensor.untyped_storage() in self._blocks

    def learn(self, tensor: Tensor, value: Tensor) -> None:
        """`tensor` must have its block to itself."""
        if is_worth_knowing(tensor):
            storage = tensor.untyped_storage()
            self._blocks[storage] = UntypedStorage(storage.nbytes())
            self.on_cpu(tensor).copy_(value)

    def on_cpu(self, tensor: Tensor, otherwise: int = 0) -> Tensor:
        """The tensor's values, or `otherwise` in every place if they are not known."""
        if not tensor.is_meta:
            return tensor
        block = self._blocks.get(tensor.untyped_storage())
        if block is None or (otherwise and not self.knows(tensor)):
            return torch.full_like(tensor, otherwise, device=CPU)
        view = torch.empty(0, dtype=tensor.dtype, device=CPU)
        return view.set_(block, tensor.storage_offset(), tensor.shape, tensor.stride())

    def run_on_cpu(self, op: OpOverload, args: Any, kwargs: Any, otherwise: int = 0) -> Any:
        def moved(value: Any) -> Any:
            if isinstance(value, torch.device):
                return CPU
            return self.on_cpu(value, otherwise) if isinstance(value, Tensor) else value

        return op(*tree_map(moved, args), **tree_map(moved, kwargs))

    def follow(self, op: OpOverload, args: Any, kwargs: Any, made: Any) -> None:
        """Works out what `op` has written or `made`, or else forgets it."""
        written, results = written_by(op, args, kwargs), dense(flat([made]))
        operands = operands_of(args, kwargs)
        values = self._work_out(op, args, kwargs, operands, results)
        if values is None:
            for tensor in written:
                self._blocks.pop(tensor.untyped_storage(), None)
            return
        if not written:
            for tensor, value in zip(results, values):
                self.learn(tensor, value)
        if not all(map(self.knows, operands)):
            self._guessed.update(each.untyped_storage() for each in results)

    def _work_out(
        self, op: OpOverload, args: Any, kwargs: Any, operands: list[Tensor], results: list[Tensor]
    ) -> list[Tensor] | None:
        is_repeatable = op.namespace == "aten" and torch.Tag.nondeterministic_seeded not in op.tags
        unknown = [each for each in operands if not self._has(each)]
        if not (is_repeatable and results and all(map(is_worth_knowing, results + unknown))):
            return None
        # A loss that is worked out from zeros could seem to have overflowed.
        if any(each.is_floating_point() for each in unknown):
            return None
        try:
            return dense(flat([self.run_on_cpu(op, args, kwargs)]))
        except (RuntimeError, IndexError):
            # A guess is out of range, or the CPU lacks the type.
            return None


def is_worth_knowing(tensor: Tensor) -> bool:
    is_whole = not (tensor.is_floating_point() or tensor.is_complex())
    is_small = tensor.untyped_storage().nbytes() <= LARGEST_BYTES
    return is_small and (is_whole or tensor.numel() == 1)
