"""Follows the plan of `lanecast explain` step by step, and times each step on this GPU.

Usage: python follow.py LANECAST FOLDER [NAME...]

FOLDER gets each program's trace, and `followed.json` with the predicted and the measured times.
"""

import json
import multiprocessing
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

# Imports ask whether there is a GPU. If they ask CUDA, no forked process can use it.
os.environ["PYTORCH_NVML_BASED_CUDA_CHECK"] = "1"

import torch
import torch._inductor.compile_fx  # The profiler imports it, which would take each process seconds.
from slow_programs import PROGRAMS, Advice, Run
from torch.profiler import ProfilerActivity, profile

# A batch that comes once in a run gets its graph in the fourth.
WARM_UP_RUNS = 4
TIMED_RUNS = 7


def timed(run: Run) -> tuple[float, list[float]]:
    """Gives the wall time in microseconds, and the outputs of all runs."""
    times, outputs = [], []
    for _ in range(WARM_UP_RUNS + TIMED_RUNS):
        start = time.perf_counter()
        outputs += run()
        torch.cuda.synchronize()
        times.append((time.perf_counter() - start) * 1e6)
    return round(statistics.median(times[WARM_UP_RUNS:]), 1), outputs


def record(name: str, trace: Path) -> tuple[float, list[float]]:
    """Writes the trace of the unchanged program, and gives its wall time and its outputs."""
    run = PROGRAMS[name].make(Advice())
    wall, outputs = timed(run)
    sync_records = torch.profiler._ExperimentalConfig(enable_cuda_sync_events=True)
    activities = [ProfilerActivity.CPU, ProfilerActivity.CUDA]
    with profile(activities=activities, experimental_config=sync_records) as profiler:
        run()
        torch.cuda.synchronize()
    profiler.export_chrome_trace(str(trace))
    return wall, outputs


def try_steps(name: str, steps: list[dict[str, Any]]) -> tuple[float, list[float]]:
    """Gives the wall time and the outputs of the program after `steps`."""
    advice = Advice()
    for step in steps:
        advice.take(step)
    return timed(PROGRAMS[name].make(advice))


def follow(name: str, steps: list[dict[str, Any]], outputs: list[float]) -> list[dict[str, Any]]:
    """Makes the steps one on top of another."""
    results = []
    for taken, step in enumerate(steps, 1):
        if step["rewrite"] not in PROGRAMS[name].rewrites:
            raise NotImplementedError(f"{name} has no edit for: {step['change']}")
        wall, after = in_own_process(try_steps, name, steps[:taken])
        result = {"rewrite": step["rewrite"], "predicted_us": round(step["total_us"], 1)}
        results.append(result | {"wall_us": wall, "same_outputs": after == outputs})
    return results


def in_own_process(function: Callable[..., Any], *arguments: object) -> Any:
    """The profiler slows a process even after it stops."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as process:
        return process.submit(function, *arguments).result()


def main(lanecast: str, folder: Path, names: list[str]) -> None:
    followed = {}
    for name in names or PROGRAMS:
        trace = folder / f"{name}.json.gz"
        wall, outputs = in_own_process(record, name, trace)
        command = [lanecast, "explain", str(trace), "--wall-time", f"{wall}us", "--json"]
        plan = json.loads(subprocess.check_output(command))["plan"]
        followed[name] = {
            "wall_us": wall,
            "steps": follow(name, plan["steps"], outputs),
            "low_us": round(plan["low_us"], 1),
            "high_us": round(plan["high_us"], 1),
        }
        (folder / "followed.json").write_text(json.dumps(followed, indent=1) + "\n")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), sys.argv[3:])
