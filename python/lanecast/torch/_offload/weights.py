"""Finds a model's parameters and buffers, and moves them to the host and back."""

from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn

from lanecast._errors import InputError
from lanecast.torch._gpu import Gpu
from lanecast.torch._offload.stand_in import StandIn
from lanecast.torch._storages import copy_on

# A module's parameters or its buffers, and a name among them.
Place = tuple[dict[str, Any], str]


@dataclass(eq=False)
class Weight:
    """A parameter or a buffer. Several tensors over the very same memory count as one."""

    name: str
    device: torch.device
    # Its values, unless it is kept on the GPU.
    host: Tensor
    tensors: list[Tensor] = field(default_factory=list)
    places: list[Place] = field(default_factory=list)
    holders: list[nn.Module] = field(default_factory=list)
    is_kept: bool = False

    @property
    def size(self) -> int:
        return self.host.numel() * self.host.element_size()

    def point_to(self, data: Tensor) -> None:
        """The model's own tensors stay the same objects, as after `model.cuda()`."""
        for tensor in self.tensors:
            with torch.inference_mode(tensor.is_inference()):
                tensor.data = data

    def move_to_host(self, data: Tensor) -> None:
        self.host = data
        self.point_to(data)

    def keep_on(self, gpu: Gpu) -> None:
        self.is_kept = True
        self.point_to(copy_on(gpu.device, self.host))

    def undo_changes(self) -> None:
        """Of a weight that is kept."""
        self.is_kept = False
        self.point_to(self.host)

    def put_back(self) -> None:
        """On its first device, with the values that it has now."""
        own = self.tensors[0].detach() if self.is_kept else self.host
        self.is_kept = False
        # A view of pinned memory would keep all of its block alive.
        self.move_to_host(own.to(self.device, copy=not own.untyped_storage().resizable()))
        for table, name in self.places:
            # The model may have put another tensor in its place.
            if (other := table.get(name)) is not None and other.device != self.device:
                other.data = other.data.to(self.device)

    def like_own(self, data: Tensor) -> Tensor:
        """`data`, dressed as the model's own tensor. PyTorch chooses some kernels by that."""
        own = self.tensors[0]
        if isinstance(own, nn.Parameter):
            data = nn.Parameter(data, own.requires_grad)
        vars(data).update(vars(own))
        return data


def weights_of(model: nn.Module) -> list[Weight]:
    found: dict[object, Weight] = {}
    for prefix, module in model.named_modules():
        for table in (module._parameters, module._buffers):
            for name, tensor in table.items():
                if tensor is None:
                    continue
                path = f"{prefix}.{name}".lstrip(".")
                refuse_unfit(path, tensor)
                weight = Weight(path, tensor.device, tensor.detach())
                weight = found.setdefault(identity_of(tensor), weight)
                if not any(tensor is known for known in weight.tensors):
                    weight.tensors.append(tensor)
                weight.places.append((table, name))
                weight.holders.append(module)
    return list(found.values())


def identity_of(tensor: Tensor) -> object:
    if tensor.is_meta or not tensor.numel():
        return id(tensor)
    return tensor.device, tensor.data_ptr(), tensor.dtype, tensor.shape, tensor.stride()


def refuse_unfit(name: str, tensor: Tensor) -> None:
    if isinstance(tensor, StandIn):
        raise InputError("model: it is offloaded already; call `remove()` on its plan first")
    if type(tensor) not in (Tensor, nn.Parameter) or tensor.is_quantized:
        raise InputError(f"model: `{name}` is a {type(tensor).__name__}, and no plain tensor")
    if tensor.layout != torch.strided:
        raise InputError(f"model: `{name}` is sparse, and only dense weights can be offloaded")
