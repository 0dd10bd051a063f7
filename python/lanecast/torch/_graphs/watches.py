"""Tells quickly whether any of thousands of Python values has changed, and then which."""

import itertools
import operator
from collections.abc import Callable, Iterable
from typing import Any

import torch

# Values that are as good as the same if they are equal.
CONSTANTS = (
    *(type(None), bool, int, float, complex, str, bytes, range),
    *(torch.dtype, torch.device, torch.Size, torch.layout, torch.memory_format),
)


def is_same(one: object, other: object) -> bool:
    if one is other:
        return True
    if type(one) is not type(other):
        return False
    if isinstance(one, tuple) and isinstance(other, tuple):
        return len(one) == len(other) and all(map(is_same, one, other))
    return isinstance(one, CONSTANTS) and one == other


class Slots:
    """Variables, attributes and items, each of which must go on holding the same object."""

    def __init__(self) -> None:
        self.names: list[str] = []
        self.holders: list[Any] = []
        self.keys: list[object] = []
        self.values: list[object] = []

    def add(self, name: str, holder: Any, key: object) -> None:
        self.names.append(name)
        self.holders.append(holder)
        self.keys.append(key)
        self.values.append(holder[key])

    def changed(self) -> str | None:
        try:
            if all(map(operator.is_, map(operator.getitem, self.holders, self.keys), self.values)):
                return None
        except LookupError:
            pass
        for index, (holder, key) in enumerate(zip(self.holders, self.keys)):
            try:
                value = holder[key]
            except LookupError:
                return self.names[index]
            if not is_same(value, self.values[index]):
                return self.names[index]
            self.values[index] = value
        return None


class Measures:
    """Objects of which one function must go on giving an equal value, such as their length."""

    def __init__(self, measure: Callable[[Any], object]) -> None:
        self.measure = measure
        self.names: list[str] = []
        self.objects: list[object] = []
        self.values: list[object] = []

    def add(self, name: str, measured: object) -> None:
        self.names.append(name)
        self.objects.append(measured)
        self.values.append(self.measure(measured))

    def renew(self) -> None:
        self.values = list(map(self.measure, self.objects))

    def changed(self) -> str | None:
        values = list(map(self.measure, self.objects))
        if values == self.values:
            return None
        return next(itertools.compress(self.names, map(operator.ne, values, self.values)))


class Attributes:
    """An object's attributes as items, for those that are in no dict. A missing one is None."""

    def __init__(self, owner: object) -> None:
        self.owner = owner

    def __getitem__(self, name: str) -> object:
        try:
            return getattr(self.owner, name)
        # An empty cell raises the second.
        except (AttributeError, ValueError):
            return None


def first_changed(watches: Iterable[Slots | Measures]) -> str | None:
    return next(filter(None, (watch.changed() for watch in watches)), None)
