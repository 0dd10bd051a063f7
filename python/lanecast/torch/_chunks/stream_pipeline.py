"""Runs a function on each item of a source, such as a `DataLoader`, with its copies overlapped."""

import itertools
import operator
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any, overload

from lanecast import results
from lanecast._call import reply
from lanecast._values import Document
from lanecast.torch._chunks import machine
from lanecast.torch._chunks.reading import feed_of, may_block, tasks_of
from lanecast.torch._chunks.stream_sampling import described, first_items, latency_seconds
from lanecast.torch._chunks.streaming import Streamer, given_to
from lanecast.torch._chunks.task import Function, Task
from lanecast.torch._chunks.wording import milliseconds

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
    #: The measured time of one item alone, from when the source gives it until you have its result.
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
        kept, reading = first_items(
            streamer, tasks_of(function, items), seconds / 2, items is source
        )
        # An iterator cannot start again, so what was taken from it is run first when it comes back.
        self._taken = (source, deque(kept)) if items is source else None
        count = min(operator.length_hint(source) or ENDLESS_ITEMS, ENDLESS_ITEMS)
        blocks = may_block(source)
        self.tuning = self._tune(described(streamer, kept, reading, count, blocks), profile)
        self.plan, flow = self.tuning.best, self.tuning.flow
        assert flow is not None
        self.items_per_second = flow.items_per_second
        self.latency_us = 1e6 * latency_seconds(streamer, kept, blocks)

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
        feed = feed_of(tasks, may_block(source), self._streamer.gpu)
        return given_to(sink, self._streamer.results(feed, self.plan.buffers))

    def close(self) -> None:
        """Gives back the device memory and pinned memory that it has left in PyTorch's caches."""
        self._streamer.pinned.release()
        self._streamer.device.release()

    def __repr__(self) -> str:
        lines = [
            f"Keep {self.plan.buffers} items under way.",
            f"Predicted: {self.items_per_second:.4g} items a second, with the profile "
            f"{self.tuning.profile.name}.",
            f"Measured: one item alone takes {milliseconds(self.latency_us)}.",
        ]
        if self.tuning.plain_is_as_good:
            lines.append("A plain loop is as good: overlapping gains under 5%.")
        return "\n  ".join(lines)

    def _tune(self, pipeline: dict[str, Any], profile: Document | None) -> results.Tuning:
        pinned = self._streamer.pinned
        profile, link = machine.profile_for(pinned, pinned.gpu.free_bytes(), profile)
        search = {"chunk_size": pipeline["align"], "streams": DEPTHS, "order": "stages"}
        return results.Tuning(
            *reply(
                "tune",
                pipeline=pipeline,
                profile=profile,
                set=link | machine.staging(pinned),
                **search,
            )
        )


def emptied(tasks: deque[Task]) -> Iterator[Task]:
    while tasks:
        yield tasks.popleft()
