"""Runs a function over the rows of a host tensor, chunk by chunk, as a plan says.

The caching allocator hands a freed block straight to the next user of its stream. So every tensor
here is held until all streams that touch it are done, or its own stream has waited for them.
"""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from lanecast._errors import InputError
from lanecast.results import Plan
from lanecast.torch._gpu import Event, Gpu, Stream
from lanecast.torch._outputs import Outputs
from lanecast.torch._rows import is_dense, kind

Function = Callable[[Tensor], Tensor]
# A ring of stages has a stream for each.
STAGES = 3


@dataclass(frozen=True)
class Cut:
    """A plan in rows."""

    rows: int
    buffers: int
    order: str

    @staticmethod
    def of(plan: Plan, row_bytes: int) -> "Cut":
        return Cut(plan.chunk_bytes // row_bytes, min(plan.buffers, plan.chunks), plan.order)


class Staging(NamedTuple):
    """Which of the host's tensors go through pinned buffers, as they are not pinned themselves."""

    input: bool = False
    output: bool = False


@dataclass
class Slot:
    """What a chunk needs while it is under way. Chunk i has slot i mod the number of slots."""

    filling: Stream
    computing: Stream
    draining: Stream
    filled: Event
    computed: Event
    drained: Event
    # These last for one run.
    buffer: Tensor | None = None
    result: Tensor | None = None
    staged_input: Tensor | None = None
    staged_output: Tensor | None = None
    # The rows of the output that `staged_output` is about to hold.
    awaited: Tensor | None = None

    def release(self) -> None:
        self.buffer = self.result = self.staged_input = self.staged_output = self.awaited = None


class Runner:
    """Its streams stay, and with them the memory that the allocator has cached for each."""

    def __init__(self, function: Function, cut: Cut, gpu: Gpu, streams: list[Stream]) -> None:
        self.function, self.cut, self.gpu, self.streams = function, cut, gpu, streams
        self.is_ring = cut.order == "stages"
        self.slots = [self.slot(index) for index in range(cut.buffers)]

    def slot(self, index: int) -> Slot:
        streams = self.streams if self.is_ring else [self.streams[index]] * STAGES
        computing, filling, draining = streams
        filled, computed, drained = (self.gpu.event() for _ in range(STAGES))
        return Slot(filling, computing, draining, filled, computed, drained)

    def run(self, x: Tensor, output: Tensor | Outputs, staging: Staging) -> Tensor:
        """Gives the filled output. A new one is taken only once the GPU has work.

        After an error too, it returns only when the GPU has let go of the host's data.
        """
        with self.gpu.borrowed(), torch.no_grad():
            try:
                return self.issue(x, output, staging)
            finally:
                for stream in self.streams:
                    stream.synchronize()
                for slot in self.slots:
                    slot.release()

    def issue(self, x: Tensor, output: Tensor | Outputs, staging: Staging) -> Tensor:
        rows, y = self.cut.rows, output
        places = zip(itertools.cycle(self.slots), range(0, x.shape[0], rows))
        together = len(self.slots) if self.cut.order == "breadth" else 1
        while turn := list(itertools.islice(places, together)):
            chunks = [self.fill(slot, x[at : at + rows], staging.input) for slot, at in turn]
            results = [self.compute(slot, chunk) for (slot, _), chunk in zip(turn, chunks)]
            if isinstance(y, Outputs):
                y = y.take(x.shape[0])
            for slot, at in turn:
                self.drain(slot, results.pop(0), y[at : at + rows], staging.output)
        if isinstance(output, Outputs):
            output.prepare(x.shape[0])
        for slot in self.slots:
            self.collect(slot)
        return y.take(0) if isinstance(y, Outputs) else y

    def fill(self, slot: Slot, source: Tensor, is_staged: bool) -> Tensor:
        """Gives the chunk on the GPU."""
        self.gpu.use(slot.filling)
        if is_staged:
            source = self.stage(slot, source)
        if slot.buffer is None:
            slot.buffer = torch.empty_like(source, device=self.gpu.device)
        elif self.is_ring:
            slot.computed.wait(slot.filling)
        chunk = fitted(slot.buffer, source)
        chunk.copy_(source, non_blocking=True)
        if self.is_ring:
            slot.filled.record(slot.filling)
        return chunk

    def stage(self, slot: Slot, source: Tensor) -> Tensor:
        if slot.staged_input is None:
            slot.staged_input = self.gpu.pinned(source.shape, source)
        else:
            slot.filling.synchronize()
        return fitted(slot.staged_input, source).copy_(source)

    def compute(self, slot: Slot, chunk: Tensor) -> Tensor:
        if self.cut.order != "depth":
            self.gpu.use(slot.computing)
        if self.is_ring:
            slot.filled.wait(slot.computing)
            if slot.result is not None:
                slot.drained.wait(slot.computing)
                slot.result = None
        result = result_for(self.function, chunk)
        if self.is_ring:
            # The next chunk but a few goes into the buffer while this result is still being read.
            if result.untyped_storage().data_ptr() == chunk.untyped_storage().data_ptr():
                result = result.clone()
            slot.result = result
            slot.computed.record(slot.computing)
        return result

    def drain(self, slot: Slot, result: Tensor, target: Tensor, is_staged: bool) -> None:
        if result.shape != target.shape or result.dtype != target.dtype:
            raise InputError(f"function: it gave rows of {kind(target)}, and now of {kind(result)}")
        if self.cut.order != "depth":
            self.gpu.use(slot.draining)
        if self.is_ring:
            slot.computed.wait(slot.draining)
        if is_staged:
            self.collect(slot)
            if slot.staged_output is None:
                slot.staged_output = self.gpu.pinned(result.shape, result)
            slot.awaited, target = target, fitted(slot.staged_output, target)
        target.copy_(result, non_blocking=True)
        if self.is_ring or is_staged:
            slot.drained.record(slot.draining)

    def collect(self, slot: Slot) -> None:
        """Waits for a staged output, and takes it out of the pinned buffer."""
        if slot.awaited is not None and slot.staged_output is not None:
            slot.drained.synchronize()
            slot.awaited.copy_(fitted(slot.staged_output, slot.awaited))
            slot.awaited = None


def result_for(function: Function, chunk: Tensor) -> Tensor:
    """The function's result, in one block of memory."""
    result: object = function(chunk)
    if not isinstance(result, Tensor):
        raise InputError(
            f"function: it returned a {type(result).__name__}; wrap it to return one tensor"
        )
    if result.device != chunk.device:
        raise InputError(f"function: it returned a tensor on {result.device}, not {chunk.device}")
    if result.shape[:1] != chunk.shape[:1]:
        raise InputError(
            f"function: for {len(chunk)} rows it returned the shape {list(result.shape)}; "
            "only a function with a row of output for each row of input can be cut into chunks"
        )
    return result if is_dense(result) else result.contiguous()


def fitted(buffer: Tensor, rows: Tensor) -> Tensor:
    """The part of a buffer that `rows` take, as the last chunk may be shorter."""
    return buffer if buffer.shape[0] == rows.shape[0] else buffer[: rows.shape[0]]
