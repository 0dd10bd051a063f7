"""Checks that cutting a function's input into chunks does not change its result.

Libraries round differently at different sizes, so the comparison with an uncut run must be lenient.
A second one, at a single size, can be strict.
"""

import contextlib

import torch
from torch import Tensor

from lanecast._errors import CheckError
from lanecast.torch._rows import rows_of
from lanecast.torch._runner import result_for
from lanecast.torch._sampling import Sampler, on_gpu

# At one size, only the order of atomic additions may change a result.
LEAST_STRICT_TOLERANCE = 1e-5
STRICT_ROUNDINGS = 4
# The uncut run covers this many chunks, so that it needs little more memory than the plan.
UNCUT_CHUNKS = 4
# Rows are compared in parts, to bound the memory that it takes.
PART_BYTES = 4 << 20


def check(
    sampler: Sampler, x: Tensor, y: Tensor, rows: int, most_rows: int, tolerance: float
) -> None:
    """`y` came of `x` in chunks of `rows`, and the GPU has room for `most_rows`."""
    with sampler.on_own_stream():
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
    is_inexact = expected.is_floating_point() or expected.is_complex()
    rounding = STRICT_ROUNDINGS * torch.finfo(expected.dtype).eps if is_inexact else 0
    for kept in (0, 1):
        altered = on_gpu(source, sampler.gpu)
        altered[1 - kept :: 2] = altered[kept].clone()
        result = result_for(sampler.function, altered)
        errors = row_errors(result[kept::2], expected[kept::2])
        if errors.max() > max(rounding, LEAST_STRICT_TOLERANCE):
            raise changed(
                f"row {kept + 2 * int(errors.argmax())} of the output changed when only other rows "
                "of the input did. The function mixes rows, or is random; a model may need eval()"
            )


def check_against_uncut(
    sampler: Sampler, x: Tensor, y: Tensor, rows: slice, tolerance: float
) -> None:
    errors = row_errors(y[rows], result_for(sampler.function, on_gpu(x[rows], sampler.gpu)))
    if not (y.is_floating_point() or y.is_complex()):
        # Rounding may tip a whole number, such as a best class, in any one row.
        if errors.mean() > tolerance:
            raise changed(f"{errors.mean():.1%} of the values differ from those of an uncut run")
    elif errors.max() > tolerance:
        raise changed(
            f"row {rows.start + int(errors.argmax())} of the output is {errors.max():.2%} off "
            "that of an uncut run. If that is only rounding, raise `tolerance`"
        )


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
    if not (expected.is_floating_point() or expected.is_complex()):
        return (actual != expected).double().mean(1)
    wide = torch.complex128 if expected.is_complex() else torch.float64
    actual, expected = actual.to(wide), expected.to(wide)
    is_same = (actual == expected) | (actual.isnan() & expected.isnan())
    differences = (actual - expected).abs().masked_fill(is_same, 0).nan_to_num(torch.inf, torch.inf)
    sizes = expected.abs().nan_to_num(0, 0).norm(dim=1)
    return torch.nan_to_num(differences.norm(dim=1) / sizes.clamp(min=sizes.mean()), 0, torch.inf)
