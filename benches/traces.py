"""Times `explain` on traces: beside Holistic Trace Analysis, and grown to a gigabyte.

Usage: traces.py LANECAST beside TRACE...   needs HolisticTraceAnalysis and pandas 2
       traces.py LANECAST grown TRACE...    a TRACE may be a folder of ranks
"""

import gzip
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

Trace = dict[str, Any]
RUNS = 3
GROWN_BYTES = 10**9
# The arguments that number a trace's calls, and so must differ from one repetition to the next.
NUMBERS = ("correlation", "External id", "wait_on_cuda_event_record_corr_id")
NUMBERS_APART = 10**7


def texts_of(path: Path) -> list[bytes]:
    files = sorted(path.iterdir()) if path.is_dir() else [path]
    return [
        gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
        for file in files
    ]


def explain(lanecast: str, folder: Path) -> int:
    """Gives the peak memory in MiB."""
    quiet = subprocess.DEVNULL
    child = subprocess.Popen([lanecast, "explain", folder], stdout=quiet, stderr=quiet)
    _, status, usage = os.wait4(child.pid, 0)
    if status != 0:
        sys.exit(f"`explain` failed on {folder}")
    return usage.ru_maxrss >> 10


def analyse(folder: Path) -> None:
    """The peer's breakdowns, and its critical path over all the steps of each rank."""
    from hta.trace_analysis import TraceAnalysis

    analysis = TraceAnalysis(trace_dir=str(folder), include_last_profiler_step=True)
    analysis.get_temporal_breakdown(visualize=False)
    analysis.get_gpu_kernel_breakdown(visualize=False)
    analysis.get_idle_time_breakdown(ranks=analysis.t.get_ranks(), visualize=False)
    for rank in analysis.t.get_ranks():
        analysis.critical_path_analysis(rank, annotation="", instance_id=None)


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def beside(lanecast: str, texts: list[bytes], folder: Path) -> str:
    for rank, text in enumerate(texts):
        # The peer finds a file's rank only if a space follows the colon.
        (folder / f"rank{rank}.json").write_bytes(re.sub(rb'"rank":\s*', b'"rank": ', text))
    # They take turns, as the machine's speed wanders. The peer's import is not in its best time.
    turns = [
        (seconds(lambda: explain(lanecast, folder)), seconds(lambda: analyse(folder)))
        for _ in range(RUNS)
    ]
    own, peer = map(min, zip(*turns, strict=True))
    size = sum(map(len, texts)) / 1e6
    return f"{size:.0f} MB | {own:.2f} s | {peer:.1f} s | {peer / own:.1f}"


def repeated(event: Trace, turn: int, period: float) -> Trace:
    arguments = event.get("args", {})
    numbers = {key: arguments[key] + turn * NUMBERS_APART for key in NUMBERS if key in arguments}
    return event | {"ts": event["ts"] + turn * period, "args": arguments | numbers}


def grow(texts: list[bytes], folder: Path) -> None:
    """Repeats the events of each rank, with one period for all."""
    traces = [json.loads(text) for text in texts]
    timed = [event for trace in traces for event in trace["traceEvents"] if "dur" in event]
    period = max(e["ts"] + e["dur"] for e in timed) - min(e["ts"] for e in timed)
    turns = GROWN_BYTES // sum(len(json.dumps(trace)) for trace in traces) + 1
    for rank, trace in enumerate(traces):
        events = [event for event in trace.pop("traceEvents") if "ts" in event]
        with (folder / f"rank{rank}.json").open("w") as file:
            file.write(json.dumps(trace).removesuffix("}") + ', "traceEvents": [{}')
            for turn in range(turns):
                file.write(",\n" + json.dumps([repeated(e, turn, period) for e in events])[1:-1])
            file.write("]}")


def grown(lanecast: str, texts: list[bytes], folder: Path) -> str:
    # A child starts with its parent's peak memory, so that stays small.
    if os.fork() == 0:
        grow(texts, folder)
        os._exit(0)
    os.wait()
    size = sum(file.stat().st_size for file in folder.iterdir()) / 1e9
    start = time.perf_counter()
    memory = explain(lanecast, folder)
    return f"{size:.2f} GB | {time.perf_counter() - start:.1f} s | {memory} MiB"


def main() -> None:
    lanecast, mode, *paths = sys.argv[1:]
    measure = {"beside": beside, "grown": grown}[mode]
    for path in map(Path, paths):
        with tempfile.TemporaryDirectory() as folder:
            cells = measure(lanecast, texts_of(path), Path(folder))
        print(f"| {path.name} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
