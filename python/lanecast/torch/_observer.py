"""Whatever watches PyTorch's operators as they run starts from here."""

import functools
from typing import Any

import torch
from torch._ops import OpOverload
from torch.utils._python_dispatch import TorchDispatchMode


class Observer(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call, unused-ignore]

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """Otherwise PyTorch imports its compiler for the first operator, which takes seconds."""
        return False


@functools.cache
def is_made_of_others(op: OpOverload) -> bool:
    """One that also has a kernel of its own stays whole."""
    name, has_kernel = op.name(), torch._C._dispatch_has_kernel_for_dispatch_key
    if not torch._C._dispatch_has_kernel(name):
        return False
    return has_kernel(name, "CompositeImplicitAutograd") and not has_kernel(name, "CPU")


def in_parts(op: OpOverload, args: Any, kwargs: Any) -> Any:
    """Runs an operator that is made of others as those. Inference mode leaves it whole."""
    return op._op_dk(torch._C.DispatchKey.CompositeImplicitAutograd, *args, **kwargs)
