"""Finds the tensors in nested tuples, lists, mappings and dataclasses, and replaces them."""

import copy
import dataclasses
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping, MutableMapping, Sequence
from typing import Any

import torch
from torch import Tensor

Path = tuple[Any, ...]


class Tree:
    """A nested value, such as a call's arguments or a `ModelOutput`. NumPy's arrays count too."""

    def __init__(self, value: Any, takes: Callable[[Tensor], bool] = lambda tensor: True) -> None:
        self.value = value
        # Those that it `takes`, and all else that is no container, by the keys that lead to each.
        self.tensors: dict[Path, Tensor] = {}
        self.others: dict[Path, Any] = {}
        for path, found in leaves(value, ()):
            leaf = as_tensor(found)
            if isinstance(leaf, Tensor) and takes(leaf):
                self.tensors[path] = leaf
            else:
                self.others[path] = found

    def holding(self, tensors: Sequence[Tensor]) -> Any:
        """A copy of the value, with these in the places of its own tensors."""
        return replaced(self.value, (), dict(zip(self.tensors, tensors, strict=True)))


def children(value: Any) -> Mapping[Any, Any] | None:
    if isinstance(value, Tensor):
        return None
    if isinstance(value, Mapping):
        return value
    if isinstance(value, (tuple, list)):
        return dict(enumerate(value))
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return None


def leaves(value: Any, path: Path) -> Iterator[tuple[Path, Any]]:
    inside = children(value)
    if inside is None:
        yield path, value
    else:
        for key, child in inside.items():
            yield from leaves(child, (*path, key))


def replaced(value: Any, path: Path, tensors: Mapping[Path, Tensor]) -> Any:
    if path in tensors:
        return tensors[path]
    inside = children(value) or {}
    new = {key: replaced(child, (*path, key), tensors) for key, child in inside.items()}
    if all(new[key] is child for key, child in inside.items()):
        return value
    if isinstance(value, (tuple, list)):
        kind: Any = type(value)
        return kind(*new.values()) if hasattr(value, "_make") else kind(list(new.values()))
    if isinstance(value, Mapping) and not isinstance(value, MutableMapping):
        return new
    clone = copy.copy(value)
    for key, child in new.items():
        if isinstance(clone, MutableMapping):
            clone[key] = child
        else:
            object.__setattr__(clone, key, child)
    return clone


def as_tensor(leaf: Any) -> Any:
    numpy = sys.modules.get("numpy")
    if numpy is None or not isinstance(leaf, numpy.ndarray) or leaf.dtype.kind not in "biufc":
        return leaf
    if any(stride < 0 for stride in leaf.strides):
        leaf = leaf.copy()
    if leaf.flags.writeable:
        return torch.from_numpy(leaf)
    with warnings.catch_warnings():
        # A pipeline only reads its inputs.
        warnings.filterwarnings("ignore", "The given NumPy array is not writable")
        return torch.from_numpy(leaf)


def spelled(name: str, path: Path) -> str:
    return name + "".join(f"[{key!r}]" for key in path)
