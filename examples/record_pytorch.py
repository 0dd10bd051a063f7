"""Records traces and wall times of small PyTorch programs, each in a slow and a cured variant.

Usage: python record_pytorch.py FOLDER
"""

import json
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

import torch
from torch import nn
from torch.profiler import ProfilerActivity, profile

Program = Callable[[], None]
BATCHES = 4
TIMED_RUNS = 15


def training(pinned: bool, prefetch: bool) -> Program:
    """Training steps of a small convolutional network, each on a fresh batch from the host."""
    layers: list[nn.Module] = []
    for inputs, outputs in [(3, 64), (64, 128), (128, 256)]:
        layers += [nn.Conv2d(inputs, outputs, 3, stride=2), nn.BatchNorm2d(outputs), nn.ReLU()]
    model = nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten()).cuda()
    optimiser = torch.optim.SGD(model.parameters(), lr=0.01)
    batches = [torch.randn(128, 3, 224, 224, pin_memory=pinned) for _ in range(BATCHES)]
    side = torch.cuda.Stream()

    def run() -> None:
        for batch in batches:
            with torch.cuda.stream(side if prefetch else None):
                images = batch.cuda(non_blocking=True)
            if prefetch:
                torch.cuda.current_stream().wait_stream(side)
                images.record_stream(torch.cuda.current_stream())
            optimiser.zero_grad()
            model(images).square().mean().backward()
            optimiser.step()

    return run


def decoding(graph: bool) -> Program:
    """A short sequence through a transformer, whose kernels are shorter than their launches."""
    layer = nn.TransformerEncoderLayer(512, 8, 2048, batch_first=True)
    model = nn.TransformerEncoder(layer, 12).cuda().half().eval()
    tokens = torch.randn(1, 32, 512, device="cuda", dtype=torch.half)

    def run() -> None:
        with torch.no_grad():
            model(tokens)

    if not graph:
        return run
    run()
    captured = torch.cuda.CUDAGraph()
    with torch.cuda.graph(captured):
        run()
    replay: Program = captured.replay
    return replay


def wall_us(program: Program) -> float:
    times = []
    for _ in range(TIMED_RUNS):
        start = time.perf_counter()
        program()
        torch.cuda.synchronize()
        times.append((time.perf_counter() - start) * 1e6)
    return round(statistics.median(times), 1)


def record(program: Program, path: Path) -> None:
    sync_records = torch.profiler._ExperimentalConfig(enable_cuda_sync_events=True)
    activities = [ProfilerActivity.CPU, ProfilerActivity.CUDA]
    with profile(activities=activities, experimental_config=sync_records) as profiler:
        program()
        torch.cuda.synchronize()
    profiler.export_chrome_trace(str(path))


def main(folder: Path) -> None:
    programs = {
        "training-pageable": training(pinned=False, prefetch=False),
        "training-pinned": training(pinned=True, prefetch=False),
        "training-prefetch": training(pinned=True, prefetch=True),
        "decoding-eager": decoding(graph=False),
        "decoding-graph": decoding(graph=True),
    }
    # All are timed first, since the profiler slows the process even after it stops.
    walls = {name: wall_us(program) for name, program in programs.items()}
    (folder / "wall_us.json").write_text(json.dumps(walls, indent=1) + "\n")
    for name, program in programs.items():
        record(program, folder / f"{name}.json.gz")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
