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
from lanecast.torch._chunks.reading import Arrival, Reader
from lanecast.torch._chunks.result import Flags, called, for_each
from lanecast.torch._chunks.task import Task
from lanecast.torch._gpu import Event
from lanecast.torch._rows import layout_of


class Flight(NamedTuple):
    """An item whose result is on its way, with all that the GPU uses until it has `arrived`."""

    result: Any
    arrived: Event
    held: tuple[Arrival, list[Tensor]]


class Streamer:
    def __init__(self, pinned: PinnedMemory, device: DeviceMemory, on_gpu: Flags) -> None:
        self.gpu, self.pinned, self.device, self.on_gpu = pinned.gpu, pinned, device, on_gpu
        self.filling, self.draining = self.gpu.stream(), self.gpu.stream()

    def results(self, tasks: Iterator[Task], depth: int) -> Generator[Any, None, None]:
        """Up to `depth` items are computed on or coming back, and as many more are read ahead.

        If the source fails, the results of the items before come first. However it ends, the GPU
        has then let go of the host's data.
        """
        flights: deque[Flight] = deque()
        reader = Reader(tasks, self.pinned, self.filling, depth)
        try:
            while True:
                while flights and (len(flights) >= depth or not reader.is_ready()):
                    yield land(flights)
                arrival = reader.take()
                if not isinstance(arrival, Arrival):
                    break
                flights.append(self.issue(arrival))
            while flights:
                yield land(flights)
            if arrival is not None:
                raise arrival
        finally:
            reader.close()
            for stream in (self.filling, self.gpu.current_stream(), self.draining):
                stream.synchronize()

    def issue(self, arrival: Arrival) -> Flight:
        gpu, computing = self.gpu, self.gpu.current_stream()
        with self.device.capped(), gpu.using(computing), torch.no_grad():
            arrival.filled.wait(computing)
            tree = called(arrival.task, arrival.chunk)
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
