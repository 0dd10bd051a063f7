"""Joins small blocks that run one after another, so that they share a copy and fill a buffer."""

from collections import Counter
from itertools import accumulate

from lanecast.torch._offload.blocks import Block

# Larger blocks that hold less than this share of the weights can stay on the GPU. So the buffers
# need not be as large as they are.
OUTSIZED_SHARE = 0.2
# A group may outgrow the usual buffer by this factor, as by its biases.
OVERSIZE = 1.05


def grouped(blocks: list[Block], calls: list[Block]) -> list[Block]:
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
    return [joined(group) for block, group in zip(blocks, groups) if group[0] is block]


def usual_buffer(blocks: list[Block]) -> int:
    sizes = sorted((block.size for block in blocks), reverse=True)
    outsized = OUTSIZED_SHARE * sum(sizes)
    return next((size for size, total in zip(sizes, accumulate(sizes)) if total > outsized), 0)


def joined(group: list[Block]) -> Block:
    if len(group) == 1:
        return group[0]
    return Block(
        f"{group[0].name} to {group[-1].name}",
        [module for block in group for module in block.modules],
        [weight for block in group for weight in block.weights],
    )
