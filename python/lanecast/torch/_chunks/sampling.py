"""Times a function on chunks of its input."""

import statistics
import time
from collections.abc import Callable
from typing import NamedTuple

from torch import Tensor

from lanecast.torch._chunks.destinations import OnHost
from lanecast.torch._chunks.inspecting import inspected
from lanecast.torch._chunks.memory import PinnedMemory
from lanecast.torch._chunks.result import Flags, Joinings, Result, called
from lanecast.torch._chunks.runner import Cut, Runner
from lanecast.torch._chunks.task import Chunk, Task
from lanecast.torch._chunks.trees import Tree
from lanecast.torch._gpu import Gpu, Stream
from lanecast.torch._rows import layout_of

# Enough calls are timed together to hide the events' own cost, and too few to fill a queue.
BATCH_SECONDS = 1e-3
MOST_CALLS = 16
ROUNDS = 3
# A chunk that takes this long is timed once.
LONG_SECONDS = 0.005
# Smaller copies cost the host more than a chunk's would, as they travel with the commands.
SMALL_COPY_BYTES = 128 << 10
OVERHEAD_CHUNKS = 16


class Timing(NamedTuple):
    kernel_seconds: float
    host_seconds: float
    # Whether the function waits for the GPU. Its kernels' time then includes the host's.
    waits: bool


class Sample(NamedTuple):
    timing: Timing
    # What it took to warm up at this size.
    setup_seconds: float
    # On the GPU, with its input.
    peak_bytes: int
    # What goes to the host.
    output_bytes: int


class Sampler:
    #: What the first sample shows: the result's form, the rows that gave it, and the share by which
    #: rounding may move it.
    result: Result
    first_rows = 0
    rounding = 0.0

    def __init__(
        self, pinned: PinnedMemory, joinings: Joinings = "rows", on_gpu: Flags = False
    ) -> None:
        self.gpu, self.pinned, self.choices = pinned.gpu, pinned, (joinings, on_gpu)
        # All plans use them, and so find the memory that the allocator has cached for each.
        self.streams: list[Stream] = []
        self.last = Timing(0, 0, False)

    def runner(self, cut: Cut) -> Runner:
        needed = cut.copying_streams
        self.streams += [self.gpu.stream() for _ in range(needed - len(self.streams))]
        return Runner(cut, self.pinned, self.streams[:needed])

    def sample(self, task: Task, source: Chunk) -> Sample:
        """Times a chunk with the rows of `source`."""
        sizes: list[int] = []

        def first_call() -> None:
            if not self.first_rows:
                self.result = Result(called(task, on_gpu(source, self.gpu)), *self.choices)
                self.first_rows = len(source[0])
            sizes.append(self.output_bytes(task, chunk))

        with self.gpu.borrowed():
            if not self.first_rows:
                self.rounding = inspected(task, on_gpu(source, self.gpu))
            chunk = on_gpu(source, self.gpu)
            # The first call may load code, make a plan and allocate, and the second record a graph.
            start = time.perf_counter()
            peak_bytes = self.gpu.peak_bytes(first_call) + sum(tensor.nbytes for tensor in chunk)
            self.gpu.time(lambda: self.result.of(task, chunk))
            setup = time.perf_counter() - start
            self.last = timed(self.gpu, lambda: self.result.of(task, chunk))
        return Sample(self.last, setup, peak_bytes, sizes[0])

    def glance(self, task: Task, source: Chunk) -> tuple[float, int]:
        """The kernels' seconds and the output's bytes, for the size that was sampled last."""
        sizes: list[int] = []
        hold = 0 if self.last.waits else 2 * self.last.host_seconds
        with self.gpu.borrowed():
            chunk = on_gpu(source, self.gpu)
            seconds, _ = self.gpu.time(lambda: sizes.append(self.output_bytes(task, chunk)), hold)
        return seconds, sizes[0]

    def output_bytes(self, task: Task, chunk: Chunk) -> int:
        results = zip(self.result.parts, self.result.of(task, chunk))
        return sum(tensor.nbytes for part, tensor in results if part.crosses_by_chunk)

    def overhead_seconds(self, inputs: int) -> float:
        """The host's time for each chunk, beyond the function's own."""
        marks: list[float] = []
        outputs = len(self.result.parts)

        def mark(*chunk: Tensor) -> list[Tensor]:
            marks.append(time.perf_counter())
            return [chunk[0]] * outputs

        x, y = (self.pinned.bytes(SMALL_COPY_BYTES).expand(OVERHEAD_CHUNKS, -1) for _ in range(2))
        result = Result(Tree([x] * outputs), "rows", False)
        destinations = [OnHost(lambda rows: y, len(y)) for _ in range(outputs)]
        self.runner(Cut(1, 2, "stages")).run(
            Task(mark, [x] * inputs, {}), (), result, [*destinations]
        )
        return statistics.median(end - start for start, end in zip(marks, marks[1:]))


def timed(gpu: Gpu, call: Callable[[], object]) -> Timing:
    """For a call that has been warmed up."""
    once, host = gpu.time(call)
    if gpu.is_awaited_by(call, host):
        rounds = [(once, host), *(gpu.time(call) for _ in range(ROUNDS - 1))]
        once, host = (statistics.median(times) for times in zip(*rounds))
        return Timing(once, host, True)
    if once > LONG_SECONDS and once > 2 * host:
        return Timing(once, host, False)

    calls = max(1, min(MOST_CALLS, int(BATCH_SECONDS / max(once, host))))

    def batch() -> None:
        for _ in range(calls):
            call()

    rounds = [gpu.time(batch, hold=calls * host) for _ in range(ROUNDS)]
    once, host = (statistics.median(times) / calls for times in zip(*rounds))
    return Timing(once, host, False)


def on_gpu(source: Chunk, gpu: Gpu) -> Chunk:
    return [tensor.to(gpu.device, memory_format=layout_of(tensor), copy=True) for tensor in source]
