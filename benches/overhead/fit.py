"""Fits the costs in traces/src/import/overhead.rs to the probes that record.py has written.

Usage: python fit.py FOLDER...
"""

import gzip
import json
import statistics
import sys
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from scipy.optimize import least_squares

Event = dict[str, Any]
# These bounds are the importer's.
USUAL_ENTRY, SLOWEST_ENTRY, LARGEST_SHARE, EVICTION_REACH = 0.1, 0.22, 0.8, 4.0


@dataclass
class Probe:
    """The stretches between a probe's launches. With its GPU idle, they add up to its time."""

    wall_us: float
    stretches_us: Any
    # For operators, frames and calls: the count in each stretch, times the time that gauges it.
    records_us: Any

    def log_error(self, costs: Any) -> float:
        direct = np.minimum(costs[:3] @ self.records_us, LARGEST_SHARE * self.stretches_us)
        own = self.stretches_us - direct
        evicted = costs[3] * np.minimum(own, EVICTION_REACH * direct)
        return float(np.log((own - evicted).sum() / self.wall_us))


def of_kind(events: list[Event], *kinds: str) -> list[Event]:
    return sorted((event for event in events if event.get("cat") in kinds), key=lambda e: e["ts"])


def end(event: Event) -> float:
    return float(event["ts"] + event["dur"])


def read(path: Path, wall_us: float) -> Probe:
    events = json.loads(gzip.decompress(path.read_bytes()))["traceEvents"]
    calls = of_kind(events, "cuda_runtime", "cuda_driver")
    launches = [call for call in calls if "LaunchKernel" in call["name"]]
    operators = of_kind(events, "cpu_op", "user_annotation")
    launch = statistics.median(call["dur"] for call in launches)
    entries = [b["ts"] - a["ts"] for a, b in pairwise(operators) if end(b) <= end(a)]
    entry = min(statistics.median(entries or [USUAL_ENTRY * launch]), SLOWEST_ENTRY * launch)

    def between_launches(records: list[Event], weights: list[float] | None = None) -> Any:
        starts = [record["ts"] for record in records]
        return np.histogram(starts, [end(call) for call in launches], weights=weights)[0]

    stalls = of_kind(events, "overhead")
    stalled = between_launches(stalls, [stall["dur"] for stall in stalls])
    records = [
        between_launches(operators) * entry,
        between_launches(of_kind(events, "python_function")) * entry,
        np.diff([call["args"]["correlation"] for call in launches]) * launch,
    ]
    return Probe(wall_us, np.diff([end(call) for call in launches]) - stalled, np.array(records))


def main(folders: list[Path]) -> None:
    probes = [
        read(folder / f"{case}.json.gz", times["wall_us"])
        for folder in folders
        for case, times in json.loads((folder / "times.json").read_text()).items()
        # A graph's cost is read off the time of its launch.
        if "graph" not in case
    ]
    fit = least_squares(
        lambda costs: [probe.log_error(costs) for probe in probes],
        [1.0, 0.3, 0.1, 0.1],
        bounds=(0, 9),
        loss="soft_l1",
        f_scale=0.1,
    )
    for name, cost in zip(["OPERATOR", "FRAME", "CALL", "EVICTION"], fit.x):
        print(f"{name} {cost:.3f}")
    print(f"median error of {len(probes)} probes: {np.median(np.abs(fit.fun)):.1%}")


if __name__ == "__main__":
    main([Path(folder) for folder in sys.argv[1:]])
