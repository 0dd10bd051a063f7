"""Lays a group's weights out in one stretch of bytes, so that one copy moves them all."""

import weakref
from collections.abc import Callable

import torch
from torch import Tensor

from lanecast.torch._gpu import Gpu
from lanecast.torch._offload.blocks import Block
from lanecast.torch._offload.grouping import Group
from lanecast.torch._offload.stand_in import OnUse, StandIn
from lanecast.torch._offload.weights import Weight
from lanecast.torch._storages import aligned

# Memory is pinned by whole pages, and no two packs may share one. Some systems' are this large.
PAGE = 1 << 16


class Pack:
    """The pinned bytes that hold the true values of a group's weights."""

    def __init__(self, group: Group, gpu: Gpu, on_use: OnUse) -> None:
        self.group = group
        # PyTorch's own pinned memory would be rounded up to a power of two.
        memory = torch.empty(aligned(group.size, PAGE) + PAGE, dtype=torch.uint8, device="cpu")
        start = -memory.data_ptr() % PAGE
        self.bytes = memory[start : start + group.size]
        for weight, view in self.laid_out_in(self.bytes).items():
            weight.move_to_host(with_own_storage(view).copy_(weight.host))
        gpu.register(self.bytes)
        self.unpin = weakref.finalize(self, gpu.unregister, self.bytes)
        self.stand_ins = self.by_block(lambda weight: StandIn(weight.host, gpu.device, on_use))

    @property
    def weights(self) -> list[Weight]:
        return [weight for block in self.group.blocks for weight in block.weights]

    def by_block(self, data_of: Callable[[Weight], Tensor]) -> dict[Block, list[Tensor]]:
        return {
            block: [weight.like_own(data_of(weight)) for weight in block.weights]
            for block in self.group.blocks
        }

    def laid_out_in(self, memory: Tensor) -> dict[Weight, Tensor]:
        views, start = {}, 0
        for weight in self.weights:
            like = torch.empty_like(weight.host, device="meta")
            flat = memory[start : start + weight.size].view(like.dtype)
            views[weight] = flat.as_strided(like.shape, like.stride())
            start += aligned(weight.size)
        return views

    def follow_stand_ins(self) -> bool:
        """Passes their `requires_grad` on to the model's own tensors. Tells whether any changed."""
        has_changed = False
        for block, stand_ins in self.stand_ins.items():
            for weight, stand_in in zip(block.weights, stand_ins):
                if weight.tensors[0].requires_grad != stand_in.requires_grad:
                    weight.tensors[0].requires_grad_(stand_in.requires_grad)
                    has_changed = True
        return has_changed


class Loan:
    """A pack's place on the GPU, with its weights as the modules will see them."""

    def __init__(self, pack: Pack, memory: Tensor) -> None:
        self.bytes = memory[: len(pack.bytes)]
        self.tensors = pack.by_block(pack.laid_out_in(self.bytes).__getitem__)


def with_own_storage(view: Tensor) -> Tensor:
    """Saving it then writes only its own bytes, and it does not pass for tied to its neighbours."""
    start = view.storage_offset() * view.element_size()
    storage = view.untyped_storage()[start : start + view.nbytes]
    return view.new_empty(0).set_(storage, 0, view.shape, view.stride())
