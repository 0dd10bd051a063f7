"""Times each block and the work between blocks, with one buffer on the GPU.

The host and the GPU are timed in different passes. The GPU's time needs each stretch on its own,
and a host that has just waited for that is much slower than one that runs on.
"""

import statistics
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Generic, TypeVar

import torch

from lanecast.torch._gpu import Gpu, Lap
from lanecast.torch._offload.example import Example
from lanecast.torch._offload.lender import lend_through
from lanecast.torch._offload.packs import Loan, Pack
from lanecast.torch._offload.ring import Arrangement, Ring

GPU_ROUNDS, HOST_ROUNDS = 2, 3
TIMED_COPIES = 9
# The GPU is held back for twice the host's time and this much more, so that it never waits for it.
LEAST_HOLD_SECONDS = 1e-4
# A host that ran on for longer than this could fill CUDA's queue of launches, and be held up.
RUNNING_SECONDS = 4e-3

Reading = TypeVar("Reading")
# A block, which of its calls, and whether the stretch is inside that call or follows it.
Key = tuple[Pack | None, int, bool]
FIRST: Key = (None, 0, False)


@dataclass
class Stretch:
    """The call of a block, or what lies between two."""

    pack: Pack | None
    lap: Lap


@dataclass
class Timings:
    stretches: list[Stretch]
    # The host's seconds for a block's copy and its events.
    copy_issue: float
    link_bytes_per_second: float


class TimedRing(Ring, Generic[Reading]):
    """`start` begins to time a stretch, and gives the function that ends that."""

    def __init__(
        self, gpu: Gpu, packs: list[Pack], start: Callable[[Key], Callable[[], Reading]]
    ) -> None:
        super().__init__(gpu, packs, Arrangement.smallest(packs), [])
        self.start = start
        self.readings: dict[Key, list[Reading]] = defaultdict(list)
        self.copy_issues: list[float] = []
        # Those of the latest round.
        self.keys: list[Key] = []
        self.calls: Counter[Pack] = Counter()

    def begin(self, key: Key) -> None:
        self.keys.append(key)
        self.stop = self.start(key)

    def end(self) -> None:
        self.readings[self.keys[-1]].append(self.stop())

    def lend(self, pack: Pack) -> Loan:
        self.end()
        began = time.perf_counter()
        loan = super().lend(pack)
        self.copy_issues.append(time.perf_counter() - began)
        self.calls[pack] += 1
        self.begin((pack, self.calls[pack], True))
        return loan

    def take_back(self, pack: Pack) -> None:
        self.end()
        began = time.perf_counter()
        super().take_back(pack)
        self.copy_issues[-1] += time.perf_counter() - began
        self.begin((pack, self.calls[pack], False))

    def round(self, example: Example) -> None:
        args, kwargs = example.fresh()
        self.keys, self.calls = [], Counter()
        self.order.begin_call()
        self.begin(FIRST)
        example.model(*args, **kwargs)
        self.end()


class HostWatch:
    """It lets the GPU catch up now and then, and before each stretch that `waits` for it anyway."""

    def __init__(self, gpu: Gpu, waits: set[Key]) -> None:
        self.gpu, self.waits, self.caught_up = gpu, waits, 0.0

    def start(self, key: Key) -> Callable[[], float]:
        if key in self.waits or time.perf_counter() > self.caught_up + RUNNING_SECONDS:
            self.gpu.synchronize()
            self.caught_up = time.perf_counter()
        began = time.perf_counter()
        return lambda: time.perf_counter() - began


def timings_of(example: Example, packs: list[Pack]) -> Timings:
    gpu = example.gpu
    first, _ = rounds_of(example, packs, HostWatch(gpu, set()).start, 1)

    def hold_back(key: Key) -> Callable[[], Lap]:
        gpu.synchronize()
        return gpu.stopwatch(2 * sum(first.get(key, [])) + LEAST_HOLD_SECONDS)

    laps, _ = rounds_of(example, packs, hold_back, GPU_ROUNDS)
    waits = {key for key, own in laps.items() if all(lap.has_waited for lap in own)}
    issues, copy_issue = rounds_of(example, packs, HostWatch(gpu, waits).start, HOST_ROUNDS)
    idle = min(gpu.stopwatch(LEAST_HOLD_SECONDS)().gpu for _ in range(GPU_ROUNDS))

    def stretch(key: Key) -> Stretch:
        """Whatever disturbs a time makes it longer."""
        (pack, _, is_inside), lap = key, min(laps[key])
        on_host = min(issues.get(key, [lap.host]))
        return Stretch(
            pack if is_inside else None, Lap(max(0, lap.gpu - idle), on_host, key in waits)
        )

    return Timings(list(map(stretch, laps)), copy_issue, link_rate(gpu, packs))


def rounds_of(
    example: Example, packs: list[Pack], start: Callable[[Key], Callable[[], Reading]], count: int
) -> tuple[dict[Key, list[Reading]], float]:
    """The readings of the last round's stretches, which another may not have, and a copy's cost."""
    example.gpu.release_cached()
    ring = TimedRing(example.gpu, packs, start)
    with ExitStack() as undo:
        lend_through(ring, packs, undo)
        for _ in range(count):
            ring.round(example)
    return {key: ring.readings[key] for key in ring.keys}, statistics.median(
        ring.copy_issues or [0]
    )


def link_rate(gpu: Gpu, packs: list[Pack]) -> float:
    """Of the largest packs, as the host's memory need not be alike everywhere."""

    def rate(pack: Pack) -> float:
        target = torch.empty_like(pack.bytes, device=gpu.device)
        seconds, _ = gpu.time(
            lambda: target.copy_(pack.bytes, non_blocking=True), LEAST_HOLD_SECONDS
        )
        return len(pack.bytes) / seconds

    gpu.release_cached()
    largest = sorted(packs, key=lambda pack: -len(pack.bytes))[:TIMED_COPIES]
    return statistics.median(map(rate, largest)) if packs else 0.0
