"""Compares what `describe` predicts for real models with what they take on this machine's GPU.

Usage: score.py PROFILE [STEP...]. It needs Transformers.
"""

import gc
import statistics
import sys
import time
from collections.abc import Callable

import lanecast
import lanecast.torch
import torch
from steps import STUDIED, UNSEEN, Step

WARM_UP_SECONDS = 0.5
TIMED_SECONDS = 1.0


def times_for(seconds: float, step: Step) -> list[float]:
    times: list[float] = []
    while sum(times) < seconds or len(times) < 3:
        start = time.perf_counter()
        step()
        torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return times


def measure(build: Callable[[], Step]) -> tuple[float, int]:
    """The microseconds of a step in a loop, and the most memory that its tensors take."""
    gc.collect()
    before = torch.cuda.memory_allocated()
    with torch.device("cuda"):
        step = build()
    times_for(WARM_UP_SECONDS, step)
    torch.cuda.reset_peak_memory_stats()
    micros = 1e6 * statistics.median(times_for(TIMED_SECONDS, step))
    return micros, torch.cuda.max_memory_allocated() - before


def main(profile: str, *chosen: str) -> None:
    print("| Step | Measured, ms | Error | Within the interval | Peak, GiB | Error |")
    for build in STUDIED + UNSEEN:
        if chosen and build.__name__ not in chosen:
            continue
        with torch.device("meta"):
            step = build()
        schedule = lanecast.torch.describe(step)
        predicted = lanecast.simulate(schedule, profile=profile)
        micros, peak = measure(build)
        print(
            f"| {build.__name__} | {micros / 1000:.1f} | {predicted.total_us / micros - 1:+.1%} "
            f"| {predicted.low_us <= micros <= predicted.high_us} "
            f"| {peak / 2**30:.2f} | {schedule.peak_bytes / peak - 1:+.1%} |",
            flush=True,
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
