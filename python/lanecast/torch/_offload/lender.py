"""Gives a block its weights for the length of one call, and sees that it only reads them."""

import functools
import gc
import sys
from contextlib import ExitStack
from typing import Any

import torch
from torch import Tensor

from lanecast._errors import CheckError
from lanecast.torch._gpu import PRIVATE
from lanecast.torch._offload.blocks import Block
from lanecast.torch._offload.hooks import Method, wrap_calls
from lanecast.torch._offload.packs import Pack
from lanecast.torch._offload.ring import Ring


class Lender:
    def __init__(self, ring: Ring) -> None:
        self.ring = ring
        # The block that is running, the tensors that it has, and its stand-ins.
        self.lent: tuple[Block, list[Tensor], list[Tensor]] | None = None
        # Why no call can be trusted any more.
        self.refusal: str | None = None

    def call(self, pack: Pack, block: Block, method: Method, args: Any, kwargs: Any) -> Any:
        # A block that another calls makes do with its stand-ins.
        if self.lent:
            return method(*args, **kwargs)
        ring, stand_ins = self.ring, pack.stand_ins[block]
        tensors = ring.lend(pack).tensors[block]
        version, holders = ring.memory._version, holders_of(ring.memory, tensors)
        try:
            self.lent = block, tensors, stand_ins
            block.swap(stand_ins, tensors)
            result = method(*args, **kwargs)
        finally:
            self.end_loan()
            is_changed = ring.memory._version != version
            ring.take_back(pack)
        if is_changed:
            self.refuse(block, "changes its weights")
        if holders_of(ring.memory, tensors) > holders:
            gc.collect()
            if holders_of(ring.memory, tensors) > holders:
                self.refuse(block, "hands its weights on")
        return result

    def end_loan(self) -> None:
        if self.lent:
            block, tensors, stand_ins = self.lent
            block.swap(tensors, stand_ins)
            # Autocast would keep a cast of every weight.
            torch.clear_autocast_cache()
            self.lent = None

    def refuse(self, block: Block, fault: str) -> None:
        self.refusal = (
            f"`{block.name}` {fault} in this call, as it did not for the example. Call "
            "`remove()` on the plan, and offload the model with an example like this call"
        )
        raise CheckError(self.refusal)


def holders_of(memory: Tensor, lent: list[Tensor]) -> int:
    """It grows with each view of the ring's memory, and with each reference to a lent tensor."""
    views: int = PRIVATE._storage_Use_Count(memory.untyped_storage()._cdata)
    references = sum(map(sys.getrefcount, lent))
    if torch.is_grad_enabled() and AUTOGRAD_TAKES_A_REFERENCE:
        references -= sum(PRIVATE.TensorBase._use_count(tensor) > 1 for tensor in lent)
    return views + references


def autograd_takes_a_reference() -> bool:
    """Its graph never reads such a tensor here, and only some versions of PyTorch count it."""
    with torch.inference_mode(False):
        leaf = torch.ones((), device="cpu", requires_grad=True)
        before = sys.getrefcount(leaf)
        result = leaf + 1
        return result.requires_grad and sys.getrefcount(leaf) > before


AUTOGRAD_TAKES_A_REFERENCE = autograd_takes_a_reference()


def lend_through(ring: Ring, packs: list[Pack], undo: ExitStack) -> None:
    """For sampling, which needs none of the runtime's checks."""
    lender = Lender(ring)
    undo.callback(lender.end_loan)
    for pack in packs:
        for block in pack.group.blocks:
            wrap_calls(block.module, functools.partial(lender.call, pack, block), undo)
