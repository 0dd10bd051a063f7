"""Times pairs of PyTorch operators on one stream and on two, and traces each operator alone.

    python benches/pytorch_pairs.py FOLDER

It needs a GPU. `pairs.json` gets the times, and `kernel-NAME.json.gz` the trace of one call.
"""

import itertools
import json
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

import torch
import torch.nn.functional as functional
from torch.profiler import ProfilerActivity, profile

Operator = Callable[[], object]

# Each side of a pair is repeated for about this long.
SIDE_US = 2000
RUNS = 15


def operators() -> dict[str, Operator]:
    def values(*shape: int, dtype: torch.dtype = torch.float16) -> torch.Tensor:
        return torch.randn(*shape, device="cuda", dtype=dtype)

    tokens, heads, square = values(16384, 2048), values(2, 8, 2048, 64), values(768, 768)
    images, filters = values(8, 64, 112, 112), values(64, 1, 5, 5)
    rows, single = values(48, 1 << 17, dtype=torch.float32), values(1536, 1536, dtype=torch.float32)
    return {
        "layer-norm": lambda: functional.layer_norm(tokens, [2048]),
        "attention": lambda: functional.scaled_dot_product_attention(heads, heads, heads),
        "small-gemm": lambda: square @ square,
        "float-gemm": lambda: single @ single,
        "depthwise": lambda: functional.conv2d(images, filters, groups=64),
        "few-row-norm": lambda: functional.layer_norm(rows, [1 << 17]),
        "few-row-max": lambda: rows[:16].cummax(1),
    }


def graph_us(calls: list[tuple[Operator, torch.cuda.Stream]]) -> float:
    graph, streams = torch.cuda.CUDAGraph(), {stream for _, stream in calls}
    with torch.cuda.graph(graph):
        trunk = torch.cuda.current_stream()
        for stream in streams:
            stream.wait_stream(trunk)
        for operator, stream in calls:
            with torch.cuda.stream(stream):
                operator()
        for stream in streams:
            trunk.wait_stream(stream)
    times = []
    for _ in range(RUNS):
        start = time.perf_counter()
        graph.replay()
        torch.cuda.synchronize()
        times.append((time.perf_counter() - start) * 1e6)
    return round(statistics.median(times), 1)


def interleaved(counts: list[int]) -> list[int]:
    """The side of each call, with both spread evenly."""
    places = [
        ((turn + 0.5) / counts[side], side) for side in (0, 1) for turn in range(counts[side])
    ]
    return [side for _, side in sorted(places)]


def main(folder: Path) -> None:
    named, streams = operators(), [torch.cuda.Stream(), torch.cuda.Stream()]
    count_of = {}
    for name, operator in named.items():
        for stream in streams:
            with torch.cuda.stream(stream):
                operator()
        torch.cuda.synchronize()
        count_of[name] = max(1, round(SIDE_US * 10 / graph_us([(operator, streams[0])] * 10)))

    pairs = {}
    for names in itertools.combinations_with_replacement(named, 2):
        counts = [count_of[name] for name in names]
        sides = interleaved(counts)
        pairs["+".join(names)] = {
            "counts": counts,
            "serial_us": graph_us([(named[names[side]], streams[0]) for side in sides]),
            "together_us": graph_us([(named[names[side]], streams[side]) for side in sides]),
        }
    (folder / "pairs.json").write_text(json.dumps(pairs))

    for name, operator in named.items():
        with profile(activities=[ProfilerActivity.CUDA]) as recording:
            operator()
            torch.cuda.synchronize()
        recording.export_chrome_trace(str(folder / f"kernel-{name}.json.gz"))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
