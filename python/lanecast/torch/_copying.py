"""Times a pipeline's copies, over the link and on the host. Rates are bytes a second."""

import statistics
import time
from collections.abc import Callable

import torch
from torch import Tensor

from lanecast.torch._gpu import Gpu, Stream
from lanecast.torch._rows import rows_of

# Large enough to reach the full rate of the link and of the host's memory.
COPY_BYTES = 32 << 20
ROUNDS = 3
# Long enough to issue two copies.
HOLD_SECONDS = 2e-4


def link_rates(gpu: Gpu, own: Stream) -> tuple[float, float, float]:
    """To the GPU, back, and each way while both run. `own` is the current stream."""
    source, target = (gpu.pinned_bytes(COPY_BYTES) for _ in range(2))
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
        COPY_BYTES / min(gpu.time(copies, HOLD_SECONDS)[0] for _ in range(ROUNDS))
        for copies in (inwards, outwards, both)
    )
    return first, second, third


def staging_in_rate(gpu: Gpu, x: Tensor) -> float:
    """From `x` into a pinned buffer, each time from rows that were not read yet."""
    rows = min(rows_of(COPY_BYTES // 2, x), len(x))
    buffer = gpu.pinned((rows, *x.shape[1:]), x)
    parts = [x[end - rows : end] for end in range(len(x), rows - 1, -rows)[:ROUNDS]]
    return buffer.nbytes / statistics.median(seconds_of(buffer.copy_, part) for part in parts)


def staging_out_rate(gpu: Gpu) -> float:
    """From a pinned buffer into new memory, whose pages have to be mapped and unmapped."""
    buffer = gpu.pinned_bytes(COPY_BYTES)

    def into_new_memory(source: Tensor) -> None:
        torch.empty((ROUNDS, COPY_BYTES), dtype=source.dtype, device="cpu").copy_(source)

    return ROUNDS * COPY_BYTES / seconds_of(into_new_memory, buffer)


def seconds_of(copy: Callable[[Tensor], object], source: Tensor) -> float:
    start = time.perf_counter()
    copy(source)
    return time.perf_counter() - start
