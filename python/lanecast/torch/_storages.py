"""Finds the blocks of memory behind tensors, which all views of a tensor share."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor
from torch._ops import OpOverload

# It names a block for as long as any tensor uses that.
Key = int
WORD_BYTES = 8
# PyTorch's allocator hands out multiples of this, and libraries choose their kernels by that.
ALIGNMENT = 512


def aligned(size: int, unit: int = ALIGNMENT) -> int:
    return -(-size // unit) * unit


def copy_on(device: torch.device, tensor: Tensor) -> Tensor:
    """In new memory, even if it is there already."""
    return torch.empty_like(tensor, device=device).copy_(tensor)


def key_of(tensor: Tensor) -> Key:
    key: Key = tensor.untyped_storage()._cdata
    return key


def is_wrapper(kind: type[Tensor]) -> bool:
    """Whether a kind of tensor has operators of its own, as a quantised weight does."""
    return kind.__torch_dispatch__ is not Tensor.__torch_dispatch__


def has_memory(tensor: Tensor) -> bool:
    """Sparse tensors and those that wrap others have none of their own."""
    return tensor.layout == torch.strided and not is_wrapper(type(tensor))


def flat(values: Iterable[Any]) -> list[Any]:
    """An operator's arguments or results, with their lists spelled out."""
    leaves = []
    for value in values:
        leaves += flat(value) if isinstance(value, (list, tuple)) else [value]
    return leaves


def dense(leaves: list[Any]) -> list[Tensor]:
    return [
        leaf
        for leaf in leaves
        if isinstance(leaf, Tensor) and leaf.layout == torch.strided and not leaf.is_nested
    ]


def operands_of(args: Any, kwargs: Any) -> list[Tensor]:
    return dense(flat([*args, *kwargs.values()]))


def written_by(op: OpOverload, args: Any, kwargs: Any) -> list[Tensor]:
    """The arguments whose values the operator says that it changes."""
    if torch.Tag.inplace_view in op.tags:
        return []
    targets = [
        args[index] if index < len(args) else kwargs.get(parameter.name)
        for index, parameter in enumerate(op._schema.arguments)
        if parameter.alias_info is not None and parameter.alias_info.is_write
    ]
    return dense(flat(targets))


def whole(tensor: Tensor) -> Tensor:
    """All of its block, as a flat tensor of its type. This keeps the block alive."""
    with torch.inference_mode(False):
        flat = torch.empty(0, dtype=tensor.dtype, device=tensor.device)
        return flat.set_(tensor.untyped_storage())


def checksums(blocks: dict[Key, Tensor]) -> dict[Key, int]:
    """They show the writes that no operator declares, such as those to running statistics."""
    sums = []
    for block in blocks.values():
        data = block.view(torch.uint8)
        words, rest = data.tensor_split([len(data) - len(data) % WORD_BYTES])
        sums.append(words.view(torch.int64).sum() + rest.sum())
    return dict(zip(blocks, torch.stack(sums).tolist())) if sums else {}
