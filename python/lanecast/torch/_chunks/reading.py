"""Takes the items of a source, one at a time."""

import queue
import threading
from collections.abc import Iterable, Iterator

from torch.utils.data import DataLoader, IterableDataset

from lanecast._errors import Error, InputError
from lanecast.torch._chunks.task import Function, Task
from lanecast.torch._gpu import Event, Gpu, Stream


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


def may_block(source: Iterable[object]) -> bool:
    """Whether it may wait for the world outside. A loader that indexes its data only works."""
    return not isinstance(source, DataLoader) or isinstance(source.dataset, IterableDataset)


class Feed:
    """Gives tasks that are at hand, and whose tensors nobody refills."""

    def __init__(self, tasks: Iterator[Task]) -> None:
        self.tasks = tasks

    def is_ready_within(self, seconds: float) -> bool:
        return True

    def take(self) -> Task | BaseException | None:
        """None marks the end."""
        return next(self.tasks, None)

    def release(self, copied: Event | None) -> None:
        """The last task's tensors are free, at once or when they are `copied`."""

    def close(self) -> None:
        pass


class Caller(Feed):
    """Calls the source between two items, so that no other thread wants Python's lock."""

    copied: Event | None = None

    def take(self) -> Task | BaseException | None:
        if self.copied is not None:
            self.copied.synchronize()
        try:
            return super().take()
        except Exception as failure:
            return failure

    def release(self, copied: Event | None) -> None:
        self.copied = copied


class Reader(Feed):
    """Calls the source on a thread of its own, so that one which blocks holds up no results.

    A source may refill the same tensors, so it is called only once the last item is released.
    """

    def __init__(self, tasks: Iterator[Task], gpu: Gpu) -> None:
        super().__init__(tasks)
        self.next: Task | BaseException | None = None
        self.is_ready, self.is_closed = threading.Event(), False
        self.releases: queue.SimpleQueue[Event | None] = queue.SimpleQueue()
        self.thread = threading.Thread(
            target=self.read, args=(gpu, gpu.current_stream()), daemon=True
        )

    def is_ready_within(self, seconds: float) -> bool:
        return self.is_ready.wait(seconds)

    def take(self) -> Task | BaseException | None:
        if self.thread.ident is None:
            self.thread.start()
        self.is_ready.wait()
        self.is_ready.clear()
        return self.next

    def release(self, copied: Event | None) -> None:
        self.releases.put(copied)

    def close(self) -> None:
        """Waits for a call of the source that is under way."""
        self.is_closed = True
        self.release(None)
        if self.thread.is_alive():
            self.thread.join()

    def read(self, gpu: Gpu, stream: Stream) -> None:
        try:
            # A new thread starts on the first GPU.
            gpu.use(stream)
            for task in self.tasks:
                self.next = task
                self.is_ready.set()
                copied = self.releases.get()
                if self.is_closed:
                    break
                if copied is not None:
                    copied.synchronize()
            self.next = None
        except BaseException as failure:
            self.next = failure
        self.is_ready.set()


def feed_of(tasks: Iterator[Task], blocks: bool, gpu: Gpu) -> Feed:
    return Reader(tasks, gpu) if blocks else Caller(tasks)
