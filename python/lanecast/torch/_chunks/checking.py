"""Checks that cutting a function's input into chunks does not change its result.

Libraries choose other kernels at other sizes, so the comparison with an uncut run allows for the
rounding of all the function's operators. A second one, at a single size, can be stricter.
"""

import contextlib
import functools
import math
from typing import Literal

import torch
from torch import Tensor

from lanecast._errors import CheckError
from lanecast.torch._chunks.destinations import Destination, OnHost, Reduced
from lanecast.torch._chunks.memory import ordinary
from lanecast.torch._chunks.result import Part
from lanecast.torch._chunks.runner import Cut
from lanecast.torch._chunks.sampling import Sampler, on_gpu
from lanecast.torch._chunks.task import Chunk, Task
from lanecast.torch._rounding import MOST, differences, is_inexact, least_allowance
from lanecast.torch._rows import rows_of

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
    sampler: Sampler, task: Task, cut: Cut, align: int, most_rows: int, tolerance: Tolerance
) -> None:
    """The GPU has room for `most_rows`."""
    with sampler.gpu.borrowed():
        if align == 1:
            check_rows_are_independent(
                sampler, task, task.part(0, max(cut.rows, min(2, most_rows)))
            )
        if most_rows > cut.rows:
            with contextlib.suppress(torch.cuda.OutOfMemoryError):
                several = task.on(task.part(0, min(most_rows, UNCUT_CHUNKS * cut.rows)))
                return check_against_uncut(sampler, several, cut, tolerance)
        # There is no room for more than a chunk, but a shorter stretch can be cut as well.
        shorter = Cut(max(1, cut.rows // align // 4) * align, 1, "depth")
        check_against_uncut(
            sampler, task.on(task.part(0, min(cut.rows, 2 * shorter.rows))), shorter, tolerance
        )


def check_rows_are_independent(sampler: Sampler, task: Task, source: Chunk) -> None:
    """Every other row is replaced, and those between must give what they gave."""
    by_row = [at for at, part in enumerate(sampler.result.parts) if part.joining == "rows"]
    if len(source[0]) < 2 or not by_row:
        return
    expected = [tensor.clone() for tensor in sampler.result.of(task, on_gpu(source, sampler.gpu))]
    for kept in (0, 1):
        altered = on_gpu(source, sampler.gpu)
        for tensor in altered:
            tensor[1 - kept :: 2] = tensor[kept].clone()
        results = sampler.result.of(task, altered)
        for at in by_row:
            before = expected[at]
            rounding = STRICT_ROUNDINGS * least_allowance(before.dtype) if is_inexact(before) else 0
            errors = row_errors(results[at][kept::2], before[kept::2])
            if errors.max() > rounding:
                raise changed(
                    f"row {kept + 2 * int(errors.argmax())} of {sampler.result.parts[at].name} "
                    "changed when only other rows of the input did. The function mixes rows, or is "
                    "random; a model may need eval()"
                )


def check_against_uncut(sampler: Sampler, task: Task, cut: Cut, tolerance: Tolerance) -> None:
    rows, parts = task.common_rows(), sampler.result.parts
    destinations = [in_ordinary_memory(part, rows) for part in parts]
    actual = sampler.runner(cut).run(task, task.inputs, sampler.result, destinations)
    expected = sampler.result.of(task, on_gpu(task.part(0, rows), sampler.gpu))
    for part, own, uncut in zip(parts, actual, expected):
        if own.shape != uncut.shape:
            raise changed(
                f"{part.name} has the shape {list(own.shape)}, and in an uncut run "
                f"{list(uncut.shape)}. A function that decimates needs `align`"
            )
        if uncut.numel() > 0:
            as_rows = (own[None], uncut[None]) if part.is_reduced else (own, uncut)
            refuse_difference(part, *as_rows, sampler.rounding, tolerance)


def in_ordinary_memory(part: Part, rows: int) -> Destination:
    if part.is_reduced:
        return Reduced(part)
    make = functools.partial(rows_like, part.like)
    return OnHost(make, rows if part.joining == "rows" else 0)


def rows_like(like: Tensor, rows: int) -> Tensor:
    return ordinary((rows, *like.shape[1:]), like)


def refuse_difference(
    part: Part, actual: Tensor, expected: Tensor, rounding: float, tolerance: Tolerance
) -> None:
    errors = row_errors(actual, expected)
    if is_inexact(expected):
        usual = max(rounding, least_allowance(expected.dtype))
        # A sum over all the data, added up in another order, keeps only half as many digits.
        usual = min(MOST, math.sqrt(usual)) if part.is_reduced else usual
        allowed = usual if tolerance == "auto" else tolerance
        if errors.max() > allowed:
            place = part.name if part.is_reduced else f"row {int(errors.argmax())} of {part.name}"
            raise changed(
                f"{place} is off that of an uncut run by {errors.max():.2g} of its size, and "
                f"{allowed:.2g} is allowed. If that is only rounding, raise `tolerance`"
            )
        return
    values = expected.numel()
    if tolerance == "auto":
        tips = values * min(MOST, TIPS_PER_ROUNDING * rounding)
        # One count that is wrong may be the whole result.
        tolerance = (math.floor(tips) if part.is_reduced else math.ceil(tips)) / values
    if errors.mean() > tolerance:
        raise changed(
            f"{errors.mean():.2%} of the values of {part.name} differ from those of an uncut run"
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
    if not is_inexact(expected):
        return (actual != expected).double().mean(1)
    off, size = (each.norm(dim=1) for each in differences(actual, expected))
    return torch.nan_to_num(off / size.clamp(min=size.mean()), 0, torch.inf)
