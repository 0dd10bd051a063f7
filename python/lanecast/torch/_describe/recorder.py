"""Runs each operator on the meta device, where it can, and tells the writer what it did."""

import functools
from collections import Counter
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, UntypedStorage
from torch._ops import OpOverload
from torch.utils._pytree import tree_map_only

from lanecast._errors import InputError
from lanecast.torch._describe.loops import names, size_of
from lanecast.torch._describe.memory import Memory
from lanecast.torch._describe.shapes import laid_out_as_by_cudnn
from lanecast.torch._describe.values import Values
from lanecast.torch._describe.writer import Writer, plain_name
from lanecast.torch._observer import Observer, in_parts, is_made_of_others
from lanecast.torch._storages import dense, flat, key_of, operands_of, whole, written_by

# A step that reads more values than this is waiting for one that will never come.
MOST_GUESSES = 10_000
# An operator that the meta device lacks is tried on the CPU, with operands of up to this size.
LARGEST_TRIAL = 1 << 30
ALLOCATING = names(
    "empty empty_like empty_permuted empty_strided new_empty new_empty_strided resize set"
)
REAL_WEIGHTS = (
    "the step trains weights that have values, and `describe` would spoil them. Build the model "
    'and its optimiser under `with torch.device("meta"):`'
)


class Recorder(Observer):
    def __init__(self) -> None:
        super().__init__()
        self.memory, self.values = Memory(), Values()
        # The real tensors that the step computes with, by their blocks.
        self._borrowed: WeakKeyDictionary[UntypedStorage, Tensor] = WeakKeyDictionary()
        self.start_again()

    def start_again(self) -> None:
        self.writer = Writer()
        # The operators that read values which are not known.
        self.guessed: Counter[str] = Counter()
        self.memory.start_again()

    def place(self, tensor: Tensor) -> Tensor:
        """What stands for `tensor` on the GPU."""
        if not tensor.is_meta:
            value = tensor.detach()
            tensor = torch.empty_like(value, device="meta").requires_grad_(tensor.requires_grad)
            self.values.learn(tensor, value)
        self.memory.hold([tensor])
        return tensor

    def __torch_dispatch__(
        self, op: OpOverload, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if is_made_of_others(op):
            with self:
                return in_parts(op, args, kwargs)
        tensors = operands_of(args, kwargs)
        target = kwargs.get("device")
        if not any(each.is_meta for each in tensors) and (target is None or target.type != "meta"):
            self.writer.on_the_host(op, tensors)
            return op(*args, **kwargs)
        name = plain_name(op)
        self.memory.hold(each for each in tensors if each.is_meta)
        if name in ("_to_copy", "copy") and crosses_link(tensors, target):
            return self._transfer(op, args, kwargs)
        if torch.Tag.data_dependent_output in op.tags:
            self._wait_for_value(op, tensors)
            return self.values.run_on_cpu(op, args, kwargs)

        # That one takes its lengths on the host.
        if name != "_pack_padded_sequence":
            args, kwargs = tree_map_only(Tensor, self._borrow, (args, kwargs))
        made = self._run(op, args, kwargs)
        if op._schema.name in ("aten::convolution", "aten::convolution_backward"):
            lay_out = functools.partial(laid_out_as_by_cudnn, by_name(op, args, kwargs))
            made = tree_map_only(Tensor, lay_out, made)
        self.memory.hold(each for each in dense(flat([made])) if each.is_meta)
        self._write_down(op, args, kwargs, made)
        return made

    def _borrow(self, tensor: Tensor) -> Tensor:
        """Kernels take the host's scalars as they are, and any other tensor must be on the GPU."""
        if tensor.is_meta or tensor.dim() == 0:
            return tensor
        if tensor.requires_grad and torch.is_grad_enabled():
            raise InputError(REAL_WEIGHTS)
        block = tensor.untyped_storage()
        if block not in self._borrowed:
            self._borrowed[block] = self.place(whole(tensor))
        twin = self._borrowed[block].view(tensor.dtype)
        return twin.as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())

    def _run(self, op: OpOverload, args: Any, kwargs: Any) -> Any:
        try:
            return op(*args, **kwargs)
        except RuntimeError as failure:
            tensors = operands_of(args, kwargs)
            if size_of(*tensors) > LARGEST_TRIAL:
                raise
            try:
                made = self.values.run_on_cpu(op, args, kwargs, otherwise=1)
            except (RuntimeError, IndexError):
                raise failure from None
        if torch.Tag.dynamic_output_shape in op.tags:
            # The shape follows from a mask or from indices, unless there is only the one operand.
            self._wait_for_value(op, tensors[1:] or tensors)
        return tree_map_only(Tensor, lambda each: torch.empty_like(each, device="meta"), made)

    def _write_down(self, op: OpOverload, args: Any, kwargs: Any, made: Any) -> None:
        read = [each for each in operands_of(args, kwargs) if each.is_meta]
        old = set(map(key_of, read))
        new = [each for each in dense(flat([made])) if key_of(each) not in old]
        written = [each for each in written_by(op, args, kwargs) + new if each.numel()]
        if written and plain_name(op) not in ALLOCATING:
            self.values.follow(op, args, kwargs, made)
            self.writer.kernels(op, by_name(op, args, kwargs), read, written)
        else:
            self.writer.view(read)

    def _transfer(self, op: OpOverload, args: Any, kwargs: Any) -> Tensor:
        is_in_place = op._schema.is_mutable
        source: Tensor = args[1] if is_in_place else args[0]
        made: Tensor
        if source.is_meta:
            self._guess(op, [source])
            # A guess must not overwrite what the program has.
            is_kept = is_in_place and not self.values.knows(source)
            made = args[0] if is_kept else self.values.run_on_cpu(op, args, kwargs)
        else:
            made = op(*args, **kwargs)
            self.memory.hold([made])
            self.values.follow(op, args, kwargs, made)
        self.writer.copy(op, made, by_name(op, args, kwargs).get("non_blocking", False))
        return made

    def _wait_for_value(self, op: OpOverload, tensors: list[Tensor]) -> None:
        self._guess(op, tensors)
        self.writer.read_value(op)

    def _guess(self, op: OpOverload, tensors: list[Tensor]) -> None:
        if not all(map(self.values.knows, tensors)):
            self.guessed[op._schema.name] += 1
        if self.guessed.total() > MOST_GUESSES:
            raise InputError(
                f"the step has read {MOST_GUESSES} values that the meta device lacks, and may be "
                "waiting for one. Describe one turn of its loop"
            )


def by_name(op: OpOverload, args: Any, kwargs: dict[str, Any]) -> dict[str, Any]:
    return dict(zip((each.name for each in op._schema.arguments), args)) | kwargs


def crosses_link(tensors: list[Tensor], target: torch.device | None) -> bool:
    devices = [each.device for each in tensors] + ([target] if target else [])
    return len({device.type == "meta" for device in devices}) > 1
