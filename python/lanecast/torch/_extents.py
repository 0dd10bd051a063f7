"""Tells whether tensors lie in the same memory, however they came by it."""

from torch import Tensor


def extent(tensor: Tensor) -> range:
    """The addresses from its first byte to its last."""
    if tensor.numel() == 0:
        return range(0)
    last = sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride()))
    start = tensor.data_ptr()
    return range(start, start + (last + 1) * tensor.element_size())


def overlap(one: range, other: range) -> bool:
    return max(one.start, other.start) < min(one.stop, other.stop)
