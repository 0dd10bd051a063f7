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
from typing import Any, NamedTuple

import torch
import torchvision
import transformers
from lanecast.torch import Pipeline, pipeline
from lanecast.torch._chunks.runner import Cut
from lanecast.torch._chunks.task import Function, Task
from lanecast.torch._chunks.trees import Tree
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


class Job(NamedTuple):
    function: Function
    inputs: dict[str, Tensor]
    outputs: str = "rows"
    # Whether the chunks must give the uncut result bit for bit.
    is_exact: bool = False


def of_one(function: Function, x: Tensor, outputs: str = "rows", is_exact: bool = False) -> Job:
    return Job(lambda x: function(x), {"x": x}, outputs, is_exact)


def encoder(width: int) -> nn.Module:
    return nn.TransformerEncoderLayer(width, 8, 4 * width, batch_first=True).cuda().eval()


def bert() -> Job:
    """Random weights, and texts of 32 to 256 tokens."""
    model = transformers.BertModel(transformers.BertConfig()).cuda().half().eval()
    mask = torch.arange(256) < torch.randint(32, 257, (256, 1))
    return Job(
        model,
        {"input_ids": torch.randint(30_000, (256, 256)) * mask, "attention_mask": mask.long()},
    )


def whole_numbers(*shape: int) -> Tensor:
    return torch.randint(1000, shape, dtype=torch.int32)


JOBS: dict[str, Callable[[], Job]] = {
    "bert": bert,
    "histogram": lambda: of_one(
        lambda x: torch.bincount(x.flatten(), minlength=1000),
        whole_numbers(60_000, 1000),
        "sum",
        True,
    ),
    "filter": lambda: of_one(
        lambda x: x[x[:, 0] < 300], whole_numbers(240_000, 256), "joined", True
    ),
    "widen": lambda: of_one(lambda x: x.double(), whole_numbers(25_000, 1000), is_exact=True),
    "resnet18": lambda: of_one(
        torchvision.models.resnet18().cuda().eval(), torch.randn(512, 3, 224, 224)
    ),
    "encoder-half": lambda: of_one(encoder(512).half(), torch.randn(512, 256, 512).half()),
    "fft": lambda: of_one(torch.fft.fft, torch.randn(8192, 4096, dtype=torch.complex64)),
}


def by_hand(
    function: Function, x: Tensor, y: Tensor, rows: int, streams: list[torch.Stream]
) -> None:
    for chunk, target, stream in zip(x.split(rows), y.split(rows), itertools.cycle(streams)):
        with torch.cuda.stream(stream):
            target.copy_(function(chunk.cuda(non_blocking=True)), non_blocking=True)
    torch.cuda.synchronize()


def with_cut(run: Pipeline, job: Job, cut: Cut) -> Run:
    task, runner = Task(job.function, [], job.inputs), run._planner.sampler.runner(cut)
    return lambda: run._run(runner, task, run._staging(task, None), None)


def sweep(run: Pipeline, job: Job) -> dict[str, Run]:
    task, y = Task(job.function, [], job.inputs), run(**job.inputs)
    streams = [torch.cuda.Stream() for _ in range(max(STREAMS))]
    plans: dict[str, Run] = {}
    for chunks, count in itertools.product(CHUNK_COUNTS, STREAMS):
        rows = -(-task.common_rows() // chunks)
        if isinstance(y, Tensor) and job.outputs == "rows":
            plans[f"{chunks},{count},{BY_HAND}"] = partial(
                by_hand, job.function, job.inputs["x"], y, rows, streams[:count]
            )
        for order in ("depth", "stages", "skewed"):
            plans[f"{chunks},{count},{order}"] = with_cut(run, job, Cut(rows, count, order))
    return plans


def plain(job: Job) -> list[Tensor]:
    result = job.function(**{name: x.cuda() for name, x in job.inputs.items()})
    return [tensor.cpu() for tensor in Tree(result).tensors.values()]


def largest_difference(result: Any, job: Job) -> float:
    """From the uncut result, as a share of that one's largest value."""
    pairs = list(zip(Tree(result).tensors.values(), plain(job), strict=True))
    assert not job.is_exact or all(torch.equal(*pair) for pair in pairs)
    return max(float((own - uncut).abs().max() / uncut.abs().max()) for own, uncut in pairs)


def medians_us(runs: dict[str, Run], rounds: int) -> dict[str, float]:
    times: dict[str, list[float]] = {name: [] for name in runs}
    for _ in range(rounds):
        for name in random.sample(list(runs), len(runs)):
            runs[name]()
            start = time.perf_counter()
            runs[name]()
            times[name].append((time.perf_counter() - start) * 1e6)
    return {name: round(statistics.median(each)) for name, each in times.items()}


def score(name_of_job: str) -> dict[str, object]:
    ordinary = JOBS[name_of_job]()
    job = ordinary._replace(inputs={name: x.pin_memory() for name, x in ordinary.inputs.items()})
    run = pipeline(job.function, **job.inputs, outputs=job.outputs)
    with torch.no_grad():
        difference = largest_difference(run(**job.inputs), job)
        plans = sweep(run, job)
        own: dict[str, Run] = {"pipeline": partial(run, **job.inputs)}
        limit = HOPELESS * medians_us(own, 1)["pipeline"]
        swept: dict[str, float] = {}
        for chunks in CHUNK_COUNTS:
            alike = {name: plan for name, plan in plans.items() if name.startswith(f"{chunks},")}
            probe = medians_us({"probe": alike[f"{chunks},3,{run.plan.order}"]}, 1)["probe"]
            if probe < limit:
                swept |= medians_us(alike, 1)
            elif chunks > run.plan.chunks:
                break
        ranked = sorted(swept, key=swept.__getitem__)
        leaders = [name for name in ranked if BY_HAND not in name][:FINALISTS]
        loops = [name for name in ranked if BY_HAND in name][: FINALISTS // 2]
        own["pick"] = with_cut(run, job, next(iter(run._runners.values())).cut)
        staged = pipeline(job.function, **ordinary.inputs, outputs=job.outputs)
        own["staged"] = partial(staged, **ordinary.inputs)
        final = medians_us({name: plans[name] for name in leaders + loops} | own, 11)
        plain_us = medians_us({"plain": partial(plain, ordinary)}, 3)["plain"]
    plan, measured = run.plan, final["pipeline"]

    def percent_over(names: list[str]) -> float:
        return round(100 * (final["pick"] / min(final[name] for name in names) - 1), 1)

    return {
        "job": name_of_job,
        "sampling_s": round(run.sampling_us / 1e6, 2),
        "plan": f"{plan.chunks},{plan.buffers},{plan.order}",
        "predicted_us": [round(time) for time in (run.low_us, run.predicted_us, run.high_us)],
        "measured_us": measured,
        "over_best_percent": percent_over(leaders),
        "over_loop_percent": percent_over(loops) if loops else None,
        "staged_us": final["staged"],
        "staged_predicted_us": [
            round(staged.low_us),
            round(staged.predicted_us),
            round(staged.high_us),
        ],
        "plain_us": plain_us,
        "largest_difference": difference,
        "leaders_us": final,
        "swept_us": swept,
    }


if __name__ == "__main__":
    # This process never uses the GPU, so each fork of it starts afresh there.
    for name in sys.argv[1:] or JOBS:
        with multiprocessing.get_context("fork").Pool(1) as process:
            print(json.dumps(process.apply(score, (name,))), flush=True)
