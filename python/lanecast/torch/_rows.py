"""Treats a tensor as rows, which are what its first dimension counts."""

import torch
from torch import Tensor


def layout_of(tensor: Tensor) -> torch.memory_format:
    """Its own, if rows stay whole in that, and otherwise the plain one."""
    for layout in (torch.contiguous_format, torch.channels_last, torch.channels_last_3d):
        if tensor.is_contiguous(memory_format=layout):
            return layout
    return torch.contiguous_format


def empty_on(device: torch.device | str, like: Tensor) -> Tensor:
    """Of the same shape and type, and with its rows whole."""
    return torch.empty_like(like, device=device, memory_format=layout_of(like))


def is_dense(tensor: Tensor) -> bool:
    """Whether any run of its rows is one block of memory."""
    return tensor.is_contiguous(memory_format=layout_of(tensor))


def row_bytes(tensor: Tensor) -> int:
    return tensor.shape[1:].numel() * tensor.element_size()


def rows_of(size: int, tensor: Tensor) -> int:
    """Those that fit in `size` bytes, and at least one."""
    return max(1, size // max(1, row_bytes(tensor)))


def has_host_rows(tensor: object, like: Tensor) -> bool:
    """Whether it is a tensor on the host, with rows of the same shape and type."""
    if not isinstance(tensor, Tensor) or not tensor.is_cpu or tensor.dim() == 0:
        return False
    return tensor.shape[1:] == like.shape[1:] and tensor.dtype == like.dtype


def kind(tensor: Tensor) -> str:
    return f"{list(tensor.shape[1:])} {tensor.dtype}"
