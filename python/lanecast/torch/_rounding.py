"""Says how far rounding alone may move a result, when a library chooses other kernels for it."""

import math
from collections import Counter
from typing import Any

import torch
from torch import Tensor
from torch._ops import OpOverload

from lanecast.torch._storages import dense, flat

# Errors of separate operators add as their squares do, and most are far below the worst case.
OPERATORS_PER_ROUNDING = 16
# The narrow types are summed in float32. The wide ones round at each term of a long sum.
ROUNDINGS_IN_A_SUM = 32
# A larger difference is never put down to rounding.
MOST = 0.05
TF32_STEP = 2**-10
PRODUCTS = {"mm", "addmm", "bmm", "baddbmm", "addbmm", "matmul", "linear", "einsum"}


class Rounding:
    """Collects the operators of a computation, by the step between numbers of their type."""

    def __init__(self) -> None:
        self.operators: Counter[float] = Counter()

    def add(self, op: OpOverload, result: Any) -> None:
        if op.is_view:
            return
        tensors = dense(flat([result]))
        if tensors and is_inexact(tensors[0]):
            dtype = tensors[0].dtype
            is_tf32 = dtype == torch.float32 and tensors[0].is_cuda and may_use_tf32(op)
            self.operators[TF32_STEP if is_tf32 else least_allowance(dtype)] += 1

    def allowance(self) -> float:
        """As a share of the result's size. It is 0 for a computation in whole numbers."""
        squares = sum(step**2 * count for step, count in self.operators.items())
        coarsest = max(self.operators, default=0.0)
        return min(MOST, max(coarsest, math.sqrt(squares / OPERATORS_PER_ROUNDING)))


def least_allowance(dtype: torch.dtype) -> float:
    """That of one operator."""
    number = torch.finfo(dtype)
    return number.eps * (ROUNDINGS_IN_A_SUM if number.bits >= 32 else 1)


def is_inexact(tensor: Tensor) -> bool:
    return tensor.is_floating_point() or tensor.is_complex()


def may_use_tf32(op: OpOverload) -> bool:
    name = op.overloadpacket.__name__
    if "conv" in name or "rnn" in name or name in ("lstm", "gru"):
        return cudnn_precision() == "tf32"
    is_product = name in PRODUCTS or "attention" in name or "transformer" in name
    return is_product and product_precision() == "tf32"


def cudnn_precision() -> str:
    return torch._C._get_fp32_precision_getter("cuda", "conv")


def product_precision() -> str:
    return torch._C._get_fp32_precision_getter("cuda", "matmul")


def differences(actual: Tensor, expected: Tensor) -> tuple[Tensor, Tensor]:
    """How far each value is off, and the size of the one expected. A NaN equals a NaN."""
    wide = torch.complex128 if expected.is_complex() else torch.float64
    # Below this, the step between numbers no longer shrinks.
    smallest = torch.finfo(expected.dtype).tiny
    actual, expected = actual.to(wide), expected.to(wide)
    is_same = (actual == expected) | (actual.isnan() & expected.isnan())
    off = (actual - expected).abs().masked_fill(is_same, 0).nan_to_num(torch.inf, torch.inf)
    return off, expected.abs().nan_to_num(0, 0).clamp(min=smallest)
