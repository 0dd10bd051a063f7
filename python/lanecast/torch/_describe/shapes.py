"""Gives the kernels of the operators that multiply: products, attention and convolutions."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch._prims_common import suggest_memory_format

from lanecast.torch._describe.loops import Kernel, loop, size_of

PRECISIONS = {torch.float64: "fp64", torch.float16: "fp16", torch.bfloat16: "bf16"}
# PyTorch's own depthwise kernels take as long as this many operations for each pixel of a window.
DEPTHWISE_OPERATIONS = {None: 75, "input": 128, "weights": 128}
LAYOUTS = {4: torch.channels_last, 5: torch.channels_last_3d}
# The names of each operator's two factors.
FACTORS = {
    "mm": ("self", "mat2"),
    "bmm": ("self", "mat2"),
    "_scaled_mm": ("self", "mat2"),
    "mv": ("self", "vec"),
    "addmm": ("mat1", "mat2"),
    "_addmm_activation": ("mat1", "mat2"),
    "addmv": ("mat", "vec"),
    "baddbmm": ("batch1", "batch2"),
    "addbmm": ("batch1", "batch2"),
}


def shaped_kernels(name: str, arguments: dict[str, Any], made: Tensor) -> list[Kernel] | None:
    """None for any other operator, and for one in integers or complex numbers."""
    if name in FACTORS:
        left, right = (arguments[factor] for factor in FACTORS[name])
        return [product(left, right)] if left.is_floating_point() else None
    if name == "_grouped_mm":
        return [grouped_product(arguments["self"], arguments["mat2"], arguments.get("offs"))]
    if name.startswith("_scaled_dot_product_") and "key" in arguments:
        return [attention(arguments, backward=name.endswith("_backward"))]
    if name == "convolution" and made.is_floating_point():
        return convolution(arguments, made)
    if name == "convolution_backward":
        return convolution_backward(arguments)
    return None


def precision_of(tensor: Tensor, float32_setting: str = "ieee") -> str:
    if tensor.dtype == torch.float32:
        return "tf32" if float32_setting == "tf32" else "fp32"
    return PRECISIONS.get(tensor.dtype, "fp8")


def product(left: Tensor, right: Tensor) -> Kernel:
    *batches, m, k = left.shape
    n = right.shape[-1] if right.dim() > 1 else 1
    precision = precision_of(left, torch.backends.cuda.matmul.fp32_precision)
    return {"product": dict(m=m, n=n, k=k, batch=math.prod(batches), precision=precision)}


def grouped_product(left: Tensor, right: Tensor, offsets: Tensor | None) -> Kernel:
    """The experts of a mixture are taken to get equal shares of the side that `offsets` divide."""
    sizes = product(left, right)["product"]
    if offsets is not None:
        side = "n" if left.dim() == 3 else "m" if right.dim() == 3 else "k"
        sizes |= {"batch": len(offsets), side: -(-sizes[side] // len(offsets))}
    return {"product": sizes}


def attention(arguments: dict[str, Any], backward: bool) -> Kernel:
    batch, heads, queries, head_size = arguments["query"].shape
    _, kv_heads, keys, _ = arguments["key"].shape
    shape = dict(
        batch=batch,
        heads=heads,
        kv_heads=kv_heads,
        # Its two products run along the keys' size and the values'.
        head_size=(head_size + arguments["value"].shape[-1]) // 2,
        queries=queries,
        keys=keys,
        causal=arguments.get("is_causal", False),
        precision=precision_of(arguments["query"]),
        backward=backward,
    )
    return {"attention": shape}


def convolution(arguments: dict[str, Any], output: Tensor) -> list[Kernel]:
    gradient = "input" if arguments["transposed"] else None
    kernels = one_convolution(arguments, output, gradient)
    if arguments["bias"] is not None:
        kernels.append(loop("indexing", 2 * size_of(output), output))
    return kernels


def convolution_backward(arguments: dict[str, Any]) -> list[Kernel]:
    output = arguments["grad_output"]
    of_input, of_weights, of_bias = arguments["output_mask"]
    kernels = []
    if of_input:
        kernels += one_convolution(arguments, output, None if arguments["transposed"] else "input")
    if of_weights:
        kernels += one_convolution(arguments, output, "weights")
    if of_bias:
        kernels.append(loop("reducing", size_of(output), output))
    return kernels


def one_convolution(
    arguments: dict[str, Any], output: Tensor, gradient: str | None
) -> list[Kernel]:
    """A transposed convolution is the gradient of the one from its output to its input."""
    images, weights = (arguments["input"], output), arguments["weight"]
    source, result = reversed(images) if arguments["transposed"] else images
    is_depthwise = weights.shape[1] == 1 < arguments["groups"]
    if is_depthwise and not has_channels_last(arguments):
        windows = (source if gradient == "input" else result).numel()
        operations = windows * pixels(weights.shape) * DEPTHWISE_OPERATIONS[gradient]
        return [loop("streaming", size_of(*images), source) | {"operations": operations}]
    precision = precision_of(source, torch.backends.cudnn.conv.fp32_precision)  # type: ignore[attr-defined, unused-ignore]
    shape = dict(
        batch=source.shape[0],
        channels=source.shape[1],
        filters=result.shape[1],
        input_pixels=pixels(source.shape),
        output_pixels=pixels(result.shape),
        window=pixels(weights.shape),
        groups=arguments["groups"],
        precision=precision,
        gradient=gradient,
    )
    kernels: list[Kernel] = [{"convolution": shape}]
    # Tensor cores want a pixel's channels side by side, so cuDNN transposes other images.
    uses_tensor_cores = precision in ("tf32", "fp16", "bf16") and not is_depthwise
    if uses_tensor_cores and pixels(weights.shape) > 1 and not has_channels_last(arguments):
        kernels += [loop("streaming", 2 * size_of(each), each) for each in (*images, weights)]
    return kernels


def has_channels_last(arguments: dict[str, Any]) -> bool:
    layouts = (suggest_memory_format(arguments[name]) for name in ("input", "weight"))
    return any(layout != torch.contiguous_format for layout in layouts)


def laid_out_as_by_cudnn(arguments: dict[str, Any], image: Tensor) -> Tensor:
    """A convolution's results keep their channels last if an operand does."""
    if image.dim() not in LAYOUTS or not has_channels_last(arguments):
        return image
    return torch.empty_like(image, memory_format=LAYOUTS[image.dim()])


def pixels(shape: Sequence[int]) -> int:
    return math.prod(shape[2:])
