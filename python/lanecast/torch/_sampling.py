"""Times a function on chunks of its input."""

import statistics
import time
from typing import NamedTuple

import torch
from torch import Tensor

from lanecast.torch._gpu import Gpu, Stream
from lanecast.torch._inspecting import inspected
from lanecast.torch._memory import PinnedMemory
from lanecast.torch._rows import layout_of, row_bytes
from lanecast.torch._runner import Cut, Function, Runner, Staging, result_for

# Enough calls are timed together to hide the events' own cost, and too few to fill a queue.
BATCH_SECONDS = 1e-3
MOST_CALLS = 16
ROUNDS = 3
# A chunk that takes this long is timed once.
LONG_SECONDS = 0.005
# Smaller copies cost the host more than a chunk's would, as they travel with the commands.
SMALL_COPY_BYTES = 128 << 10
OVERHEAD_CHUNKS = 16


class Sample(NamedTuple):
    kernel_seconds: float
    host_seconds: float
    # What it took to warm up at this size.
    setup_seconds: float
    # On the GPU, with its input.
    peak_bytes: int
    output_row_bytes: int


class Sampler:
    def __init__(self, function: Function, pinned: PinnedMemory) -> None:
        self.function, self.gpu, self.pinned = function, pinned.gpu, pinned
        # All plans use them, and so find the memory that the allocator has cached for each.
        self.streams: list[Stream] = []
        # The share by which rounding may move the function's result, as far as is known.
        self.rounding = 0.0
        self.has_sampled = False
        # It holds no data, and shows the shape, type and layout of the output's rows.
        self.output = torch.empty(0)

    def runner(self, function: Function, cut: Cut) -> Runner:
        needed = cut.copying_streams
        self.streams += [self.gpu.stream() for _ in range(needed - len(self.streams))]
        return Runner(function, cut, self.pinned, self.streams[:needed])

    def sample(self, source: Tensor) -> Sample:
        """Times a chunk with the rows of `source`."""
        with self.gpu.borrowed():
            if not self.has_sampled:
                self.rounding = inspected(self.function, on_gpu(source, self.gpu))
            sample = self.time(on_gpu(source, self.gpu))
        self.has_sampled = True
        return sample

    def time(self, chunk: Tensor) -> Sample:
        def first_call() -> None:
            result = result_for(self.function, chunk)
            self.output = torch.empty_like(result, device="meta", memory_format=layout_of(result))

        # The first call may load code, make a plan and allocate, and the second record a graph.
        start = time.perf_counter()
        peak_bytes = self.gpu.peak_bytes(first_call) + chunk.nbytes
        self.gpu.time(lambda: result_for(self.function, chunk))
        setup = time.perf_counter() - start
        once, host = self.gpu.time(lambda: result_for(self.function, chunk))
        if once > LONG_SECONDS and once > 2 * host:
            return Sample(once, host, setup, peak_bytes, row_bytes(self.output))

        calls = max(1, min(MOST_CALLS, int(BATCH_SECONDS / max(once, host))))

        def batch() -> None:
            for _ in range(calls):
                result_for(self.function, chunk)

        rounds = [self.gpu.time(batch, hold=calls * host) for _ in range(ROUNDS)]
        once, host = (statistics.median(times) / calls for times in zip(*rounds))
        return Sample(once, host, setup, peak_bytes, row_bytes(self.output))

    def overhead_seconds(self) -> float:
        """The host's time for each chunk, beyond the function's own."""
        marks: list[float] = []

        def mark(chunk: Tensor) -> Tensor:
            marks.append(time.perf_counter())
            return chunk

        x, y = (self.pinned.bytes(SMALL_COPY_BYTES).expand(OVERHEAD_CHUNKS, -1) for _ in range(2))
        self.runner(mark, Cut(1, 2, "stages")).run(x, y, Staging())
        return statistics.median(end - start for start, end in zip(marks, marks[1:]))


def on_gpu(source: Tensor, gpu: Gpu) -> Tensor:
    return source.to(gpu.device, memory_format=layout_of(source), copy=True)
