"""Watches the operators of a function's first call, before a pipeline calls it again and again."""

import contextlib
import sys
from typing import Any

import torch
from torch._ops import OpOverload

from lanecast._errors import InputError
from lanecast.torch._chunks.task import Chunk, Task
from lanecast.torch._observer import Observer
from lanecast.torch._rounding import Rounding
from lanecast.torch._storages import Key, dense, flat, key_of, operands_of, written_by

# These add to what a tensor holds. Others, such as `copy_`, fill a buffer afresh.
ACCUMULATING = {"add_", "sub_", "addmm_", "addcmul_", "index_add_", "scatter_add_", "lerp_", "mul_"}


def inspected(task: Task, chunk: Chunk) -> float:
    """Gives the share by which rounding may move the function's result.

    A function that sums up over its calls is refused, before it has changed that sum.
    """
    inspection = Inspection(chunk)
    with contextlib.ExitStack() as uncompiled:
        if "torch._dynamo" in sys.modules:
            uncompiled.enter_context(torch.compiler.set_stance("force_eager"))
        try:
            with inspection:
                task.call(chunk)
        except InputError:
            raise
        except Exception:
            # Some functions run only compiled. One that is broken fails again in the next call.
            pass
    return inspection.rounding.allowance()


class Inspection(Observer):
    def __init__(self, chunk: Chunk) -> None:
        super().__init__()
        self.rounding = Rounding()
        # The blocks whose contents come from this call.
        self.fresh: set[Key] = set(map(key_of, chunk))

    def __torch_dispatch__(
        self, op: OpOverload, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        written = {key_of(tensor) for tensor in written_by(op, args, kwargs)}
        if op.overloadpacket.__name__ in ACCUMULATING and not written <= self.fresh:
            raise InputError(
                "function: it adds to a tensor that it keeps, as a BatchNorm in training does, and "
                "sampling would change that; call eval() first, or return what a chunk adds, "
                "with outputs='sum'"
            )
        result = op(*args, **kwargs)
        given = {key_of(tensor) for tensor in operands_of(args, kwargs)}
        made = {key_of(tensor) for tensor in dense(flat([result]))}
        self.fresh |= written | (made if op is torch.ops.aten.lift_fresh.default else made - given)
        self.rounding.add(op, result)
        return result
