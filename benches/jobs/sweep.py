"""Samples, tunes and runs the jobs of jobs.cu, each beside a measured sweep of other plans.

    python benches/jobs/sweep.py LANECAST JOBS PROFILE FOLDER [JOB...]

It needs a GPU with 20 GB, and 17 GB in the folder for temporary files. For each job it writes the
sampled pipeline and the measured times into FOLDER, and prints them as a row of a table.
"""

import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

# The program's job, and what `tune` is told besides its sample.
JOBS = {
    "vector": ("vector", []),
    "registered": ("vector", ["--runs", "1000"]),
    "mapped": ("mapped", []),
    "two-inputs": ("two-inputs", []),
    "sort": ("sort", []),
    "uneven": ("uneven", []),
    "frame": ("frame", []),
    "histogram": ("histogram", []),
    "filter": ("filter", []),
    "stencil": ("stencil", []),
    "frames": (
        "frames",
        ["--input", str(300 * 1920 * 1080 * 3), "--output", str(300 * 1920 * 1080)],
    ),
    "file": ("file", []),
}


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def score(
    name: str, lanecast: str, program: str, profile: str, folder: Path, scratch: str
) -> float:
    """Gives the error of the promised time."""
    job, options = JOBS[name]
    pipeline, plan = folder / f"{name}.toml", Path(scratch) / "plan.toml"
    output_of(program, job, "sample", pipeline, scratch)
    tune = [lanecast, "tune", "--profile", profile, "--pipeline", str(pipeline), *options]
    best = json.loads(output_of(*tune, "--save-plan", plan, "--json"))["best"]
    times: dict[str, dict[str, float]] = {"swept": {}, "final": {}}
    for line in output_of(program, job, "sweep", plan, scratch).splitlines():
        stage, tried, time = line.split()
        times[stage][tried] = float(time)
    (folder / f"{name}.json").write_text(json.dumps({"options": options, **times}) + "\n")

    pick = ",".join(str(best[key]) for key in ("chunk_bytes", "buffers", "order", "memory"))
    final = dict(times["final"])
    plain, measured = final.pop("plain"), final[pick]
    error: float = best["total_us"] / measured - 1
    cells = [
        name,
        pick,
        f"{best['total_us'] / 1e3:.3g} ms",
        f"{measured / 1e3:.3g} ms",
        f"{error:+.1%}",
    ]
    cells += [f"{measured / min(final.values()) - 1:.1%}", f"{plain / measured:.1f}"]
    print(
        f"| {' | '.join(cells)} |",
        flush=True,
    )
    return abs(error)


def main(lanecast: str, program: str, profile: str, folder: str, *names: str) -> None:
    Path(folder).mkdir(parents=True, exist_ok=True)
    print("| Job | Plan | Promised | Measured | Error | Over the best | Times as fast as plain |")
    with tempfile.TemporaryDirectory() as scratch:
        errors = [
            score(name, lanecast, program, profile, Path(folder), scratch) for name in names or JOBS
        ]
    print(f"Median error {statistics.median(errors):.1%}, at worst {max(errors):.1%}")


if __name__ == "__main__":
    main(*sys.argv[1:])
