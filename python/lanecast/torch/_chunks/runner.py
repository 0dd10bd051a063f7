"""Runs a function over the rows of host tensors, chunk by chunk, as a plan says.

The function runs on the caller's stream, for one chunk after another, and its result is copied on
that stream before its next call. So whatever it keeps between calls, such as fixed buffers, cached
casts or a graph, is as safe as in a plain loop. Only the copies run on other streams, and they
touch only buffers of the runner's own, which are held until all streams are done.
"""

from collections.abc import Callable, Container
from dataclasses import dataclass, field

from torch import Tensor

from lanecast.torch._chunks.destinations import Destination, OnHost
from lanecast.torch._chunks.memory import PinnedMemory
from lanecast.torch._chunks.result import Result
from lanecast.torch._chunks.task import Chunk, Task
from lanecast.torch._chunks.trees import Path
from lanecast.torch._gpu import Event, Gpu, Stream
from lanecast.torch._rows import empty_on, is_dense


@dataclass(frozen=True)
class Cut:
    """A plan in rows."""

    rows: int
    buffers: int
    order: str

    @property
    def has_stage_streams(self) -> bool:
        return self.order in ("stages", "skewed")

    @property
    def copying_streams(self) -> int:
        return 2 if self.has_stage_streams else self.buffers


@dataclass
class Lane:
    """The streams and events of a slot. Chunk i has slot i mod the number of slots."""

    filling: Stream
    draining: Stream
    filled: Event
    computed: Event
    drained: Event


class Buffers:
    """One for each of a chunk's tensors. Each is reused, unless a later chunk needs more."""

    def __init__(self, make: Callable[[Tensor], Tensor]) -> None:
        self.make = make
        self.held: dict[int, Tensor] = {}

    def like(self, index: int, tensor: Tensor) -> Tensor:
        if index not in self.held or len(self.held[index]) < len(tensor):
            self.held[index] = self.make(tensor)
        return self.held[index][: len(tensor)]


@dataclass
class Slot:
    """What a chunk needs while it is under way. It lasts for one run."""

    lane: Lane
    inputs: Buffers
    outputs: Buffers
    staged_inputs: Buffers
    staged_outputs: Buffers
    chunk: Chunk = field(default_factory=list)
    # By their parts' indices, those that go to the host.
    results: dict[int, Tensor] = field(default_factory=dict)
    # Rows of the output, and the pinned buffers that are about to hold them.
    awaited: list[tuple[Tensor, Tensor]] = field(default_factory=list)


class Runner:
    def __init__(self, cut: Cut, pinned: PinnedMemory, streams: list[Stream]) -> None:
        """`streams` are those for the copies: one for each direction, or one for each slot."""
        self.cut, self.streams, self.gpu, self.pinned = cut, streams, pinned.gpu, pinned
        self.lanes = [self.lane(index) for index in range(cut.buffers)]

    def lane(self, index: int) -> Lane:
        filling, draining = (
            self.streams if self.cut.has_stage_streams else [self.streams[index]] * 2
        )
        return Lane(filling, draining, self.gpu.event(), self.gpu.event(), self.gpu.event())

    def run(
        self,
        task: Task,
        staged: Container[Path],
        result: Result,
        destinations: list[Destination],
        when_issued: Callable[[], None] = lambda: None,
    ) -> list[Tensor]:
        """Gives the result's parts. The `staged` inputs go through pinned buffers.

        After an error too, it returns only when the GPU has let go of the host's data.
        """
        with self.gpu.borrowed():
            run = Run(self, task, staged, result, destinations)
            try:
                run.issue_all()
                when_issued()
                for slot in run.slots:
                    run.collect(slot)
            finally:
                for stream in (*self.streams, run.computing):
                    stream.synchronize()
            self.gpu.use(run.computing)
            return [destination.finish() for destination in destinations]


class Run:
    def __init__(
        self,
        runner: Runner,
        task: Task,
        staged: Container[Path],
        result: Result,
        destinations: list[Destination],
    ) -> None:
        self.gpu, self.cut, self.stager = runner.gpu, runner.cut, runner.pinned.stager
        self.task, self.result, self.destinations = task, result, destinations
        self.is_staged = [path in staged for path in task.inputs]
        self.computing = self.gpu.current_stream()

        def on_gpu(like: Tensor) -> Tensor:
            return empty_on(runner.gpu.device, like)

        def pinned(like: Tensor) -> Tensor:
            return runner.pinned.empty(like.shape, like)

        self.slots = [
            Slot(lane, Buffers(on_gpu), Buffers(on_gpu), Buffers(pinned), Buffers(pinned))
            for lane in runner.lanes
        ]

    def issue_all(self) -> None:
        chunks = -(-self.task.common_rows() // self.cut.rows)
        if chunks == 0 and any(part.is_reduced for part in self.result.parts):
            # Only the function knows what no rows add up to.
            chunks = 1
        together = len(self.slots) if self.cut.order == "breadth" else 1
        skew = int(self.cut.order == "skewed")
        for step in range(0, chunks + 2 * skew, together):
            for lag, stage in zip((0, skew, 2 * skew), (self.fill, self.compute, self.drain)):
                for index in range(max(step - lag, 0), min(step - lag + together, chunks)):
                    stage(self.slots[index % len(self.slots)], index)

    def fill(self, slot: Slot, index: int) -> None:
        lane, is_reused = slot.lane, index >= len(self.slots)
        sources = self.task.part(index * self.cut.rows, (index + 1) * self.cut.rows)
        self.gpu.use(lane.filling)
        if is_reused:
            lane.computed.wait(lane.filling)
            if any(self.is_staged):
                lane.filled.synchronize()
        slot.chunk = []
        for at, source in enumerate(sources):
            if self.is_staged[at]:
                source = self.stager.copy(slot.staged_inputs.like(at, source), source)
            slot.chunk.append(slot.inputs.like(at, source).copy_(source, non_blocking=True))
        lane.filled.record(lane.filling)

    def compute(self, slot: Slot, index: int) -> None:
        """Leaves what goes to the host in the slot's own buffers."""
        self.gpu.use(self.computing)
        slot.lane.filled.wait(self.computing)
        results = self.result.of(self.task, slot.chunk)
        if index >= len(self.slots):
            slot.lane.drained.wait(self.computing)
        for at, (destination, result) in enumerate(zip(self.destinations, results)):
            if isinstance(destination, OnHost):
                slot.results[at] = slot.outputs.like(at, result).copy_(result)
            else:
                destination.add(result)
        slot.lane.computed.record(self.computing)

    def drain(self, slot: Slot, index: int) -> None:
        lane = slot.lane
        self.gpu.use(lane.draining)
        lane.computed.wait(lane.draining)
        self.collect(slot)
        for at, destination in enumerate(self.destinations):
            if not isinstance(destination, OnHost):
                continue
            result = slot.results[at]
            target = destination.place(len(result))
            if result.numel() == 0:
                continue
            if not is_direct(target, self.gpu):
                slot.awaited.append((target, slot.staged_outputs.like(at, result)))
                target = slot.awaited[-1][1]
            target.copy_(result, non_blocking=True)
        lane.drained.record(lane.draining)

    def collect(self, slot: Slot) -> None:
        """Waits for a chunk's staged outputs, and takes them out of the pinned buffers."""
        if slot.awaited:
            slot.lane.drained.synchronize()
        while slot.awaited:
            self.stager.copy(*slot.awaited.pop())


def is_direct(tensor: Tensor, gpu: Gpu) -> bool:
    """Whether the GPU can copy any run of its rows by itself."""
    return is_dense(tensor) and gpu.is_pinned(tensor)
