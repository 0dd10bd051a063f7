"""Writes operators down as a schedule: the host's time for each, and its work for the GPU."""

from collections import Counter
from typing import Any

import torch
from torch import Tensor
from torch._ops import OpOverload

from lanecast.torch._describe.loops import loop, looping_kernels, size_of
from lanecast.torch._describe.shapes import shaped_kernels

# The host's microseconds for an operator that launches nothing, such as a view.
DISPATCHING = 3.0
# The same for one that launches a kernel, beside the launch itself.
LOOP_CALL = 3.5
# What these add: each operand, a library's choice of a kernel, and autograd in either pass.
EACH_TENSOR = 1.0
LIBRARY_CALL = 7.0
AUTOGRAD = 6.0
# Work on the CPU is not timed. It is named if its operands are larger than this.
NOTABLE_ON_THE_HOST = 1 << 20
WAIT = {"op": "sync", "stream": 0}


class Writer:
    def __init__(self) -> None:
        self.ops: list[dict[str, Any]] = []
        self.uncosted: Counter[str] = Counter()
        self._host_time = 0.0

    def spend(self, micros: float) -> None:
        self._host_time += micros

    def issue(self, operator: str, ops: list[dict[str, Any]]) -> None:
        host = {"op": "host", "time": f"{self._host_time:g} us"}
        self.ops += [op | {"origin": {"operator": operator}} for op in (host, *ops)]
        self._host_time = 0.0

    def on_the_host(self, op: OpOverload, operands: list[Tensor]) -> None:
        if not op.is_view and size_of(*operands) > NOTABLE_ON_THE_HOST:
            self.uncosted[f"{op._schema.name} on the CPU"] += 1

    def view(self, read: list[Tensor]) -> None:
        self.spend(DISPATCHING + autograd_time(read))

    def kernels(
        self, op: OpOverload, arguments: dict[str, Any], read: list[Tensor], written: list[Tensor]
    ) -> None:
        kernels, operator, name = None, op._schema.name, plain_name(op)
        self.spend(LOOP_CALL + EACH_TENSOR * len(read) + autograd_time(read))
        if op.namespace == "aten":
            if all(each.numel() for each in read[:2]):
                kernels = shaped_kernels(name, arguments, written[0])
            self.spend(LIBRARY_CALL if kernels else 0)
            kernels = kernels or looping_kernels(op, name, arguments, read, written)
        if kernels is None:
            self.uncosted[operator] += 1
            kernels = [loop("unknown", size_of(*read, *written), written[0])]
        self.issue(operator, [{"op": "kernel", "name": operator} | kernel for kernel in kernels])

    def copy(self, op: OpOverload, result: Tensor, non_blocking: bool) -> None:
        """Only pinned memory gains from `non_blocking`, so that is taken to be pinned."""
        copy = {
            "op": "copy",
            "direction": "h2d" if result.is_meta else "d2h",
            "bytes": size_of(result),
            "memory": "pinned" if non_blocking else "pageable",
        }
        self.spend(LOOP_CALL)
        if result.numel():
            self.issue(op._schema.name, [copy] if non_blocking else [copy, WAIT])

    def read_value(self, op: OpOverload) -> None:
        self.spend(LOOP_CALL)
        self.issue(op._schema.name, [{"op": "copy", "direction": "d2h", "bytes": 8}, WAIT])


def plain_name(op: OpOverload) -> str:
    """An operator has the same one in place."""
    name: str = op._schema.name
    return name.partition("::")[2].removesuffix("_")


def autograd_time(read: list[Tensor]) -> float:
    is_recorded = torch.is_grad_enabled() and any(each.requires_grad for each in read)
    is_backward = torch._C._current_graph_task_id() >= 0
    return AUTOGRAD if is_recorded or is_backward else 0.0
