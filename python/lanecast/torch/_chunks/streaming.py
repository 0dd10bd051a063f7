"""Runs a function on one item after another, and gives each result as soon as it is on the host.

As for tensors, the function runs on the caller's stream, and its result is copied there before its
next call. Each item has buffers of its own, so items may differ in their shapes.
"""

import contextlib
from collections import deque
from collections.abc import Callable, Generator, Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor

from lanecast.torch._chunks.memory import DeviceMemory, PinnedMemory
from lanecast.torch._chunks.reading import Feed
from lanecast.torch._chunks.result import Flags, called, for_each
from lanecast.torch._chunks.runner import is_direct
from lanecast.torch._chunks.staging import Copy
from lanecast.torch._chunks.task import Chunk, Task
from lanecast.torch._gpu import Event
from lanecast.torch._rows import empty_on, layout_of

# While the source keeps us waiting, the GPU is asked this often for the oldest result.
POLL_SECONDS = 1e-4


class Arrival(NamedTuple):
    """An item on its way to the GPU. Hold it until its results have come back."""

    chunk: Chunk
    filled: Event
    # What the GPU reads: pinned copies of the item's tensors, and those that were pinned already.
    staged: Chunk
    in_place: Chunk


class Flight(NamedTuple):
    """An item whose result is on its way, with all that the GPU uses until it has `arrived`."""

    result: Any
    arrived: Event
    held: tuple[Arrival, list[Tensor]]


class Streamer:
    def __init__(
        self, pinned: PinnedMemory, device: DeviceMemory, on_gpu: Flags, stage: Copy
    ) -> None:
        self.stage = stage
        self.gpu, self.pinned, self.device, self.on_gpu = pinned.gpu, pinned, device, on_gpu
        self.filling, self.draining = self.gpu.stream(), self.gpu.stream()

    def results(self, feed: Feed, depth: int) -> Generator[Any, None, None]:
        """Up to `depth` items are under way.

        If the source fails, the results of the items before come first. However it ends, the GPU
        has then let go of the host's data.
        """
        flights: deque[Flight] = deque()
        try:
            while isinstance(task := feed.take(), Task):
                with self.device.capped():
                    arrival = self.send(task)
                    feed.release(arrival.filled if arrival.in_place else None)
                    flights.append(self.issue(task, arrival))
                while flights and (len(flights) >= depth or self.lands_first(flights[0], feed)):
                    yield land(flights)
            while flights:
                yield land(flights)
            if task is not None:
                raise task
        finally:
            for stream in (self.filling, self.gpu.current_stream(), self.draining):
                stream.synchronize()
            feed.close()

    def lands_first(self, flight: Flight, feed: Feed) -> bool:
        """Waits until it has arrived or the next item is ready."""
        while not self.gpu.has_reached(flight.arrived):
            if feed.is_ready_within(POLL_SECONDS):
                return False
        return True

    def send(self, task: Task) -> Arrival:
        gpu, sources, staged, in_place = self.gpu, list(task.inputs.values()), [], []
        for index, source in enumerate(sources):
            if is_direct(source, gpu):
                in_place.append(source)
            else:
                buffer = self.pinned.empty(source.shape, source)
                staged.append(self.stage(buffer, source))
                sources[index] = staged[-1]
        with gpu.using(self.filling):
            chunk = [
                empty_on(gpu.device, source).copy_(source, non_blocking=True) for source in sources
            ]
        filled = gpu.event()
        filled.record(self.filling)
        return Arrival(chunk, filled, staged, in_place)

    def issue(self, task: Task, arrival: Arrival) -> Flight:
        gpu, computing = self.gpu, self.gpu.current_stream()
        with gpu.using(computing), torch.no_grad():
            arrival.filled.wait(computing)
            tree = called(task, arrival.chunk)
            own = [
                tensor.clone(memory_format=layout_of(tensor)) for tensor in tree.tensors.values()
            ]
            # Under the caller's autocast, its own training would find casts without gradients.
            torch.clear_autocast_cache()
        self.draining.wait_stream(computing)
        with gpu.using(self.draining):
            given = [
                tensor
                if stays
                else self.pinned.empty(tensor.shape, tensor).copy_(tensor, non_blocking=True)
                for tensor, stays in zip(own, for_each(tree, self.on_gpu, False, "on_gpu"))
            ]
        arrived = gpu.event()
        arrived.record(self.draining)
        return Flight(tree.holding(given), arrived, (arrival, own))


def land(flights: deque[Flight]) -> Any:
    flights[0].arrived.synchronize()
    return flights.popleft().result


def given_to(
    sink: Callable[[Any], object] | None, results: Generator[Any, None, None]
) -> Iterator[Any] | None:
    if sink is None:
        return results
    with contextlib.closing(results):
        for result in results:
            sink(result)
    return None
