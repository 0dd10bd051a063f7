"""Lays a block's weights out in one stretch of bytes, so that one copy moves them all."""

import itertools
import weakref

import torch
from torch import Tensor

from lanecast.torch._gpu import Gpu
from lanecast.torch._offload.blocks import Block, aligned
from lanecast.torch._offload.stand_in import OnUse, StandIn

# Memory is pinned by whole pages, and no two packs may share one. Some systems' are this large.
PAGE = 1 << 16


class Pack:
    """The pinned bytes that hold the true values of a block's weights."""

    def __init__(self, block: Block, gpu: Gpu, on_use: OnUse) -> None:
        self.block = block
        # PyTorch's own pinned memory would be rounded up to a power of two.
        memory = torch.empty(aligned(block.size, PAGE) + PAGE, dtype=torch.uint8, device="cpu")
        start = -memory.data_ptr() % PAGE
        self.bytes = memory[start : start + block.size]
        self.hosts = [
            with_own_storage(view).copy_(weight.host)
            for weight, view in zip(block.weights, self.laid_out_in(self.bytes))
        ]
        for weight, host in zip(block.weights, self.hosts):
            weight.move_to_host(host)
        gpu.register(self.bytes)
        self.unpin = weakref.finalize(self, gpu.unregister, self.bytes)
        self.stand_ins = [
            weight.like_own(StandIn(weight.host, gpu.device, on_use)) for weight in block.weights
        ]

    def follow_stand_ins(self) -> bool:
        """Passes their `requires_grad` on to the model's own tensors. Tells whether any changed."""
        has_changed = False
        for weight, stand_in in zip(self.block.weights, self.stand_ins):
            if weight.tensors[0].requires_grad != stand_in.requires_grad:
                weight.tensors[0].requires_grad_(stand_in.requires_grad)
                has_changed = True
        return has_changed

    def laid_out_in(self, memory: Tensor) -> list[Tensor]:
        weights = self.block.weights
        starts = itertools.accumulate((aligned(weight.size) for weight in weights), initial=0)
        views = []
        for weight, start in zip(weights, starts):
            like = torch.empty_like(weight.host, device="meta")
            flat = memory[start : start + weight.size].view(like.dtype)
            views.append(flat.as_strided(like.shape, like.stride()))
        return views


class Loan:
    """A pack's place on the GPU, with its weights as the module will see them."""

    def __init__(self, pack: Pack, memory: Tensor) -> None:
        self.bytes = memory[: len(pack.bytes)]
        views = pack.laid_out_in(self.bytes)
        self.tensors = [weight.like_own(view) for weight, view in zip(pack.block.weights, views)]


def with_own_storage(view: Tensor) -> Tensor:
    """Saving it then writes only its own bytes, and it does not pass for tied to its neighbours."""
    start = view.storage_offset() * view.element_size()
    storage = view.untyped_storage()[start : start + view.nbytes]
    return view.new_empty(0).set_(storage, 0, view.shape, view.stride())
