"""Calls the single kernels that a GPU has for operators which the meta device would take apart.

Each function takes its operator's arguments, and gives None where a GPU would take it apart too.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

aten = torch.ops.aten


def attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None = None,
    dropout: float = 0.0,
    is_causal: bool = False,
    **_: Any,
) -> Any:
    operands = (query, key, value)
    if (
        any(each.dim() != 4 or not each.numel() for each in operands)
        or query.dtype == torch.float64
    ):
        return None
    if any(each is not None and each.stride(-1) != 1 for each in (*operands, mask)):
        return None
    if mask is None and query.element_size() == 2 and query.shape[-1] == value.shape[-1]:
        return aten._scaled_dot_product_flash_attention(*operands, dropout, is_causal)[0]
    if key.shape[1] != query.shape[1]:
        return None
    if mask is not None:
        mask = mask.to(query.dtype).expand(*query.shape[:-1], key.shape[-2])
    trains = torch.is_grad_enabled() and any(each.requires_grad for each in operands)
    return aten._scaled_dot_product_efficient_attention(
        *operands, mask, trains, dropout, is_causal
    )[0]


def dropout(tensor: Tensor, share: float, trains: bool) -> Any:
    return aten.native_dropout(tensor, share, trains)[0] if trains and 0 < share < 1 else None


def rms_norm(
    tensor: Tensor, shape: list[int], weight: Tensor | None = None, eps: Any = None
) -> Any:
    is_fused = weight is None or weight.dtype == tensor.dtype
    # The meta device has no such kernel, and a GPU runs it with that of a layer norm.
    return aten.native_layer_norm(tensor, shape, weight, None, 1e-6)[0] if is_fused else None


FUSED: dict[str, Callable[..., Any]] = {
    "scaled_dot_product_attention": attention,
    "dropout": dropout,
    "rms_norm": rms_norm,
}
