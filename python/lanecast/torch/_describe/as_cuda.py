"""Makes the meta device answer to the name `cuda`, in a step's own code and in PyTorch's."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest.mock import patch

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from lanecast.torch._describe.autocast import autocast_on_meta
from lanecast.torch._describe.recorder import Recorder
from lanecast.torch._describe.recurrent import RECURRENT, recurrent

# These decide whether an optimiser, or the clipping of gradients, takes many tensors at a time.
DEVICE_LISTS = (
    "torch.optim.optimizer._get_foreach_kernels_supported_devices",
    "torch.optim.optimizer._get_fused_kernels_supported_devices",
    "torch.utils._foreach_utils._get_foreach_kernels_supported_devices",
)


@contextmanager
def as_cuda(recorder: Recorder) -> Iterator[None]:
    def synchronise(device: Any = None) -> None:
        recorder.writer.issue("torch.cuda.synchronize", [{"op": "sync"}])

    with ExitStack() as stack:
        for devices in DEVICE_LISTS:
            stack.enter_context(patch(devices, lambda: ["cuda", "meta"]))
        stack.enter_context(patch("torch.cuda.synchronize", synchronise))
        if "torch._dynamo" in sys.modules:
            stack.enter_context(torch.compiler.set_stance("force_eager"))
        stack.enter_context(autocast_on_meta())
        stack.enter_context(Redirection(recorder))
        yield


class Redirection(TorchFunctionMode):
    def __init__(self, recorder: Recorder) -> None:
        super().__init__()
        self.recorder = recorder

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = dict(kwargs or {})
        if function in RECURRENT:
            return recurrent(self.recorder, function, args)
        if function is Tensor.cuda:
            return args[0].to("meta", non_blocking=kwargs.get("non_blocking", False))
        if function is Tensor.pin_memory:
            return args[0]
        if function is Tensor.to:
            args = ["meta" if is_gpu(each) else each for each in args]
        if is_gpu(kwargs.get("device")):
            if function in (torch.tensor, torch.as_tensor) and not isinstance(args[0], Tensor):
                # On the meta device, these would skip the copy and lose the values.
                return function(*args, **kwargs | {"device": "cpu"}).to("meta")
            kwargs["device"] = "meta"
        return function(*args, **kwargs)


def is_gpu(device: Any) -> bool:
    if isinstance(device, str | torch.device):
        return str(device).startswith(("cuda", "meta"))
    return type(device) is int
