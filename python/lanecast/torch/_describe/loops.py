"""Gives the kernels of the operators that loop over their operands, and the bytes they move."""

import math
from typing import Any

import torch
from torch import Tensor
from torch._ops import OpOverload

# The fields of a schedule's kernel.
Kernel = dict[str, Any]

# A loop's precision tells only the size of its elements.
PRECISIONS = {8: "fp64", 4: "fp32", 2: "fp16", 1: "fp8"}


def names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# These write their results, and read no more than their shapes from their first arguments.
FILLING = names(
    """arange eye fill full full_like linspace new_full new_ones new_zeros ones ones_like
    scalar_tensor zero zeros zeros_like"""
)
RANDOM = names(
    "bernoulli exponential normal rand rand_like randint randint_like randn randn_like uniform"
)
# These are elementwise, though PyTorch does not tag them so.
ELEMENTWISE = names(
    """_log_softmax_backward_data _prelu_kernel _prelu_kernel_backward _softmax_backward_data
    _to_copy binary_cross_entropy_backward cat clone complex copy elu_backward floor_divide glu
    glu_backward hardsigmoid_backward hardswish hardswish_backward hardtanh_backward
    huber_loss_backward isin leaky_relu_backward log_sigmoid_backward log_sigmoid_forward
    masked_fill mish_backward mse_loss_backward native_dropout_backward polar
    smooth_l1_loss_backward softplus_backward stack"""
)
LONG_FUNCTIONS = names("digamma erf erfc erfinv gelu gelu_backward lgamma mish native_dropout")
REDUCING = names(
    """_log_softmax _safe_softmax _softmax _weight_norm_interface _weight_norm_interface_backward
    all amax amin aminmax any argmax argmin binary_cross_entropy binary_cross_entropy_with_logits
    count_nonzero cumprod cumsum dot huber_loss linalg_vector_norm logsumexp max mean min mse_loss
    nansum norm prod smooth_l1_loss std std_mean sum var var_mean"""
)
# Each with the passes over its inputs that come before the one which writes its result.
NORMS = {
    "native_layer_norm": 0,
    "native_layer_norm_backward": 1,
    "native_group_norm": 1,
    "native_group_norm_backward": 1,
    "native_batch_norm": 2,
    "native_batch_norm_backward": 2,
}
# A layer norm gives each row a block, whose sums take as long as this many operations.
ROW_OPERATIONS = 66_000
# The same for each element of a transpose, whose neighbouring threads share no line of the cache.
TRANSPOSING_OPERATIONS = 200
# These read only as much of their first arguments as they give.
GATHERING = names("embedding gather index index_select nll_loss_forward nll_loss2d_forward take")
# In place, these write only as much of their first arguments as they are given.
SCATTERING = names(
    "_index_put_impl index_add index_copy index_fill index_put scatter scatter_add scatter_reduce"
)
# These fill the gradient of a larger tensor with zeros, and put their first arguments into it.
SPREADING = names(
    "embedding_dense_backward nll_loss_backward nll_loss2d_backward select_backward slice_backward"
)
INDEXING = names(
    """channel_shuffle col2im constant_pad_nd flip im2col pixel_shuffle pixel_unshuffle repeat roll
    select_scatter slice_scatter tril triu unfold_backward"""
)
INDEXING_WORDS = ("pool", "upsample", "_pad")


def loop(kind: str, moved: int, like: Tensor) -> Kernel:
    precision = PRECISIONS.get(like.element_size(), "fp64")
    return {"operand_bytes": max(moved, 1), "class": {"kind": kind, "precision": precision}}


def size_of(*tensors: Tensor) -> int:
    """The bytes that hold their elements, which an expanded tensor repeats."""
    return sum(
        tensor.element_size()
        * math.prod(
            size for size, stride in zip(tensor.shape, tensor.stride()) if stride or not size
        )
        for tensor in tensors
    )


def looping_kernels(
    op: OpOverload, name: str, arguments: dict[str, Any], read: list[Tensor], written: list[Tensor]
) -> list[Kernel] | None:
    """None for an operator that is no known loop."""
    if name == "copy":
        read = read[1:]
    largest = max([*read, *written], key=size_of)
    moved = size_of(*read, *written)
    if name in FILLING or name in RANDOM:
        return [loop("indexing" if name in RANDOM else "streaming", size_of(*written), written[0])]
    if name.startswith(("_foreach_", "_fused_adam", "_fused_sgd", "_amp_")):
        return [loop("streaming", moved, largest)]
    if name in LONG_FUNCTIONS:
        return [loop("evaluating", moved, largest)]
    if name in ELEMENTWISE or torch.Tag.pointwise in op.tags:
        return [elementwise(name, read, written)]
    if name in REDUCING:
        return [loop("reducing", moved, largest)]
    if name in NORMS:
        return norm(name, arguments, read, written)
    if name in GATHERING:
        return [loop("indexing", size_of(*read[1:]) + 2 * size_of(*written), written[0])]
    if name in SCATTERING:
        copying = (
            [] if op._schema.is_mutable else [loop("streaming", 2 * size_of(*written), written[0])]
        )
        return [*copying, loop("indexing", 2 * size_of(*read[1:]), written[0])]
    if name in SPREADING:
        filling = loop("streaming", size_of(*written), written[0])
        return [filling, loop("indexing", 2 * size_of(read[0]), written[0])]
    if name in INDEXING or any(word in name for word in INDEXING_WORDS):
        return [loop("indexing", moved, largest)]
    return None


def elementwise(name: str, read: list[Tensor], written: list[Tensor]) -> Kernel:
    operands = [*read, *written]
    types = {each.dtype for each in operands if each.dtype != torch.bool}
    if name in ("cat", "stack"):
        is_vectorised = all(each.is_contiguous() for each in operands)
    else:
        # Of the loops over several types, only the one that narrows FP32 is vectorised.
        narrows = name in ("_to_copy", "copy") and read and read[0].dtype == torch.float32
        is_vectorised = lie_alike(operands) and bool(narrows or len(types) <= 1)
    kernel = loop("streaming" if is_vectorised else "indexing", size_of(*operands), operands[0])
    whole = [
        each for each in operands if each.numel() == written[0].numel() > 1 and all(each.stride())
    ]
    if name not in ("cat", "stack") and len(set(map(innermost_axis, whole))) > 1:
        kernel["operations"] = written[0].numel() * TRANSPOSING_OPERATIONS
    return kernel


def innermost_axis(tensor: Tensor) -> int:
    """Counted from the last, as broadcasting does."""
    return min(
        (axis for axis in range(-tensor.dim(), 0) if tensor.shape[axis] > 1), key=tensor.stride
    )


def norm(
    name: str, arguments: dict[str, Any], read: list[Tensor], written: list[Tensor]
) -> list[Kernel]:
    first, last = read[0], loop("reducing", size_of(*read, *written), read[0])
    if "normalized_shape" in arguments:
        rows = first.numel() // math.prod(arguments["normalized_shape"])
        last["operations"] = rows * ROW_OPERATIONS
    passes = NORMS[name] if arguments.get("training", True) else 0
    if "batch_norm" in name and passes and first.stride(1) != 1:
        # One block goes through all of a channel, so few channels leave SMs idle.
        moved = passes * size_of(*read) + last["operand_bytes"]
        return [loop("indexing", moved, first) | {"blocks": first.shape[1], "threads": 512}]
    return [loop("streaming", size_of(*read), first)] * passes + [last]


def lie_alike(tensors: list[Tensor]) -> bool:
    """Whether one index reaches the same element of each, so that none has to be worked out."""
    return len(set(map(strides_of, tensors))) == 1 and all(map(is_packed, tensors))


def strides_of(tensor: Tensor) -> tuple[int, ...]:
    strides = [stride for size, stride in zip(tensor.shape, tensor.stride()) if size > 1]
    return (tensor.numel(), *strides)


def is_packed(tensor: Tensor) -> bool:
    span = 1 + sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride()))
    return span == tensor.numel()
