"""Records programs with and without the PyTorch profiler, to show what it costs.

Usage: PYTORCH_NVML_BASED_CUDA_CHECK=1 python record.py probes|programs FOLDER [NAME...]

The variable keeps imports from starting CUDA, which would stop the forks from using it.
Each case is a trace `NAME.SETTING.json.gz`, and `times.json` gives its wall time.
"""

import json
import multiprocessing
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import torch._inductor.compile_fx  # The profiler imports it, which would take each case seconds.
from probes import PROBES
from programs import PROGRAMS
from torch.profiler import ProfilerActivity, profile

Program = Callable[[], object]
WARM_UP_RUNS = 5
TIMED_RUNS = 21
BOTH = [ProfilerActivity.CPU, ProfilerActivity.CUDA]
SETTINGS: dict[str, dict[str, Any]] = {
    "plain": {"activities": BOTH},
    "cuda": {"activities": [ProfilerActivity.CUDA]},
    "stack": {"activities": BOTH, "with_stack": True},
    "shapes": {"activities": BOTH, "record_shapes": True},
    "memory": {"activities": BOTH, "profile_memory": True},
}


def run_us(program: Program) -> float:
    start = time.perf_counter()
    program()
    torch.cuda.synchronize()
    return (time.perf_counter() - start) * 1e6


def record(make: Callable[[], Program], setting: str, path: Path) -> float:
    """Writes a trace, and gives the wall time from just before it."""
    program = make()
    times = [run_us(program) for _ in range(WARM_UP_RUNS + TIMED_RUNS)]
    sync_records = torch.profiler._ExperimentalConfig(enable_cuda_sync_events=True)
    with profile(**SETTINGS[setting], experimental_config=sync_records) as profiler:
        run_us(program)
    profiler.export_chrome_trace(str(path))
    return round(statistics.median(times[WARM_UP_RUNS:]), 1)


def main(kind: str, folder: Path, names: list[str]) -> None:
    times = {}
    for name, (make, settings) in {"probes": PROBES, "programs": PROGRAMS}[kind].items():
        for setting in settings if name in names or not names else []:
            case = f"{name}.{setting}"
            # The profiler slows a process even after it stops, so each case has its own.
            with multiprocessing.get_context("fork").Pool(1) as process:
                wall = process.apply(record, (make, setting, folder / f"{case}.json.gz"))
            times[case] = {"wall_us": wall}
            (folder / "times.json").write_text(json.dumps(times, indent=1) + "\n")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), sys.argv[3:])
