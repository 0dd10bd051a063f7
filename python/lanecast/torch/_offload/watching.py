"""Runs the model once with few weights on the GPU, and learns which can stream, and with what."""

import functools
import threading
import weakref
from contextlib import ExitStack
from typing import Any

import torch
from torch import Tensor, nn

from lanecast._errors import CheckError, InputError
from lanecast.torch._offload.blocks import (
    Block,
    Lessons,
    blocks_of,
    by_module,
    is_in_a_list,
    outside,
)
from lanecast.torch._offload.example import Example
from lanecast.torch._offload.grouping import Group, grouped
from lanecast.torch._offload.hooks import Method, wrap_calls
from lanecast.torch._offload.stand_in import StandIn
from lanecast.torch._offload.weights import Weight
from lanecast.torch._storages import checksums, copy_on, whole


def safe_groups(example: Example, weights: list[Weight]) -> list[Group]:
    """Of blocks whose weights the example uses only inside them, and never changes."""
    lessons = Lessons()
    while True:
        blocks, known = blocks_of(example.model, weights, lessons), len(lessons)
        watcher = Watcher(example, blocks, lessons)
        try:
            with example.without_a_trace(outside(blocks, weights)):
                watcher.run()
        except Exception:
            # A stand-in fails where a real tensor will do, and the next run gives it one.
            if len(lessons) == known:
                raise
        if len(lessons) == known:
            return grouped(blocks, watcher.calls)


class Watcher:
    """Each call of a block gets copies of its own, so nothing that the model does can go wrong."""

    def __init__(self, example: Example, blocks: list[Block], lessons: Lessons) -> None:
        self.example, self.gpu, self.lessons = example, example.gpu, lessons
        self.blocks = by_module(blocks)
        self.names = {module: name for name, module in example.model.named_modules()}
        self.stand_ins = {block: self.stand_ins_for(block) for block in blocks}
        self.already_whole = set(lessons.whole)
        self.running: list[nn.Module] = []
        self.calls: list[Block] = []
        self.threads = {threading.get_ident()}

    def stand_ins_for(self, block: Block) -> list[Tensor]:
        def of(weight: Weight) -> Tensor:
            on_use = functools.partial(self.on_stray_use, block, weight)
            return weight.like_own(StandIn(weight.host, self.gpu.device, on_use))

        return list(map(of, block.weights))

    def run(self) -> None:
        with ExitStack() as undo:
            for module in self.names:
                wrap_calls(module, functools.partial(self.call, module), undo)
            for block, stand_ins in self.stand_ins.items():
                block.stand_in(stand_ins, undo)
            self.example.run()
        if len(self.threads) > 1:
            raise InputError("model: it calls its parts on other threads, which cannot take turns")

    def call(self, module: nn.Module, method: Method, args: Any, kwargs: Any) -> Any:
        self.threads.add(threading.get_ident())
        # The ring lends to one block at a time.
        is_inside_block = any(each in self.blocks for each in self.running)
        self.running.append(module)
        try:
            if module in self.blocks and not is_inside_block:
                return self.call_block(self.blocks[module], method, args, kwargs)
            return method(*args, **kwargs)
        finally:
            self.running.pop()

    def call_block(self, block: Block, method: Method, args: Any, kwargs: Any) -> Any:
        self.calls.append(block)
        device, stand_ins = self.gpu.device, self.stand_ins[block]
        copies = [weight.like_own(copy_on(device, weight.host)) for weight in block.weights]
        before = states_of(copies)
        block.swap(stand_ins, copies)
        try:
            result = method(*args, **kwargs)
        finally:
            block.swap(copies, stand_ins)
        after = states_of(copies)
        memories = [weakref.ref(copy.untyped_storage()) for copy in copies]
        del copies
        torch.clear_autocast_cache()
        for weight, stand_in, was, now, memory in zip(
            block.weights, stand_ins, before, after, memories
        ):
            is_replaced = any(table.get(name) is not stand_in for table, name in weight.places)
            if was != now or is_replaced or memory() is not None:
                self.lessons.kept.add(weight)
        # Copies of many sizes would pile up in the allocator's cache.
        self.gpu.release_cached()
        return result

    def on_stray_use(self, block: Block, weight: Weight, changes: bool) -> None:
        if not self.running:
            return
        user, module = self.running[-1], block.module
        if module not in self.running and any(part in self.running for part in module.modules()):
            self.lessons.divided.add(module)
        elif self.could_be_a_block_with(user, module) and not changes:
            self.lessons.whole.add(type(user))
        else:
            self.lessons.kept.add(weight)
        if changes:
            raise CheckError(f"`{weight.name}` must stay on the GPU")

    def could_be_a_block_with(self, user: nn.Module, part: nn.Module) -> bool:
        is_layer = is_in_a_list(self.names[user]) and type(user) not in self.already_whole
        return is_layer and part in user.modules()


def states_of(copies: list[Tensor]) -> list[tuple[int, int, int]]:
    """A sum also shows the writes that PyTorch does not count."""
    sums = checksums({index: whole(copy) for index, copy in enumerate(copies)})
    return [(copy._version, copy.data_ptr(), sums[index]) for index, copy in enumerate(copies)]
