"""Times PyTorch jobs in 1 to 256 chunks on a GPU, to score `lanecast tune` on.

    python benches/pytorch_pipelines.py FOLDER

It writes times.json, and for each job the trace of one unchunked run.
"""

import json
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

import torch
import torchvision
from torch import Tensor, nn
from torch.profiler import ProfilerActivity, profile

STREAMS = 3
CHUNK_COUNTS = [2**power for power in range(9)]
ROUNDS = 5

Function = Callable[[Tensor], Tensor]


def jobs() -> dict[str, tuple[Function, Tensor]]:
    """Each job's function, and an input whose first dimension can be cut."""
    mlp = nn.Sequential(nn.Linear(1024, 4096), nn.GELU(), nn.Linear(4096, 256))
    encoder = nn.TransformerEncoderLayer(512, 8, batch_first=True)
    mobilenet = torchvision.models.mobilenet_v2()
    return {
        "mlp": (mlp.cuda().eval(), torch.randn(32768, 1024)),
        "encoder": (encoder.cuda().half().eval(), torch.randn(512, 256, 512).half()),
        "mobilenet": (mobilenet.cuda().half().eval(), torch.randn(256, 3, 224, 224).half()),
        "arithmetic": (lambda x: (x.sin() * x.exp() + 1).abs().sqrt(), torch.randn(8192, 6144)),
        "long-scan": (lambda x: x.cumsum(1), torch.randn(256, 131072)),
        "top-k": (lambda x: x.topk(64).values, torch.randn(4096, 8192)),
    }


class Pipeline:
    """One job, run depth first from pinned memory."""

    def __init__(self, function: Function, data: Tensor) -> None:
        self.function = function
        self.input = data.pin_memory()
        self.output = function(data.cuda()).cpu().pin_memory()
        self.streams = [torch.cuda.Stream() for _ in range(STREAMS)]

    def issue(self, index: int, chunks: int) -> None:
        rows = len(self.input) // chunks
        part = slice(index * rows, (index + 1) * rows)
        with torch.cuda.stream(self.streams[index % STREAMS]):
            result = self.function(self.input[part].to("cuda", non_blocking=True))
            self.output[part].copy_(result, non_blocking=True)

    def run_us(self, chunks: int) -> tuple[float, float]:
        """The whole job's time, and the host's time to issue the median chunk."""
        marks = [time.perf_counter()]
        for index in range(chunks):
            self.issue(index, chunks)
            marks.append(time.perf_counter())
        torch.cuda.synchronize()
        wall = time.perf_counter() - marks[0]
        issue = statistics.median(end - start for start, end in zip(marks, marks[1:], strict=False))
        return wall * 1e6, issue * 1e6

    def kernel_us(self, chunks: int) -> float:
        """One chunk's kernels, alone in a graph."""
        calls = 5
        data = self.input[: len(self.input) // chunks].cuda()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            for _ in range(calls):
                self.function(data)
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        graph.replay()
        start.record()
        graph.replay()
        end.record()
        end.synchronize()
        return float(start.elapsed_time(end)) * 1e3 / calls

    def sweep(self) -> dict[str, object]:
        runs: dict[int, list[tuple[float, float]]] = {chunks: [] for chunks in CHUNK_COUNTS}
        for _ in range(ROUNDS):
            for chunks in CHUNK_COUNTS:
                self.run_us(chunks)
                runs[chunks].append(self.run_us(chunks))
        times = {
            chunks: {
                "wall_us": round(statistics.median(wall for wall, _ in timed), 1),
                "kernel_us": round(self.kernel_us(chunks), 1),
                "host_us": round(statistics.median(issue for _, issue in timed), 1),
            }
            for chunks, timed in runs.items()
        }
        sizes = {"input": self.input.nbytes, "output": self.output.nbytes}
        return {**sizes, "streams": STREAMS, "chunks": times}

    def record(self, path: Path) -> None:
        self.run_us(1)
        with profile(activities=[ProfilerActivity.CPU, ProfilerActivity.CUDA]) as profiler:
            self.run_us(1)
        profiler.export_chrome_trace(str(path))


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    with torch.no_grad():
        pipelines = {name: Pipeline(*job) for name, job in jobs().items()}
        # The profiler leaves calls slower once it has run, so the traces come last.
        sweeps = {name: pipeline.sweep() for name, pipeline in pipelines.items()}
        for name, pipeline in pipelines.items():
            pipeline.record(folder / f"pipeline-{name}.json.gz")
    (folder / "times.json").write_text(json.dumps({"pipelines": sweeps}) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
