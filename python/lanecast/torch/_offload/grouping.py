"""Joins small blocks that run one after another, so that they share a copy and fill a buffer."""

from collections import Counter
from dataclasses import dataclass
from itertools import accumulate

from lanecast.torch._offload.blocks import Block

# Larger blocks that hold less than this share of the weights can stay on the GPU. So the buffers
# need not be as large as they are.
OUTSIZED_SHARE = 0.2
# A group may outgrow the usual buffer by this factor, as by its biases.
OVERSIZE = 1.05


@dataclass(eq=False)
class Group:
    """It is resident or streams as a whole."""

    blocks: list[Block]

    @property
    def name(self) -> str:
        first, last = self.blocks[0].name, self.blocks[-1].name
        return first if len(self.blocks) == 1 else f"{first} to {last}"

    @property
    def size(self) -> int:
        return sum(block.size for block in self.blocks)


def grouped(blocks: list[Block], calls: list[Block]) -> list[Group]:
    """A block that is not among the `calls` of a pass just once stays by itself."""
    counts, limit = Counter(calls), usual_buffer(blocks) * OVERSIZE
    groups: list[list[Block]] = []
    for block in calls:
        last = groups[-1] if groups else []
        may_join = last and counts[block] == counts[last[0]] == 1
        if may_join and sum(each.size for each in last) + block.size <= limit:
            last.append(block)
        else:
            groups.append([block])
    groups_by_block = {block: group for group in groups for block in group}
    groups = [groups_by_block.get(block, [block]) for block in blocks]
    return [Group(group) for block, group in zip(blocks, groups) if group[0] is block]


def usual_buffer(blocks: list[Block]) -> int:
    sizes = sorted((block.size for block in blocks), reverse=True)
    outsized = OUTSIZED_SHARE * sum(sizes)
    return next((size for size, total in zip(sizes, accumulate(sizes)) if total > outsized), 0)
