"""Divides a model into blocks: modules whose weights come to the GPU together."""

import functools
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field

from torch import Tensor, nn

from lanecast.torch._offload.weights import Weight
from lanecast.torch._storages import aligned

# A module with more than this share of the weights is divided, so that a few buffers take little.
LARGEST_SHARE = 1 / 24
# The smallest blocks, up to this share together, stay on the GPU. They are not worth a copy.
TINY_SHARE = 1 / 500
# A layer that holds this share of its weights itself, and not in its parts, is never divided.
OWN_SHARE = 0.1


@dataclass(eq=False)
class Block:
    name: str
    module: nn.Module
    weights: list[Weight]

    @functools.cached_property
    def size(self) -> int:
        return sum(aligned(weight.size) for weight in self.weights)

    def swap(self, old: list[Tensor], new: list[Tensor]) -> None:
        """A place that the program has given another tensor is left alone."""
        for weight, before, after in zip(self.weights, old, new):
            for table, name in weight.places:
                if table.get(name) is before:
                    table[name] = after

    def stand_in(self, stand_ins: list[Tensor], undo: ExitStack) -> None:
        own = [weight.tensors[0] for weight in self.weights]
        undo.callback(self.swap, stand_ins, own)
        self.swap(own, stand_ins)


@dataclass
class Lessons:
    """What runs of the model have shown, and its modules alone do not."""

    # These are used by no one block, or are changed.
    kept: set[Weight] = field(default_factory=set)
    # Such modules use the weights of their parts themselves.
    whole: set[type] = field(default_factory=set)
    # These are never called, though their parts are.
    divided: set[nn.Module] = field(default_factory=set)

    def __len__(self) -> int:
        return len(self.kept) + len(self.whole) + len(self.divided)


def is_in_a_list(name: str) -> bool:
    """Whether a module is one of a row of layers, or a part of one."""
    return any(part.isdigit() for part in name.split("."))


def blocks_of(model: nn.Module, weights: list[Weight], lessons: Lessons) -> list[Block]:
    """In the order of their definition. A weight that none of them has must stay on the GPU."""
    total = sum(weight.size for weight in weights)
    finder = Finder([each for each in weights if each not in lessons.kept], total, lessons)
    # A module may be in several places.
    names = {module: name for name, module in reversed(list(finder.within("", model)))}
    blocks = [
        Block(names[module], module, finder.only_in(module))
        for module in model.modules()
        if module in names
    ]
    sharers = defaultdict(list)
    for block in blocks:
        for weight in block.weights:
            sharers[weight].append(block)
    for block in blocks:
        block.weights = [each for each in block.weights if len(sharers[each]) == 1]

    tiny, room = set(), total * TINY_SHARE
    for block in sorted(blocks, key=lambda block: block.size):
        room -= block.size
        if room >= 0:
            tiny.add(block)
    return [block for block in blocks if block not in tiny]


def by_module(blocks: Iterable[Block]) -> dict[nn.Module, Block]:
    return {block.module: block for block in blocks}


def outside(blocks: list[Block], weights: list[Weight]) -> list[Weight]:
    inside = {weight for block in blocks for weight in block.weights}
    return [weight for weight in weights if weight not in inside]


class Finder:
    def __init__(self, weights: list[Weight], total: int, lessons: Lessons) -> None:
        self.largest, self.lessons = total * LARGEST_SHARE, lessons
        self.held: dict[nn.Module, list[Weight]] = defaultdict(list)
        for weight in weights:
            if weight.size and len(weight.tensors) == 1 and not is_in_other_hands(weight):
                for holder in weight.holders:
                    self.held[holder].append(weight)

    def only_in(self, module: nn.Module) -> list[Weight]:
        parts = dict.fromkeys(module.modules())
        weights = dict.fromkeys(weight for part in parts for weight in self.held[part])
        return [each for each in weights if all(holder in parts for holder in each.holders)]

    def within(self, name: str, module: nn.Module) -> Iterator[tuple[str, nn.Module]]:
        size = sum(weight.size for weight in self.only_in(module))
        if not size:
            return
        if name and self.is_block(name, module, size):
            yield name, module
            return
        for own_name, part in module.named_children():
            yield from self.within(f"{name}.{own_name}".lstrip("."), part)

    def is_block(self, name: str, module: nn.Module, size: int) -> bool:
        if not has_forward(module) or module in self.lessons.divided:
            return False
        tables = [part for part in module.children() if not has_forward(part)]
        own = sum(weight.size for part in (module, *tables) for weight in self.held[part])
        return (
            size <= self.largest
            or type(module) in self.lessons.whole
            or own >= size * (OWN_SHARE if is_in_a_list(name) else 1 - OWN_SHARE)
        )


def has_forward(module: nn.Module) -> bool:
    return type(module).forward is not nn.Module.forward


def is_in_other_hands(weight: Weight) -> bool:
    """Whether its module also has it in a plain list, as an LSTM does, where no swap reaches."""
    for holder in weight.holders:
        for value in vars(holder).values():
            if isinstance(value, list | tuple) and any(each is weight.tensors[0] for each in value):
                return True
    return False
