"""Measures what a pass takes on the GPU besides the ring."""

import contextlib
import dataclasses
import functools
import math

import torch

from lanecast._errors import InputError
from lanecast.torch._gpu import Gpu
from lanecast.torch._offload.example import Example
from lanecast.torch._offload.inputs import Extent
from lanecast.torch._offload.lender import lend_through
from lanecast.torch._offload.packs import Pack
from lanecast.torch._offload.ring import Arrangement, Ring
from lanecast.torch._offload.weights import Weight

# The allocator's own rounding of the ring, and its segment for small tensors.
ROUNDING = 2 << 20
# Segments of these multiples of a call's peak are tried.
SEGMENT_FACTORS = (1.05, 1.3, 1.7)
# What the allocator reserves beyond its tensors gets up to this share of the cap.
MOST_SLACK = 0.25


@dataclasses.dataclass(frozen=True)
class Footprint:
    extent: Extent
    # What the call itself allocates at its peak.
    of_call: int
    # The same with its inputs, the weights that are kept and the libraries' workspaces.
    allocated: int
    # What the allocator reserves for all that, if it starts with a free segment of this size.
    reserved: int
    segment: int

    def refuse_too_small(self, cap: int, block: int) -> None:
        if self.allocated + block > cap:
            raise InputError(
                f"device_memory: {cap / 2**20:.4g} MiB is too small; the least that would do is "
                f"{in_mib(self.allocated + block)}: {in_mib(block)} for the largest block, and "
                f"{in_mib(self.allocated)} for the activations and the weights that cannot stream"
            )

    def within(self, cap: int, block: int) -> int:
        """The room to leave for it. The allocator's slack gives way to a second buffer."""
        most = min(cap - 2 * block, self.allocated + int(cap * MOST_SLACK))
        return max(self.allocated, min(self.reserved, most))

    def segment_within(self, room: int) -> int:
        return min(self.segment, room - self.allocated + self.of_call)


def footprint_of(
    example: Example, packs: list[Pack], kept: list[Weight], cap: int, at_first: tuple[int, int]
) -> Footprint:
    """`at_first` is what the program had allocated and reserved before the model came."""
    gpu, smallest = example.gpu, Arrangement.smallest(packs)
    gpu.release_cached()
    without_ring = gpu.allocated_bytes(), gpu.reserved_bytes()
    with contextlib.ExitStack() as undo:
        lend_through(Ring(gpu, packs, smallest, []), packs, undo)
        allocated_before = at_first[0] + gpu.allocated_bytes() - without_ring[0]
        reserved_before = at_first[1] + gpu.reserved_bytes() - without_ring[1]

        def measured(segment: int) -> Footprint:
            gpu.release_cached()
            args, kwargs = example.fresh()
            start_with_segment(gpu, segment)
            extent, between = Extent.of(example.model, (args, kwargs), gpu), gpu.allocated_bytes()
            of_call = gpu.peak_bytes(functools.partial(example.model, *args, **kwargs))
            # The program may have freed memory of its own meanwhile.
            least = extent.held_bytes + sum(weight.size for weight in kept)
            allocated = max(least, between - allocated_before) + of_call + ROUNDING
            reserved = gpu.reserved_bytes() - reserved_before + ROUNDING
            return Footprint(extent, of_call, allocated, reserved, segment)

        best = first = measured(0)
        first.refuse_too_small(cap, smallest.size)
        for factor in SEGMENT_FACTORS:
            segment = int(first.of_call * factor)
            needed = first.allocated - first.of_call + segment
            if needed < min(best.reserved, cap - smallest.size):
                best = min(best, measured(segment), key=lambda trial: trial.reserved)
    return dataclasses.replace(first, reserved=best.reserved, segment=best.segment)


def start_with_segment(gpu: Gpu, size: int) -> None:
    """Leaves the allocator one free segment, which all sizes of tensor can share.

    Left alone, it takes a segment for each new size, and may reserve twice what is in use.
    """
    with contextlib.suppress(torch.OutOfMemoryError):
        torch.empty(size, dtype=torch.uint8, device=gpu.device)


def in_mib(size: float) -> str:
    """Rounded up, so that it can be given as the cap."""
    return f"{math.ceil(size / 2**20)} MiB"
