"""Keeps a call under the cap, whatever its inputs, by giving it the room of resident blocks."""

import math
from collections import defaultdict, deque
from collections.abc import Hashable

from lanecast._errors import warn
from lanecast.torch._offload.footprint import Footprint, in_mib
from lanecast.torch._offload.inputs import Extent
from lanecast.torch._offload.packs import Pack
from lanecast.torch._offload.planning import Planner
from lanecast.torch._offload.ring import Arrangement

# Of each kind of call, this many are remembered.
MOST_KNOWN = 32
# A new plan leaves this many times the room that is needed, so that it lasts while a cache grows.
SLACK = 1.15


class Room:
    """Sizes are those of all that is on the GPU besides the ring."""

    def __init__(
        self, planner: Planner, packs: list[Pack], usual: Arrangement, example: Footprint
    ) -> None:
        self.planner, self.usual, self.smallest = planner, usual, Arrangement.smallest(packs)
        self.segment = example.segment_within(planner.cap - usual.size)
        # The weights that are kept, and the libraries' workspaces.
        self.overhead = example.allocated - example.of_call - example.extent.held_bytes
        # What calls have allocated, by their kind.
        self.known: dict[Hashable, deque[tuple[Extent, int]]] = defaultdict(
            lambda: deque(maxlen=MOST_KNOWN)
        )
        # The latest plan for more room than usual, and the room that it was made for.
        self.other, self.other_need = self.smallest, math.inf
        self.has_warned = False
        self.learn(example.extent, example.of_call)

    def learn(self, extent: Extent, allocated: int) -> None:
        self.known[extent.kind].append((extent, allocated))
        need = self.overhead + extent.held_bytes + allocated
        if not self.fits(self.smallest, need) and not self.has_warned:
            self.has_warned = True
            warn(
                f"This call went over the cap, though no block was resident. Its inputs need "
                f"{in_mib(need + self.smallest.size)}."
            )

    def arrangement_for(self, extent: Extent) -> tuple[Arrangement, bool]:
        """And whether what the call allocates should be measured."""
        known = self.known[extent.kind]
        # The scores of attention grow with the square of the input.
        bounds = (allocated * extent.growth_from(other) ** 2 for other, allocated in known)
        need = self.overhead + extent.held_bytes + min(bounds, default=math.inf)
        if self.fits(self.usual, need):
            return self.usual, False
        if not self.fits(self.other, need) or need * SLACK < self.other_need:
            self.other, self.other_need = self.planned_for(need), need
        return self.other, all(extent != other for other, _ in known)

    def fits(self, arrangement: Arrangement, need: float) -> bool:
        return arrangement.size + need <= self.planner.cap

    def planned_for(self, need: float) -> Arrangement:
        if not self.fits(self.smallest, need + 1):
            return self.smallest
        with_slack = min(need * SLACK, max(need, self.planner.cap - 2 * self.smallest.size))
        return self.planner.arrangement_of(self.planner.plan(math.ceil(with_slack)).best)
