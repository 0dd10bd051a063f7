"""Samples, tunes and runs the jobs of kernels/examples/chunked.cu, beside a sweep of other plans.

    python benches/header_sweep.py LANECAST CHUNKED PROFILE FOLDER

It needs a GPU. For each job it writes the sampled pipeline and the measured times.
"""

import json
import subprocess
import sys
from pathlib import Path

JOBS = ["stencil", "product"]
OTHER_CHOICES = ["1,depth", "2,depth", "3,depth", "4,depth", "8,depth", "4,breadth", "3,stages"]


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def main(lanecast: str, chunked: str, profile: str, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for job in JOBS:
        pipeline = folder / f"{job}.toml"
        output_of(chunked, job, "sample", pipeline)
        tuning = json.loads(
            output_of(lanecast, "tune", "--profile", profile, "--pipeline", pipeline, "--json")
        )
        best = tuning["best"]
        pick = f"{best['chunk_bytes']},{best['buffers']},{best['order']}"
        sizes = [point["chunk_bytes"] for point in tuning["curve"]]
        plans = {pick} | {f"{size},{choice}" for size in sizes for choice in OTHER_CHOICES}
        lines = output_of(chunked, job, "run", *sorted(plans)).splitlines()
        times = {plan: float(time) for plan, time in map(str.split, lines)}
        (folder / f"{job}.json").write_text(json.dumps(times) + "\n")
        loss = times[pick] / min(times.values()) - 1
        print(
            f"{job}: picked {pick}, predicted {best['total_us']:.0f} us, "
            f"measured {times[pick]:.0f} us, {loss:.1%} over the best of {len(times)} plans"
        )


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], sys.argv[3], Path(sys.argv[4]))
