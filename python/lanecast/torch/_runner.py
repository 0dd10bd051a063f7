"""Runs a function over the rows of a host tensor, chunk by chunk, as a plan says.

The function runs on the caller's stream, for one chunk after another, and its result is copied on
that stream before its next call. So whatever it keeps between calls, such as fixed buffers, cached
casts or a graph, is as safe as in a plain loop. Only the copies run on other streams, and they
touch only buffers of the runner's own, which are held until all streams are done.
"""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from lanecast._errors import InputError
from lanecast.torch._gpu import Event, Stream
from lanecast.torch._memory import PinnedMemory
from lanecast.torch._outputs import Outputs
from lanecast.torch._rows import kind, layout_of

Function = Callable[[Tensor], Tensor]


@dataclass(frozen=True)
class Cut:
    """A plan in rows."""

    rows: int
    buffers: int
    order: str

    @property
    def copying_streams(self) -> int:
        return 2 if self.order == "stages" else self.buffers


class Staging(NamedTuple):
    """Which of the host's tensors go through pinned buffers, as they are not pinned themselves."""

    input: bool = False
    output: bool = False


@dataclass
class Slot:
    """What a chunk needs while it is under way. Chunk i has slot i mod the number of slots."""

    filling: Stream
    draining: Stream
    filled: Event
    computed: Event
    drained: Event
    # These last for one run.
    input: Tensor | None = None
    output: Tensor | None = None
    staged_input: Tensor | None = None
    staged_output: Tensor | None = None
    # The rows of the output that `staged_output` is about to hold.
    awaited: Tensor | None = None

    def release(self) -> None:
        self.input = self.output = self.staged_input = self.staged_output = self.awaited = None


class Runner:
    def __init__(
        self, function: Function, cut: Cut, pinned: PinnedMemory, streams: list[Stream]
    ) -> None:
        """`streams` are those for the copies: one for each direction, or one for each slot."""
        self.function, self.cut, self.streams = function, cut, streams
        self.gpu, self.pinned = pinned.gpu, pinned
        self.slots = [self.slot(index) for index in range(cut.buffers)]

    def slot(self, index: int) -> Slot:
        filling, draining = (
            self.streams if self.cut.order == "stages" else [self.streams[index]] * 2
        )
        return Slot(filling, draining, self.gpu.event(), self.gpu.event(), self.gpu.event())

    def run(self, x: Tensor, output: Tensor | Outputs, staging: Staging) -> Tensor:
        """Gives the filled output. A new one is taken only once the GPU has work.

        After an error too, it returns only when the GPU has let go of the host's data.
        """
        with self.gpu.borrowed():
            computing = self.gpu.current_stream()
            try:
                return self.issue(x, output, staging, computing)
            finally:
                for stream in (*self.streams, computing):
                    stream.synchronize()
                for slot in self.slots:
                    slot.release()

    def issue(
        self, x: Tensor, output: Tensor | Outputs, staging: Staging, computing: Stream
    ) -> Tensor:
        rows, y = self.cut.rows, output
        like = output.like if isinstance(output, Outputs) else output
        places = zip(itertools.cycle(self.slots), range(0, x.shape[0], rows))
        together = len(self.slots) if self.cut.order == "breadth" else 1
        while turn := list(itertools.islice(places, together)):
            chunks = [self.fill(slot, x[at : at + rows], staging.input) for slot, at in turn]
            self.gpu.use(computing)
            results = [
                self.compute(slot, chunk, like, computing) for (slot, _), chunk in zip(turn, chunks)
            ]
            if isinstance(y, Outputs):
                y = y.take(x.shape[0], is_pinned=not staging.output)
            for (slot, at), result in zip(turn, results):
                self.drain(slot, result, y[at : at + rows], staging.output)
        if isinstance(output, Outputs):
            output.prepare(x.shape[0])
        for slot in self.slots:
            self.collect(slot)
        return y.take(0, is_pinned=False) if isinstance(y, Outputs) else y

    def fill(self, slot: Slot, source: Tensor, is_staged: bool) -> Tensor:
        """Gives the chunk on the GPU."""
        self.gpu.use(slot.filling)
        if is_staged:
            source = self.stage(slot, source)
        if slot.input is None:
            slot.input = torch.empty_like(source, device=self.gpu.device)
        else:
            slot.computed.wait(slot.filling)
        chunk = fitted(slot.input, source).copy_(source, non_blocking=True)
        slot.filled.record(slot.filling)
        return chunk

    def stage(self, slot: Slot, source: Tensor) -> Tensor:
        if slot.staged_input is None:
            slot.staged_input = self.pinned.empty(source.shape, source)
        else:
            slot.filled.synchronize()
        return fitted(slot.staged_input, source).copy_(source)

    def compute(self, slot: Slot, chunk: Tensor, like: Tensor, computing: Stream) -> Tensor:
        """Gives the result in the slot's own buffer."""
        slot.filled.wait(computing)
        result = result_for(self.function, chunk)
        if result.shape[1:] != like.shape[1:] or result.dtype != like.dtype:
            raise InputError(f"function: it gave rows of {kind(like)}, and now of {kind(result)}")
        if slot.output is None:
            slot.output = torch.empty_like(result, memory_format=layout_of(like))
        else:
            slot.drained.wait(computing)
        own = fitted(slot.output, result).copy_(result)
        slot.computed.record(computing)
        return own

    def drain(self, slot: Slot, result: Tensor, target: Tensor, is_staged: bool) -> None:
        self.gpu.use(slot.draining)
        slot.computed.wait(slot.draining)
        if is_staged:
            self.collect(slot)
            if slot.staged_output is None:
                slot.staged_output = self.pinned.empty(result.shape, result)
            slot.awaited, target = target, fitted(slot.staged_output, target)
        target.copy_(result, non_blocking=True)
        slot.drained.record(slot.draining)

    def collect(self, slot: Slot) -> None:
        """Waits for a staged output, and takes it out of the pinned buffer."""
        if slot.awaited is not None and slot.staged_output is not None:
            slot.drained.synchronize()
            slot.awaited.copy_(fitted(slot.staged_output, slot.awaited))
            slot.awaited = None


def result_for(function: Function, chunk: Tensor) -> Tensor:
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
    return result


def fitted(buffer: Tensor, rows: Tensor) -> Tensor:
    """The part of a buffer that `rows` take, as the last chunk may be shorter."""
    return buffer[: rows.shape[0]]
