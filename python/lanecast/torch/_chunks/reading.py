"""Takes items from a source and copies them to the GPU, on a thread of its own.

So a source that blocks, as a camera does, holds up neither the kernels nor their results.
"""

import queue
import threading
from collections.abc import Iterator
from typing import NamedTuple

import torch

from lanecast._errors import Error, InputError
from lanecast.torch._chunks.memory import PinnedMemory
from lanecast.torch._chunks.runner import is_direct
from lanecast.torch._chunks.task import Chunk, Function, Task
from lanecast.torch._gpu import Event, Stream
from lanecast.torch._rows import layout_of


class Arrival(NamedTuple):
    """An item on its way to the GPU. Hold it until its results have come back."""

    task: Task
    chunk: Chunk
    filled: Event
    staged: Chunk


def tasks_of(function: Function, items: Iterator[object]) -> Iterator[Task]:
    count = 0
    try:
        for item in items:
            yield Task(function, [item], {})
            count += 1
    except Error as mistake:
        raise InputError(f"source: in its item {count + 1}: {mistake}") from mistake
    except Exception as failure:
        raise InputError(f"source: it failed after {count} items: {failure!r}") from failure


def send(task: Task, pinned: PinnedMemory, stream: Stream) -> Arrival:
    """Returns once the source may refill the item's tensors."""
    gpu, sources, staged = pinned.gpu, list(task.inputs.values()), []
    for index, source in enumerate(sources):
        if not is_direct(source, gpu):
            staged.append(pinned.empty(source.shape, source).copy_(source))
            sources[index] = staged[-1]
    with gpu.using(stream):
        chunk = [
            torch.empty_like(source, device=gpu.device, memory_format=layout_of(source)).copy_(
                source, non_blocking=True
            )
            for source in sources
        ]
    filled = gpu.event()
    filled.record(stream)
    if len(staged) < len(sources):
        filled.synchronize()
    return Arrival(task, chunk, filled, staged)


class Reader:
    """It stays up to `depth` items ahead of `take`."""

    def __init__(
        self, tasks: Iterator[Task], pinned: PinnedMemory, stream: Stream, depth: int
    ) -> None:
        # None marks the end.
        self.arrivals: queue.SimpleQueue[Arrival | BaseException | None] = queue.SimpleQueue()
        self.room, self.is_closed = threading.Semaphore(depth), False
        self.thread = threading.Thread(target=self.read, args=(tasks, pinned, stream), daemon=True)
        self.thread.start()

    def read(self, tasks: Iterator[Task], pinned: PinnedMemory, stream: Stream) -> None:
        try:
            # A new thread starts on the first GPU.
            pinned.gpu.use(stream)
            while self.room.acquire() and not self.is_closed:
                task = next(tasks, None)
                if task is None:
                    break
                self.arrivals.put(send(task, pinned, stream))
            self.arrivals.put(None)
        except BaseException as failure:
            self.arrivals.put(failure)

    def is_ready(self) -> bool:
        return not self.arrivals.empty()

    def take(self) -> Arrival | BaseException | None:
        arrival = self.arrivals.get()
        self.room.release()
        return arrival

    def close(self) -> None:
        """Waits for a call of the source that is under way."""
        self.is_closed = True
        self.room.release()
        self.thread.join()
