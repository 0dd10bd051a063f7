"""Does for the meta device what PyTorch does only for a GPU, before autograd sees an operator.

It casts operands as CUDA's autocast would, and chooses the fused forms of operators. Both hang on a
dispatch key that PyTorch has no use for, so they also apply inside other operators and checkpoints.
"""

import functools
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest.mock import patch

import torch
import torch.utils.checkpoint
from torch import Tensor
from torch._ops import OpOverload
from torch.utils._pytree import tree_map_only

from lanecast._errors import warn
from lanecast.torch._describe.fused import FUSED
from lanecast.torch._describe.loops import names
from lanecast.torch._storages import dense, flat

KEY_NAME = "AutocastIPU"
KEY: Any = torch._C._parse_dispatch_key(KEY_NAME)
NARROWED = names(
    """addbmm addmm addmv baddbmm bmm conv1d conv2d conv3d conv_transpose1d conv_transpose2d
    conv_transpose3d convolution einsum linalg_multi_dot linear matmul mm mv prelu
    scaled_dot_product_attention"""
)
WIDENED = names(
    """binary_cross_entropy_with_logits cdist cosine_similarity cumprod cumsum exp expm1 group_norm
    huber_loss kl_div l1_loss layer_norm linalg_vector_norm log log1p log2 log_softmax logsumexp
    mse_loss nll_loss nll_loss2d pow prod reciprocal rsqrt smooth_l1_loss softmax softplus sum
    upsample_bilinear2d upsample_nearest2d"""
)


@contextmanager
def autocast_on_meta() -> Iterator[None]:
    casts = Casts()
    with ExitStack() as stack:
        others = stack.enter_context(torch.library._scoped_library("_", "IMPL"))
        others.fallback(torch.library.fallthrough_kernel, KEY_NAME)
        library = stack.enter_context(torch.library._scoped_library("aten", "IMPL"))
        for name in NARROWED | WIDENED | FUSED.keys():
            overloads = getattr(torch.ops.aten, name)
            for op in (getattr(overloads, each) for each in overloads.overloads()):
                if torch._C._dispatch_has_kernel(op.name()) and not op._schema.is_mutable:
                    library.impl(op, functools.partial(casts.call, name, op), KEY_NAME)
        stack.enter_context(torch._C._SetExcludeDispatchKeyGuard(KEY, False))
        stack.enter_context(torch._C._IncludeDispatchKeyGuard(KEY))
        stack.enter_context(contexts_without_gpu(casts))
        yield


class Casts:
    def __init__(self) -> None:
        # Autocast narrows a weight once, and keeps the copy until its outermost context ends.
        self.narrowed: dict[Tensor, Tensor] = {}

    def call(self, name: str, op: OpOverload, *args: Any, **kwargs: Any) -> Any:
        with torch._C._SetExcludeDispatchKeyGuard(KEY, True):
            if not any(each.is_meta for each in dense(flat(args))):
                return op(*args, **kwargs)
            if torch.is_autocast_enabled("cuda") and name in NARROWED | WIDENED:
                dtype = torch.get_autocast_dtype("cuda") if name in NARROWED else torch.float32
                args = tree_map_only(Tensor, lambda each: self._cast(each, dtype), args)
            if name not in FUSED:
                return op(*args, **kwargs)
            if (made := FUSED[name](*args, **kwargs)) is not None:
                return made
        # Its parts may still be fused, and keep the types that it gives them.
        with torch.autocast("cuda", enabled=False):
            return op._op_dk(torch._C.DispatchKey.CompositeImplicitAutograd, *args, **kwargs)

    def _cast(self, tensor: Tensor, dtype: torch.dtype) -> Tensor:
        if not tensor.is_floating_point() or tensor.dtype in (dtype, torch.float64):
            return tensor
        is_weight = tensor.is_leaf and tensor.requires_grad and tensor.dtype == torch.float32
        if not (is_weight and torch.is_autocast_cache_enabled()):
            return tensor.to(dtype)
        if tensor not in self.narrowed:
            self.narrowed[tensor] = tensor.to(dtype)
        return self.narrowed[tensor]


@contextmanager
def contexts_without_gpu(casts: Casts) -> Iterator[None]:
    """With no GPU, `torch.autocast` turns itself off for `cuda`, and it refuses `meta`."""
    context: Any = torch.autocast
    initialise, enter = context.__init__, context.__enter__

    def initialise_as_asked(
        self: Any,
        device_type: str,
        dtype: Any = None,
        enabled: bool = True,
        cache_enabled: Any = None,
    ) -> None:
        initialise(self, as_gpu(device_type), dtype, False, cache_enabled)
        self._enabled, self.is_as_asked = enabled, True

    def enter_or_warn(self: Any) -> Any:
        is_in_doubt = not (hasattr(self, "is_as_asked") or torch.cuda.is_available())
        if is_in_doubt and self.device == "cuda" and not torch.is_autocast_enabled("cuda"):
            warn(
                "An autocast that was made before `describe` is off, as PyTorch finds no GPU. If "
                "it should be on, make it inside the step."
            )
        return enter(self)

    def for_gpu(ask: Callable[..., Any]) -> Callable[..., Any]:
        return lambda device_type="cuda": ask(as_gpu(device_type))

    replacements: dict[str, Any] = {
        "torch.autocast.__init__": initialise_as_asked,
        "torch.autocast.__enter__": enter_or_warn,
        "torch.clear_autocast_cache": casts.narrowed.clear,
        "torch.is_autocast_enabled": for_gpu(torch.is_autocast_enabled),
        "torch.get_autocast_dtype": for_gpu(torch.get_autocast_dtype),
        "torch.utils.checkpoint._infer_device_type": lambda *_: "cuda",
    }
    with ExitStack() as stack:
        for target, replacement in replacements.items():
            stack.enter_context(patch(target, replacement))
        yield


def as_gpu(device_type: str) -> str:
    return "cuda" if device_type == "meta" else device_type
