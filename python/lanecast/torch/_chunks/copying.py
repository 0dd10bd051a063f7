"""Times a pipeline's copies, over the link and on the host. Rates are bytes a second."""

import functools
import statistics
import time
from collections.abc import Callable

import torch
from torch import Tensor

from lanecast.torch._chunks.memory import PinnedMemory
from lanecast.torch._rows import rows_of

# Large enough to reach the full rate of the link and of the host's memory.
COPY_BYTES = 32 << 20
LEAST_COPY_BYTES = 64 << 10
ROUNDS = 3
# Long enough to issue two copies.
HOLD_SECONDS = 2e-4


def link_rates(pinned: PinnedMemory, device_room: int) -> tuple[float, float, float]:
    """To the GPU, back, and each way while both run."""
    gpu, size = pinned.gpu, copy_bytes(min(pinned.staging_room, device_room // 3))
    own = gpu.current_stream()
    source, target = (pinned.bytes(size) for _ in range(2))
    inbox, outbox = (torch.empty_like(source, device=gpu.device) for _ in range(2))
    other, forked, joined = gpu.stream(), gpu.event(), gpu.event()

    def inwards() -> None:
        inbox.copy_(source, non_blocking=True)

    def outwards() -> None:
        target.copy_(outbox, non_blocking=True)

    def both() -> None:
        forked.record(own)
        forked.wait(other)
        gpu.use(other)
        outwards()
        joined.record(other)
        gpu.use(own)
        inwards()
        joined.wait(own)

    first, second, third = (
        size / min(gpu.time(copies, HOLD_SECONDS)[0] for _ in range(ROUNDS))
        for copies in (inwards, outwards, both)
    )
    return first, second, third


def staging_in_seconds(pinned: PinnedMemory, x: Tensor) -> float:
    """For one row of `x` into a pinned buffer, each time from rows that were not read yet."""
    rows = min(rows_of(copy_bytes(pinned.staging_room) // 2, x), len(x))
    buffer = pinned.empty((rows, *x.shape[1:]), x)
    stage = functools.partial(pinned.stager.copy, buffer)
    parts = [x[end - rows : end] for end in range(len(x), rows - 1, -rows)[:ROUNDS]]
    return statistics.median(seconds_of(stage, part) for part in parts) / rows


def staging_out_rate(pinned: PinnedMemory) -> float:
    """From a pinned buffer into new memory, whose pages have to be mapped and unmapped."""
    buffer = pinned.bytes(copy_bytes(pinned.staging_room))

    def into_new_memory(source: Tensor) -> None:
        for target in torch.empty((ROUNDS, len(source)), dtype=source.dtype, device="cpu"):
            pinned.stager.copy(target, source)

    return ROUNDS * len(buffer) / seconds_of(into_new_memory, buffer)


def copy_bytes(room: int) -> int:
    return max(LEAST_COPY_BYTES, min(COPY_BYTES, room // 2))


def seconds_of(copy: Callable[[Tensor], object], source: Tensor) -> float:
    start = time.perf_counter()
    copy(source)
    return time.perf_counter() - start
