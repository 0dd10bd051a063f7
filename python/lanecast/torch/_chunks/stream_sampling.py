"""Times a source, and a function on its first items."""

import itertools
import statistics
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

from torch import Tensor

from lanecast._errors import InputError
from lanecast.torch._chunks.inspecting import inspected
from lanecast.torch._chunks.memory import ordinary
from lanecast.torch._chunks.reading import feed_of
from lanecast.torch._chunks.result import called, for_each
from lanecast.torch._chunks.runner import is_direct
from lanecast.torch._chunks.sampling import SMALL_COPY_BYTES, Timing, on_gpu, timed
from lanecast.torch._chunks.streaming import Streamer
from lanecast.torch._chunks.task import Task
from lanecast.torch._machine import in_words

MOST_READ_ITEMS = 64
MOST_KEPT_BYTES = 256 << 20
MOST_TIMED_ITEMS = 5
# About the time between two frames of a video.
IDLE_SECONDS = 0.02


class Reading(NamedTuple):
    """What one item takes before the function is called."""

    input_bytes: float
    source_seconds: float
    staging_seconds: float
    # If the GPU reads it in place, the source waits for that too.
    copy_seconds: float


def first_items(
    streamer: Streamer, tasks: Iterator[Task], seconds: float, keeps_all: bool
) -> tuple[list[Task], Reading]:
    """Copies of all of them or of a few, and their mean reading."""
    kept: list[Task] = []
    readings: list[Reading] = []
    end = float("inf")
    while len(readings) < MOST_READ_ITEMS and time.perf_counter() <= end:
        start = time.perf_counter()
        if (task := next(tasks, None)) is None:
            break
        given = time.perf_counter()
        if not readings:
            # The first item may have waited for workers to start, and fills PyTorch's caches.
            end = given + seconds
            sending_seconds(streamer, task)
        size = input_bytes(task)
        readings.append(Reading(size, given - start, *sending_seconds(streamer, task)))
        # Time spent on copies would let a loader's workers get ahead.
        if keeps_all or len(readings).bit_count() == 1:
            kept.append(task.on([copy_of(tensor, streamer) for tensor in task.inputs.values()]))
        if len(kept) > 1 and sum(map(input_bytes, kept)) >= MOST_KEPT_BYTES:
            break
    if not kept:
        raise InputError("source: it has no items, so there is nothing to sample")
    # The earlier ones may have been fetched ahead.
    return kept, Reading(*map(statistics.fmean, zip(*readings[(len(readings) + 1) // 3 :])))


def copy_of(tensor: Tensor, streamer: Streamer) -> Tensor:
    """In the same kind of memory, so that it takes as long to send."""
    empty = streamer.pinned.empty if is_direct(tensor, streamer.gpu) else ordinary
    return streamer.stage(empty(tensor.shape, tensor), tensor)


def sending_seconds(streamer: Streamer, task: Task) -> tuple[float, float]:
    start = time.perf_counter()
    arrival = streamer.send(task)
    staged = time.perf_counter()
    arrival.filled.synchronize()
    return (
        staged - start if arrival.staged else 0,
        time.perf_counter() - staged if arrival.in_place else 0,
    )


def described(
    streamer: Streamer, kept: list[Task], reading: Reading, count: int, blocks: bool
) -> dict[str, Any]:
    """The pipeline file of `count` such items, from a source that `blocks` or not."""
    gpu = streamer.gpu
    with gpu.borrowed():
        inspected(kept[0], on_gpu(list(kept[0].inputs.values()), gpu))
    spread = kept[:: -(-len(kept) // MOST_TIMED_ITEMS)]
    timings, output_bytes = zip(*(function_sample(streamer, task) for task in spread))
    kernels, host, waits = (statistics.fmean(each) for each in zip(*timings))
    item, output = max(1, round(reading.input_bytes)), round(statistics.fmean(output_bytes))
    taking = reading.source_seconds + reading.staging_seconds + reading.copy_seconds
    # The issuing thread stages, while a source on a thread of its own waits for that.
    reader, issuer = (taking, reading.staging_seconds) if blocks else (0, taking)
    sample = {
        "input": item,
        "kernel_time": in_words(max(kernels, 1e-9)),
        "read_time": in_words(reader),
    }
    if waits:
        sample |= {"waits": "stream", "after_waits": in_words(max(kernels - host, 0))}
    return {
        "input": item * count,
        "output": output * count,
        "align": item,
        "inputs": [{"bytes": item, "memory": "stream"}],
        "outputs": [{"bytes": output, "memory": "pinned"}],
        "samples": [sample],
        "host_time": in_words(issuer),
        "issue_time": in_words(overhead_seconds(streamer, blocks) + (0 if waits else host)),
        "serial_kernels": True,
    }


def function_sample(streamer: Streamer, task: Task) -> tuple[Timing, int]:
    """The function's times on one item, and the bytes that come back."""
    gpu = streamer.gpu
    with gpu.borrowed():
        chunk = on_gpu(list(task.inputs.values()), gpu)
        # The first call may load code, and the second record a graph.
        called(task, chunk)
        tree = called(task, chunk)
        stays = for_each(tree, streamer.on_gpu, False, "on_gpu")
        size = sum(
            tensor.nbytes for tensor, is_kept in zip(tree.tensors.values(), stays) if not is_kept
        )
        return timed(gpu, lambda: called(task, chunk)), size


def overhead_seconds(streamer: Streamer, blocks: bool) -> float:
    """The time for each item that neither the source nor the function takes."""

    def unchanged(item: Tensor) -> Tensor:
        return item

    item = streamer.pinned.bytes(SMALL_COPY_BYTES)
    tasks = (Task(unchanged, [each], {}) for each in itertools.repeat(item, MOST_READ_ITEMS))
    bare = Streamer(streamer.pinned, streamer.device, False, streamer.stage)
    marks = [time.perf_counter() for _ in bare.results(feed_of(tasks, blocks, bare.gpu), depth=2)]
    later = marks[len(marks) // 4 :]
    return (later[-1] - later[0]) / (len(later) - 1)


def latency_seconds(streamer: Streamer, kept: list[Task], blocks: bool) -> float:
    """Measured, since threads and caches that have been idle take several times as long."""

    def alone(task: Task) -> float:
        given: list[float] = []

        def after_a_pause() -> Iterator[Task]:
            time.sleep(IDLE_SECONDS)
            given.append(time.perf_counter())
            yield task

        feed = feed_of(after_a_pause(), blocks, streamer.gpu)
        [taken] = [time.perf_counter() for _ in streamer.results(feed, depth=1)]
        return taken - given[0]

    return statistics.median(map(alone, itertools.islice(itertools.cycle(kept), MOST_TIMED_ITEMS)))


def input_bytes(task: Task) -> int:
    return sum(tensor.nbytes for tensor in task.inputs.values())
