"""Runs each operator on the meta device, and writes down what a GPU and its host would do for it."""

from collections import Counter
from typing import Any

import torch
from torch import Tensor
from torch._ops import OpOverload
from torch.utils._pytree import tree_map_only

from lanecast._errors import InputError
from lanecast.torch._describe.loops import loop, looping_kernels, names, size_of
from lanecast.torch._describe.memory import Memory
from lanecast.torch._describe.shapes import shaped_kernels
from lanecast.torch._describe.values import Values
from lanecast.torch._observer import Observer
from lanecast.torch._storages import Key, dense, flat, key_of, written_by

# The host's microseconds for an operator that launches nothing, such as a view.
DISPATCHING = 2.0
# The same for one that launches a loop, beside the launch itself.
LOOP_CALL = 5.0
# The same for one that asks a library for its kernel.
LIBRARY_CALL = 12.0

# A step that reads more values than this is waiting for one that will never come.
MOST_GUESSES = 10_000
# An operator that the meta device lacks is tried on the CPU, with operands of up to this size.
LARGEST_TRIAL = 1 << 30
ALLOCATING = names("empty empty_like empty_permuted empty_strided new_empty new_empty_strided resize set")
REAL_WEIGHTS = (
    "the step trains weights that have values, and `describe` would spoil them. Build the model "
    'and its optimiser under `with torch.device("meta"):`'
)


class Recorder(Observer):
    def __init__(self) -> None:
        super().__init__()
        self.memory, self.values = Memory(), Values()
        # The real tensors that the step computes with, by their blocks.
        self._borrowed: dict[Key, tuple[Tensor, Tensor]] = {}
        self.start_again()

    def start_again(self) -> None:
        self.ops: list[dict[str, Any]] = []
        self.uncosted: Counter[str] = Counter()
        self.guessed: Counter[str] = Counter()
        self._host_time = 0.0
        self.memory.start_again()

    def place(self, tensor: Tensor) -> Tensor:
        """What stands for `tensor` on the GPU."""
        if not tensor.is_meta:
            value = tensor.detach()
            tensor = torch.empty_like(value, device="meta").requires_grad_(tensor.requires_grad)
            self.values.learn(tensor, value)
        self.memory.hold([tensor])
        return tensor

    def spend(self, micros: float) -> None:
        self._host_time += micros

    def issue(self, operator: str, ops: list[dict[str, Any]]) -> None:
        host = {"op": "host", "time": f"{self._host_time:g} us"}
        self.ops += [op | {"origin": {"operator": operator}} for op in (host, *ops)]
        self._host_time = 0.0

    def __torch_dispatch__(
        self, op: OpOverload, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if op._can_decompose():
            # Inference mode leaves these whole.
            with self:
                return op._op_dk(torch._C.DispatchKey.CompositeImplicitAutograd, *args, **kwargs)
        tensors = dense(flat([args, list(kwargs.values())]))
        target = kwargs.get("device")
        if not any(each.is_meta for each in tensors) and (target is None or target.type != "meta"):
            return op(*args, **kwargs)
        name = op._schema.name.partition("::")[2].removesuffix("_")
        self.memory.hold(each for each in tensors if each.is_meta)
        if name in ("_to_copy", "copy") and crosses_link(tensors, target):
            return self._transfer(op, args, kwargs)
        if torch.Tag.data_dependent_output in op.tags:
            return self._read(op, args, kwargs, tensors)

        args, kwargs = tree_map_only(Tensor, self._borrow, (args, kwargs))
        made = self._run(op, args, kwargs)
        self.memory.hold(each for each in dense(flat([made])) if each.is_meta)
        self._write_down(op, name, args, kwargs, made)
        return made

    def _borrow(self, tensor: Tensor) -> Tensor:
        """Kernels take the host's scalars as they are, and any other tensor must be on the GPU."""
        if tensor.is_meta or tensor.dim() == 0:
            return tensor
        if tensor.requires_grad and torch.is_grad_enabled():
            raise InputError(REAL_WEIGHTS)
        key = key_of(tensor)
        if key not in self._borrowed or self._borrowed[key][0].shape != tensor.shape:
            self._borrowed[key] = tensor, self.place(tensor.detach())
        return self._borrowed[key][1]

    def _run(self, op: OpOverload, args: Any, kwargs: Any) -> Any:
        try:
            return op(*args, **kwargs)
        except RuntimeError as failure:
            tensors = dense(flat([args, list(kwargs.values())]))
            if size_of(*tensors) > LARGEST_TRIAL:
                raise
            try:
                made = self.values.run_on_cpu(op, args, kwargs, otherwise=1)
            except (RuntimeError, IndexError):
                raise failure from None
        if torch.Tag.dynamic_output_shape in op.tags:
            self._wait_for_value(op, tensors)
        return tree_map_only(Tensor, lambda each: torch.empty_like(each, device="meta"), made)

    def _write_down(self, op: OpOverload, name: str, args: Any, kwargs: Any, made: Any) -> None:
        read = [each for each in dense(flat([args, list(kwargs.values())])) if each.is_meta]
        old = set(map(key_of, read))
        new = [each for each in dense(flat([made])) if key_of(each) not in old]
        written = [each for each in written_by(op, args, kwargs) + new if each.numel()]
        if not written or name in ALLOCATING:
            self.spend(DISPATCHING)
            return
        self.values.follow(op, args, kwargs, made)

        kernels, operator = None, op._schema.name
        if op.namespace == "aten":
            arguments = dict(zip((each.name for each in op._schema.arguments), args)) | kwargs
            if all(each.numel() for each in read[:2]):
                kernels = shaped_kernels(name, arguments, made)
            self.spend(LOOP_CALL if kernels is None else LIBRARY_CALL)
            kernels = kernels or looping_kernels(op, name, read, written)
        if kernels is None:
            self.uncosted[operator] += 1
            kernels = [loop("unknown", size_of(*read, *written), written[0])]
        self.issue(operator, [{"op": "kernel", "name": operator} | kernel for kernel in kernels])

    def _transfer(self, op: OpOverload, args: Any, kwargs: Any) -> Tensor:
        is_in_place = op._schema.is_mutable
        source: Tensor = args[1] if is_in_place else args[0]
        made: Tensor
        if source.is_meta:
            made = self.values.run_on_cpu(op, args, kwargs)
            self._guess(op, [source])
        else:
            made = op(*args, **kwargs)
            self.memory.hold([made])
            self.values.follow(op, args, kwargs, made)
        # Only pinned memory gains from `non_blocking`, and a machine with no GPU cannot pin any.
        is_pinned = kwargs.get("non_blocking") or args[2:] == (True,)
        copy = {
            "op": "copy",
            "direction": "d2h" if source.is_meta else "h2d",
            "bytes": size_of(made),
            "memory": "pinned" if is_pinned else "pageable",
        }
        self.spend(LOOP_CALL)
        if made.numel():
            self.issue(op._schema.name, [copy] if is_pinned else [copy, {"op": "sync", "stream": 0}])
        return made

    def _read(self, op: OpOverload, args: Any, kwargs: Any, tensors: list[Tensor]) -> Any:
        self._wait_for_value(op, tensors)
        return self.values.run_on_cpu(op, args, kwargs)

    def _wait_for_value(self, op: OpOverload, tensors: list[Tensor]) -> None:
        self._guess(op, tensors)
        self.spend(LOOP_CALL)
        copy = {"op": "copy", "direction": "d2h", "bytes": 8}
        self.issue(op._schema.name, [copy, {"op": "sync", "stream": 0}])

    def _guess(self, op: OpOverload, tensors: list[Tensor]) -> None:
        if not all(map(self.values.knows, tensors)):
            self.guessed[op._schema.name] += 1
        if self.guessed.total() > MOST_GUESSES:
            raise InputError(
                f"the step has read {MOST_GUESSES} values that the meta device lacks, and may be "
                "waiting for one. Describe one turn of its loop"
            )


def crosses_link(tensors: list[Tensor], target: torch.device | None) -> bool:
    devices = [each.device for each in tensors] + ([target] if target else [])
    return len({device.type == "meta" for device in devices}) > 1
