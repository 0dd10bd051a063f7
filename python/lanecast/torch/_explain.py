"""Times, records and explains one step of a program."""

from __future__ import annotations

import gzip
import os
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from lanecast import _options, results
from lanecast._call import call, refuse_unknown
from lanecast._errors import InputError, OutputError, warn
from lanecast._values import File
from lanecast.torch._gpu import require_gpu, wait_for_all
from lanecast.torch._profiling import record, refuse_other_profiler

if TYPE_CHECKING:
    from typing_extensions import Unpack

# Without a number, runs go on for this long, within these bounds.
TIMED_SECONDS = 1.0
FEWEST_RUNS = 3
MOST_RUNS = 25
# Between the quartiles of the runs' times.
NOTABLE_SPREAD = 1.25
NOTHING_RECORDED = "the trace has no GPU activity"


def explain(
    step: Callable[[], object],
    *,
    save: File | None = None,
    warm_up: int = 3,
    runs: int | None = None,
    record_shapes: bool = False,
    profile_memory: bool = False,
    **options: Unpack[_options.Advice],
) -> results.Explanation:
    """Says where the time of `step()` goes, and what to change.

    `step` is called `warm_up` times, then `runs` times for its true wall time, and twice under the
    profiler. So each call must do the same work. By default it is timed for about a second.

    It waits for every GPU that the process uses, and raises `GpuError` if a profiler is already
    running. Before CUDA 12.6, the profiler leaves the process's CUDA calls slower for good.

    `save` keeps the trace, with that wall time inside. For `whatif` on it, `record_shapes` tells
    what bounds its products, and `profile_memory` where it fits. The other options are those of
    `lanecast.explain`.
    """
    refuse_unknown("explain", options, _options.Advice)
    if not callable(step):
        raise InputError("step: give a function to call, such as `lambda: model(x)`")
    if warm_up < 0 or (runs is not None and runs < 1):
        raise InputError("`warm_up` must be at least 0, and `runs` at least 1")
    require_gpu()
    refuse_other_profiler()

    def attempt() -> results.Explanation:
        with tempfile.TemporaryDirectory(prefix="lanecast-") as folder:
            trace = Path(folder, "trace.json")
            with saving(trace, save):
                for _ in range(warm_up):
                    seconds_of(step)
                record(step, trace, wall_seconds(step, runs), record_shapes, profile_memory)
            source = trace if save is None else save
            return call("explain", results.Explanation, schedule=source, **options)

    try:
        return attempt()
    except InputError as mistake:
        if NOTHING_RECORDED not in str(mistake):
            raise
    # After an earlier profiler, NVIDIA's library can lose all records. It now starts afresh.
    return attempt()


def seconds_of(step: Callable[[], object]) -> float:
    wait_for_all()
    start = time.perf_counter()
    step()
    wait_for_all()
    return time.perf_counter() - start


def wall_seconds(step: Callable[[], object], runs: int | None) -> float:
    times = [seconds_of(step) for _ in range(runs or FEWEST_RUNS)]
    while runs is None and len(times) < MOST_RUNS and sum(times) < TIMED_SECONDS:
        times.append(seconds_of(step))
    if len(times) > 1:
        low, _, high = statistics.quantiles(times, method="inclusive")
        if high > NOTABLE_SPREAD * low:
            warn(
                f"The middle half of the step's runs took from {low * 1e3:.3g} to "
                f"{high * 1e3:.3g} ms. Its work may differ between calls, or the machine may be "
                "busy. Raise `warm_up`, or give a step that repeats."
            )
    return statistics.median(times)


@contextmanager
def saving(trace: Path, target: File | None) -> Iterator[None]:
    """Copies `trace` to `target` once it is made, whole or not at all. A bad path fails first."""
    if target is None:
        yield
        return
    file = Path(target).resolve()
    draft = file.with_name(f".lanecast-{os.getpid()}-{file.name}")
    try:
        with writing(target):
            if file.exists() and not (file.is_file() and os.access(file, os.W_OK)):
                raise OSError("it is not a file that may be replaced")
            draft.touch()
        yield
        packed = file.suffix.lower() == ".gz"
        with writing(target):
            with trace.open("rb") as source, (gzip.open if packed else open)(draft, "wb") as sink:
                shutil.copyfileobj(source, sink)
            draft.replace(file)
    finally:
        if draft.exists():
            draft.unlink()


@contextmanager
def writing(target: File) -> Iterator[None]:
    try:
        yield
    except OSError as cause:
        raise OutputError(f"{target}: cannot write it: {cause.strerror or cause}") from None
