"""Keeps the two side streams on which a GPU's copies run beside its kernels.

Data crosses the link to or from a buffer of the side stream's own, and the caller's stream makes a
quick copy of that on the GPU. So no tensor of the caller's is ever used on another stream, and the
caller may change or free it at once.
"""

import functools
import threading

import torch
from torch import Tensor

from lanecast.torch._extents import extent, overlap
from lanecast.torch._gpu import Event, Gpu, Stream


class Lanes:
    def __init__(self, gpu: Gpu) -> None:
        self.gpu = gpu
        self.fetching, self.sending = gpu.stream(), gpu.stream()
        # The host memory that is being written, and the event after which it has been.
        self.arriving: list[tuple[range, Event]] = []
        # Autograd's hooks call from a thread of their own.
        self.lock = threading.Lock()

    def fetch(self, sources: list[Tensor], non_blocking: bool) -> list[Tensor]:
        gpu, main = self.gpu, self.gpu.current_stream()
        with self.lock:
            for place, written in self.arriving:
                if any(overlap(place, extent(source)) for source in sources):
                    written.wait(self.fetching)
            # The host stays one batch ahead, so that a loader's pinned batches do not pile up.
            self.wait_for(self.fetching)
            with gpu.using(self.fetching):
                buffers = [torch.empty_like(source, device=gpu.device) for source in sources]
                for buffer, source in zip(buffers, sources):
                    buffer.copy_(source, non_blocking=True)
            if not non_blocking:
                self.wait_for(self.fetching)
            main.wait_stream(self.fetching)
            copies = [buffer.clone() for buffer in buffers]
            self.fetching.wait_stream(main)
        return copies

    def send(self, result: Tensor, out: Tensor) -> None:
        gpu, main = self.gpu, self.gpu.current_stream()
        with self.lock:
            with gpu.using(self.sending):
                buffer = torch.empty_like(result)
            main.wait_stream(self.sending)
            buffer.copy_(result)
            self.sending.wait_stream(main)
            with gpu.using(self.sending):
                out.copy_(buffer, non_blocking=True)
            written = gpu.event()
            written.record(self.sending)
            self.arriving = [*self.still_arriving(), (extent(out), written)]

    def wait_for(self, stream: Stream) -> None:
        stream.synchronize()

    def still_arriving(self) -> list[tuple[range, Event]]:
        return [(place, written) for place, written in self.arriving if not written.query()]


class CapturedLanes(Lanes):
    """Those of a graph, in which the host cannot wait. It waits for the whole graph instead."""

    is_forked = False

    def fork(self) -> None:
        """Makes them branches of the graph that the current stream has begun to capture."""
        self.arriving, self.is_forked = [], True
        for stream in (self.fetching, self.sending):
            stream.wait_stream(self.gpu.current_stream())

    def join(self) -> None:
        self.is_forked = False
        for stream in (self.fetching, self.sending):
            self.gpu.current_stream().wait_stream(stream)

    def wait_for(self, stream: Stream) -> None:
        pass

    def still_arriving(self) -> list[tuple[range, Event]]:
        return self.arriving


@functools.cache
def usual_lanes(gpu: Gpu) -> Lanes:
    return Lanes(gpu)


@functools.cache
def captured_lanes(gpu: Gpu) -> CapturedLanes:
    return CapturedLanes(gpu)


def lanes_of(gpu: Gpu) -> Lanes | None:
    """There are none in a capture of the user's own, which would not join them again."""
    if not gpu.is_capturing():
        return usual_lanes(gpu)
    lanes = captured_lanes(gpu)
    return lanes if lanes.is_forked else None
