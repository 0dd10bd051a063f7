"""Looks at the arguments of a call: where they are, and how large."""

import math
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

from lanecast.torch._gpu import Gpu
from lanecast.torch._storages import has_memory, key_of

Arguments = tuple[tuple[Any, ...], dict[str, Any]]
# A cache of keys and values holds a list of layers, which hold tensors.
DEEPEST = 6


def holds_data(value: object) -> bool:
    return hasattr(value, "__dict__") and not callable(value)


def leaves_of(value: Any, path: tuple[Hashable, ...] = ()) -> Iterator[tuple[Hashable, Any]]:
    if len(path) < DEEPEST and isinstance(value, tuple | list | Mapping):
        for key, each in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from leaves_of(each, (*path, key))
    else:
        yield path, value


def tensors_in(value: Any, depth: int = 0) -> Iterator[Tensor]:
    """Also those among the attributes of objects."""
    for _, leaf in leaves_of(value):
        if isinstance(leaf, Tensor):
            yield leaf
        elif depth < DEEPEST // 2 and holds_data(leaf):
            yield from tensors_in(vars(leaf), depth + 1)


def to_be_moved(arguments: Arguments, gpu: Gpu) -> list[Tensor]:
    """All tensors, if all are on the host. A caller that has moved any left the rest on purpose."""
    tensors = [leaf for _, leaf in leaves_of(arguments) if isinstance(leaf, Tensor)]
    return tensors if all(map(gpu.is_on_host, tensors)) else []


def on_gpu(arguments: Arguments, gpu: Gpu) -> Arguments:
    moved: Arguments = tree_map_only(Tensor, lambda tensor: tensor.to(gpu.device), arguments)
    return moved


@dataclass(frozen=True)
class Extent:
    """What the memory of a call depends on."""

    # Calls of one kind take the same way through the model.
    kind: Hashable
    shapes: tuple[tuple[int, ...], ...]
    # What its arguments take on the GPU, once they are there.
    held_bytes: int

    @staticmethod
    def of(module: torch.nn.Module, arguments: Arguments, gpu: Gpu) -> "Extent":
        flags: set[Hashable] = {module, torch.is_grad_enabled(), torch.is_autocast_enabled()}
        shapes, objects = {}, []
        for path, leaf in leaves_of(arguments):
            if isinstance(leaf, Tensor) and not leaf.is_nested:
                shapes[repr(path)] = tuple(leaf.shape)
                flags.add((path, leaf.dim(), leaf.dtype))
            elif isinstance(leaf, bool):
                flags.add((path, leaf))
            elif holds_data(leaf):
                objects.append(leaf)
        # What objects hold counts as one more dimension, as that of a cache grows with its tokens.
        if in_objects := bytes_in(objects, gpu):
            shapes["objects"] = (in_objects,)
            flags.add("objects")
        ordered = tuple(shape for _, shape in sorted(shapes.items()))
        to_come = sum(tensor.nbytes for tensor in to_be_moved(arguments, gpu))
        return Extent(frozenset(flags), ordered, bytes_in(arguments, gpu) + to_come)

    def growth_from(self, other: "Extent") -> float:
        """By how much its inputs are larger than those of a call of the same kind."""
        factors = (
            math.prod(max(1.0, own / max(1, others)) for own, others in zip(*shapes))
            for shapes in zip(self.shapes, other.shapes)
        )
        return max(factors, default=1.0)


def bytes_in(value: Any, gpu: Gpu) -> int:
    """A small view of a large tensor counts only for itself."""
    tensors = (each for each in tensors_in(value) if has_memory(each) and gpu.holds(each))
    sizes = {
        (key_of(each), each.storage_offset()): min(each.nbytes, each.untyped_storage().nbytes())
        for each in tensors
    }
    return sum(sizes.values())
