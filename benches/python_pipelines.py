"""Holds `lanecast.torch.pipeline` against a measured sweep of plans, on a GPU.

    python benches/python_pipelines.py [JOB...]

Each job has a new process, so that its sampling includes the libraries' first use.
"""

import itertools
import json
import multiprocessing
import random
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial

import torch
import torchvision
from lanecast.torch import _gpu, pipeline
from lanecast.torch._memory import PinnedMemory
from lanecast.torch._runner import Cut, Function, Staging
from lanecast.torch._sampling import Sampler
from torch import Tensor, nn

CHUNK_COUNTS = [1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 128]
STREAMS = [2, 3, 4]
# A number of chunks is left out if one plan with it is this many times as slow as the pipeline.
HOPELESS = 1.25
# The fastest of many noisy times is too low, so the leaders are timed afresh.
FINALISTS = 6
# Such a loop runs kernels side by side, which is safe only for a function that keeps nothing.
BY_HAND = "by hand"

Run = Callable[[], object]


def encoder(width: int) -> nn.Module:
    return nn.TransformerEncoderLayer(width, 8, 4 * width, batch_first=True).cuda().eval()


JOBS: dict[str, Callable[[], tuple[Function, Tensor]]] = {
    "resnet18": lambda: (
        torchvision.models.resnet18().cuda().eval(),
        torch.randn(512, 3, 224, 224),
    ),
    "resnet50-half": lambda: (
        torchvision.models.resnet50().cuda().half().eval(),
        torch.randn(256, 3, 224, 224).half(),
    ),
    "encoder-half": lambda: (encoder(512).half(), torch.randn(512, 256, 512).half()),
    "encoder": lambda: (encoder(1024), torch.randn(128, 256, 1024)),
    "fft": lambda: (torch.fft.fft, torch.randn(8192, 4096, dtype=torch.complex64)),
    "fft-2d": lambda: (lambda x: torch.fft.rfft2(x).abs(), torch.randn(128, 512, 512)),
}


def by_hand(
    function: Function, x: Tensor, y: Tensor, rows: int, streams: list[torch.Stream]
) -> None:
    for chunk, target, stream in zip(x.split(rows), y.split(rows), itertools.cycle(streams)):
        with torch.cuda.stream(stream):
            target.copy_(function(chunk.cuda(non_blocking=True)), non_blocking=True)
    torch.cuda.synchronize()


def sweep(function: Function, x: Tensor, y: Tensor) -> dict[str, Run]:
    sampler = Sampler(function, PinnedMemory(_gpu.current(), 0))
    streams = [torch.cuda.Stream() for _ in range(max(STREAMS))]
    plans: dict[str, Run] = {}
    for chunks, count in itertools.product(CHUNK_COUNTS, STREAMS):
        rows = -(-len(x) // chunks)
        plans[f"{chunks},{count},{BY_HAND}"] = partial(
            by_hand, function, x, y, rows, streams[:count]
        )
        for order in ("depth", "stages"):
            runner = sampler.runner(function, Cut(rows, count, order))
            plans[f"{chunks},{count},{order}"] = partial(runner.run, x, y, Staging())
    return plans


def medians_us(runs: dict[str, Run], rounds: int) -> dict[str, float]:
    times: dict[str, list[float]] = {name: [] for name in runs}
    for _ in range(rounds):
        for name in random.sample(list(runs), len(runs)):
            runs[name]()
            start = time.perf_counter()
            runs[name]()
            times[name].append((time.perf_counter() - start) * 1e6)
    return {name: round(statistics.median(each)) for name, each in times.items()}


def score(job: str) -> dict[str, object]:
    function, ordinary = JOBS[job]()
    x = ordinary.pin_memory()
    run = pipeline(function, x)
    with torch.no_grad():
        plans = sweep(function, x, run(x))
        own: dict[str, Run] = {"pipeline": partial(run, x)}
        limit = HOPELESS * medians_us(own, 1)["pipeline"]
        swept: dict[str, float] = {}
        for chunks in CHUNK_COUNTS:
            alike = {name: plan for name, plan in plans.items() if name.startswith(f"{chunks},")}
            probe = medians_us({"probe": alike[f"{chunks},3,depth"]}, 1)["probe"]
            if probe < limit:
                swept |= medians_us(alike, 1)
            elif chunks > run.plan.chunks:
                break
        ranked = sorted(swept, key=swept.__getitem__)
        leaders = [name for name in ranked if BY_HAND not in name][:FINALISTS]
        loops = [name for name in ranked if BY_HAND in name][: FINALISTS // 2]
        staged = pipeline(function, ordinary)
        own["staged"] = partial(staged, ordinary)
        final = medians_us({name: plans[name] for name in leaders + loops} | own, 15)
        plain = medians_us({"plain": lambda: function(ordinary.cuda()).cpu()}, 3)["plain"]
    plan, measured = run.plan, final["pipeline"]

    def percent_over(names: list[str]) -> float:
        return round(100 * (measured / min(final[name] for name in names) - 1), 1)

    return {
        "job": job,
        "sampling_s": round(run.sampling_us / 1e6, 2),
        "plan": f"{plan.chunks},{plan.buffers},{plan.order}",
        "predicted_us": [round(time) for time in (run.low_us, run.predicted_us, run.high_us)],
        "measured_us": measured,
        "over_best_percent": percent_over(leaders),
        "over_loop_percent": percent_over(loops),
        "staged_us": final["staged"],
        "staged_predicted_us": [
            round(staged.low_us),
            round(staged.predicted_us),
            round(staged.high_us),
        ],
        "plain_us": plain,
        "leaders_us": final,
        "swept_us": swept,
    }


if __name__ == "__main__":
    for name in sys.argv[1:] or JOBS:
        with multiprocessing.get_context("spawn").Pool(1) as process:
            print(json.dumps(process.apply(score, (name,))), flush=True)
