"""Checks that cutting a function's input into chunks does not change its result.

Libraries choose other kernels at other sizes, so the comparison with an uncut run allows for the
rounding of all the function's operators. A second one, at a single size, can be stricter.
"""

import contextlib
import math
from typing import Literal

import torch
from torch import Tensor

from lanecast._errors import CheckError
from lanecast.torch._rounding import MOST, differences, is_inexact, least_allowance
from lanecast.torch._rows import rows_of
from lanecast.torch._runner import result_for
from lanecast.torch._sampling import Sampler, on_gpu

Tolerance = float | Literal["auto"]
# The share of whole numbers, such as best classes, that rounding tips is this multiple of its size.
TIPS_PER_ROUNDING = 8
# At one size, only the order of atomic additions may change a result.
STRICT_ROUNDINGS = 2
# The uncut run covers this many chunks, so that it needs little more memory than the plan.
UNCUT_CHUNKS = 4
# Rows are compared in parts, to bound the memory that it takes.
PART_BYTES = 1 << 20


def check(
    sampler: Sampler, x: Tensor, y: Tensor, rows: int, most_rows: int, tolerance: Tolerance
) -> None:
    """`y` came of `x` in chunks of `rows`, and the GPU has room for `most_rows`."""
    with sampler.gpu.borrowed():
        check_rows_are_independent(sampler, x[: max(rows, min(2, most_rows))])
        if most_rows > rows:
            with contextlib.suppress(torch.cuda.OutOfMemoryError):
                several = slice(0, min(most_rows, UNCUT_CHUNKS * rows))
                return check_against_uncut(sampler, x, y, several, tolerance)
        # There is no room for more than a chunk, but a shorter stretch can lie across a cut.
        reach = max(1, rows // 4)
        check_against_uncut(
            sampler, x, y, slice(rows - reach, rows + min(reach, rows - reach)), tolerance
        )


def check_rows_are_independent(sampler: Sampler, source: Tensor) -> None:
    """Every other row is replaced, and those between must give what they gave."""
    if len(source) < 2:
        return
    expected = result_for(sampler.function, on_gpu(source, sampler.gpu)).clone()
    rounding = STRICT_ROUNDINGS * least_allowance(expected.dtype) if is_inexact(expected) else 0
    for kept in (0, 1):
        altered = on_gpu(source, sampler.gpu)
        altered[1 - kept :: 2] = altered[kept].clone()
        result = result_for(sampler.function, altered)
        errors = row_errors(result[kept::2], expected[kept::2])
        if errors.max() > rounding:
            raise changed(
                f"row {kept + 2 * int(errors.argmax())} of the output changed when only other rows "
                "of the input did. The function mixes rows, or is random; a model may need eval()"
            )


def check_against_uncut(
    sampler: Sampler, x: Tensor, y: Tensor, rows: slice, tolerance: Tolerance
) -> None:
    errors = row_errors(y[rows], result_for(sampler.function, on_gpu(x[rows], sampler.gpu)))
    if is_inexact(y):
        allowed = (
            max(sampler.rounding, least_allowance(y.dtype)) if tolerance == "auto" else tolerance
        )
        if errors.max() > allowed:
            raise changed(
                f"row {rows.start + int(errors.argmax())} of the output is off that of an uncut "
                f"run by {errors.max():.2g} of its size, and {allowed:.2g} is allowed. If that is "
                "only rounding, raise `tolerance`"
            )
        return
    values = y[rows].numel()
    if tolerance == "auto":
        tolerance = math.ceil(values * min(MOST, TIPS_PER_ROUNDING * sampler.rounding)) / max(
            values, 1
        )
    if errors.mean() > tolerance:
        raise changed(f"{errors.mean():.2%} of the values differ from those of an uncut run")


def changed(how: str) -> CheckError:
    return CheckError(f"cutting the input into chunks changes the result: {how}")


def row_errors(actual: Tensor, expected: Tensor) -> Tensor:
    """For whole numbers, the share of each row that differs. For others, the size of the
    difference relative to that of the row, or of an average row if that is larger."""
    step = rows_of(PART_BYTES, expected)
    parts = zip(actual.split(step), expected.split(step))
    return torch.cat([part_errors(own.to(other.device), other).cpu() for own, other in parts])


def part_errors(actual: Tensor, expected: Tensor) -> Tensor:
    actual, expected = (tensor.reshape(len(tensor), -1) for tensor in (actual, expected))
    if not is_inexact(expected):
        return (actual != expected).double().mean(1)
    off, size = (each.norm(dim=1) for each in differences(actual, expected))
    return torch.nan_to_num(off / size.clamp(min=size.mean()), 0, torch.inf)
