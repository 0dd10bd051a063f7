"""Runs a function on each item of a source, such as a `DataLoader`, with its copies overlapped."""

import itertools
import operator
import statistics
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any, overload

from torch import Tensor

from lanecast import results
from lanecast._call import reply
from lanecast._errors import InputError
from lanecast._values import Document
from lanecast.torch._chunks import machine
from lanecast.torch._chunks.inspecting import inspected
from lanecast.torch._chunks.reading import send, tasks_of
from lanecast.torch._chunks.result import called, for_each
from lanecast.torch._chunks.sampling import SMALL_COPY_BYTES, Timing, on_gpu, timed
from lanecast.torch._chunks.streaming import Streamer, given_to
from lanecast.torch._chunks.task import Function, Task
from lanecast.torch._chunks.wording import milliseconds

MOST_SAMPLED_ITEMS = 64
MOST_KEPT_BYTES = 256 << 20
MOST_TIMED_ITEMS = 5
# A longer source, or one of unknown length, is tuned as this many items. Its rate decides the plan.
ENDLESS_ITEMS = 1000
DEPTHS = [2, 3, 4]


class StreamPipeline:
    """What `pipeline` returns for a source. Call it from one thread at a time."""

    #: The plan, and what `tune` says of it.
    tuning: results.Tuning
    plan: results.Candidate
    #: The predicted rate, if your own loop keeps up with it.
    items_per_second: float
    #: From when the source gives an item until its result is ready, if items come no faster.
    latency_us: float
    #: What it took to make this.
    sampling_us: float

    def __init__(
        self,
        function: Function,
        source: Iterable[Any],
        streamer: Streamer,
        profile: Document | None,
        seconds: float,
    ) -> None:
        self._function, self._streamer = function, streamer
        items = iter(source)
        kept, read_seconds = self._read(items, seconds / 2)
        # An iterator cannot start again, so what was taken from it is run first when it comes back.
        self._taken = (source, deque(kept)) if items is source else None
        count = min(operator.length_hint(source) or ENDLESS_ITEMS, ENDLESS_ITEMS)
        self.tuning = self._tune(kept, read_seconds, count, profile)
        self.plan, flow = self.tuning.best, self.tuning.flow
        assert flow is not None
        self.items_per_second, self.latency_us = flow.items_per_second, flow.latency_us

    @overload
    def __call__(self, source: Iterable[Any]) -> Iterator[Any]: ...
    @overload
    def __call__(self, source: Iterable[Any], *, sink: Callable[[Any], object]) -> None: ...

    def __call__(
        self, source: Iterable[Any], *, sink: Callable[[Any], object] | None = None
    ) -> Iterator[Any] | None:
        """Yields the function's result for each item, in order, or else calls `sink` on each."""
        tasks = tasks_of(self._function, iter(source))
        if self._taken is not None and self._taken[0] is source:
            tasks = itertools.chain(emptied(self._taken[1]), tasks)
        return given_to(sink, self._streamer.results(tasks, self.plan.buffers))

    def close(self) -> None:
        """Gives back the device memory and pinned memory that it has left in PyTorch's caches."""
        self._streamer.pinned.release()
        self._streamer.device.release()

    def __repr__(self) -> str:
        lines = [
            f"Keep {self.plan.buffers} items under way.",
            f"Predicted: {self.items_per_second:.4g} items a second, each in "
            f"{milliseconds(self.latency_us)}, with the profile {self.tuning.profile.name}.",
        ]
        if self.tuning.plain_is_as_good:
            lines.append("A plain loop is as good: overlapping gains under 5%.")
        return "\n  ".join(lines)

    def _read(self, items: Iterator[Any], seconds: float) -> tuple[list[Task], float]:
        """Copies of the first items, and the reading thread's seconds for each."""
        kept: list[Task] = []
        times: list[float] = []
        tasks, size, streamer = tasks_of(self._function, items), 0, self._streamer
        while len(times) < MOST_SAMPLED_ITEMS and sum(times[1:]) <= seconds:
            start = time.perf_counter()
            if (task := next(tasks, None)) is None:
                break
            read = time.perf_counter() - start
            # The first call fills PyTorch's caches of memory.
            for _ in range(1 if kept else 2):
                start = time.perf_counter()
                arrival = send(task, streamer.pinned, streamer.filling)
                sent = time.perf_counter() - start
                arrival.filled.synchronize()
                del arrival
            times.append(read + sent)
            # The source may refill the same tensors for its next item.
            kept.append(task.on([tensor.clone() for tensor in task.inputs.values()]))
            size += input_bytes(task)
            if size >= MOST_KEPT_BYTES and len(kept) > 1:
                break
        if not kept:
            raise InputError("source: it has no items, so there is nothing to sample")
        # The first item may wait for workers to start.
        return kept, statistics.fmean(times[1:] or times)

    def _tune(
        self, kept: list[Task], read_seconds: float, count: int, profile: Document | None
    ) -> results.Tuning:
        gpu = self._streamer.gpu
        with gpu.borrowed():
            inspected(kept[0], on_gpu(list(kept[0].inputs.values()), gpu))
        timed_items = kept[:: -(-len(kept) // MOST_TIMED_ITEMS)]
        timings, output_bytes = zip(*map(self._sample, timed_items))
        kernels, host, waits = (statistics.fmean(each) for each in zip(*timings))
        item, output = (
            max(1, round(statistics.fmean(map(input_bytes, kept)))),
            round(statistics.fmean(output_bytes)),
        )
        sample = {
            "input": item,
            "kernel_time": machine.in_words(max(kernels, 1e-9)),
            "read_time": machine.in_words(read_seconds),
        }
        if waits:
            sample |= {"waits": "stream", "after_waits": machine.in_words(max(kernels - host, 0))}
        pipeline = {
            "input": item * count,
            "output": output * count,
            "align": item,
            "inputs": [{"bytes": item, "memory": "stream"}],
            "outputs": [{"bytes": output, "memory": "pinned"}],
            "samples": [sample],
            "issue_time": machine.in_words(self._overhead_seconds() + (0 if waits else host)),
            "serial_kernels": True,
        }
        profile, link = machine.profile_for(self._streamer.pinned, gpu.free_bytes(), profile)
        search = {"chunk_size": item, "streams": DEPTHS, "order": "stages"}
        return results.Tuning(
            *reply(
                "tune", pipeline=pipeline, profile=profile, set=link | machine.staging(), **search
            )
        )

    def _sample(self, task: Task) -> tuple[Timing, int]:
        """The function's times on one item, and the bytes that come back."""
        gpu = self._streamer.gpu
        with gpu.borrowed():
            chunk = on_gpu(list(task.inputs.values()), gpu)
            # The first call may load code, and the second record a graph.
            called(task, chunk)
            tree = called(task, chunk)
            stays = for_each(tree, self._streamer.on_gpu, False, "on_gpu")
            size = sum(
                tensor.nbytes
                for tensor, is_kept in zip(tree.tensors.values(), stays)
                if not is_kept
            )
            return timed(gpu, lambda: called(task, chunk)), size

    def _overhead_seconds(self) -> float:
        """The time for each item that neither the source nor the function takes."""

        def unchanged(item: Tensor) -> Tensor:
            return item

        own = self._streamer
        task = Task(unchanged, [own.pinned.bytes(SMALL_COPY_BYTES)], {})
        tasks = itertools.repeat(task, MOST_SAMPLED_ITEMS)
        marks = [
            time.perf_counter()
            for _ in Streamer(own.pinned, own.device, False).results(tasks, DEPTHS[0])
        ]
        later = marks[len(marks) // 4 :]
        return (later[-1] - later[0]) / (len(later) - 1)


def emptied(tasks: deque[Task]) -> Iterator[Task]:
    while tasks:
        yield tasks.popleft()


def input_bytes(task: Task) -> int:
    return sum(tensor.nbytes for tensor in task.inputs.values())
