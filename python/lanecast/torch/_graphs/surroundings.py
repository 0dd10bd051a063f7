"""Finds the Python state that a step can reach, by the names that its code uses."""

import contextlib
import functools
import logging
import operator
import pickle
import random
import sys
from collections import deque
from collections.abc import Iterable, Iterator
from types import BuiltinMethodType, FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any

import torch
from torch import Tensor

from lanecast.torch._graphs.code import Code, is_framework
from lanecast.torch._graphs.gradients import parameters_among
from lanecast.torch._graphs.refusal import Refusal
from lanecast.torch._graphs.updates import UPDATERS
from lanecast.torch._graphs.watches import CONSTANTS, Attributes, Measures, Slots, first_changed
from lanecast.torch._storages import has_memory

# Checking more than this before each replay would take longer than most steps do.
MOST_VALUES = 200_000
# A NumPy array up to this size is taken for settings, and its values are watched.
SMALL_ARRAY_BYTES = 64 << 10
# No step's values depend on what is inside these.
OPAQUE = (*CONSTANTS, logging.Logger, type(sys.stdout))


class Surroundings:
    """A snapshot, which keeps all that is in it alive."""

    def __init__(self, code: Code, roots: Iterable[tuple[str, object]]) -> None:
        self.tensors: list[Tensor] = []
        # Optimisers, loss scalers and schedulers.
        self.updaters: list[object] = []
        self.iterators: list[str] = []
        self.generators = Measures(pickle.dumps)

        self._slots = Slots()
        self._lengths, self._sets = Measures(len), Measures(frozenset)
        self._arrays = Measures(operator.methodcaller("tobytes"))
        self._addresses = Measures(Tensor.data_ptr)
        self._needs_gradient = Measures(operator.attrgetter("requires_grad"))
        self._group_counts = Measures(lambda optimiser: len(optimiser.param_groups))

        self._names, self._reflects = code.names(), code.reflects()
        self._waiting = deque(roots)
        for namespace, name in code.variables():
            if name in namespace:
                self._watch(name, namespace, name)
        self._explore()
        self.parameters = parameters_among(self.tensors)

    def changed(self) -> str | None:
        """The name of a value that is no longer as it was, such as `model.training`."""
        return first_changed(
            (
                self._slots,
                self._lengths,
                self._addresses,
                self._needs_gradient,
                self._sets,
                self._arrays,
                self._group_counts,
            )
        )

    def learners(self) -> set[int]:
        """The identities of its optimisers, schedulers, scalers and parameters."""
        return {*map(id, self.updaters), *map(id, self.parameters)}

    def _explore(self) -> None:
        # It holds the objects, so that no number is used twice.
        seen: dict[int, object] = {}
        while self._waiting:
            name, value = self._waiting.popleft()
            if id(value) not in seen and not isinstance(value, OPAQUE):
                seen[id(value)] = value
                self._visit(name, value)

    def _watch(self, name: str, holder: Any, key: object) -> None:
        if len(self._slots.names) == MOST_VALUES:
            raise Refusal(
                f"it can reach over {MOST_VALUES} Python values, such as `{name}`, and each would "
                "have to be checked before every replay. Give it only what it needs"
            )
        self._slots.add(name, holder, key)
        self._waiting.append((name, holder[key]))

    def _visit(self, name: str, value: Any) -> None:
        if isinstance(value, Tensor):
            self._visit_tensor(name, value)
        elif isinstance(value, (FunctionType, MethodType, BuiltinMethodType, functools.partial)):
            self._visit_function(name, value)
        elif isinstance(value, (staticmethod, classmethod, property)):
            function = value.fget if isinstance(value, property) else value.__func__
            self._waiting.append((name, function))
        elif isinstance(value, (type, ModuleType)):
            self._visit_namespace(name, value)
        elif isinstance(value, random.Random) or type(value).__module__.startswith("numpy.random"):
            # One that is seeded by the system has no state to compare.
            with contextlib.suppress(NotImplementedError):
                self.generators.add(name, value)
        elif isinstance(value, Iterator):
            self.iterators.append(name)
        elif type(value).__module__ == "numpy":
            if hasattr(value, "tobytes") and value.nbytes <= SMALL_ARRAY_BYTES:
                self._arrays.add(name, value)
        else:
            self._visit_items(name, value)
            self._visit_attributes(name, value)
            if isinstance(value, UPDATERS):
                self._visit_updater(name, value)
            if isinstance(value, torch.jit.ScriptModule):
                self._visit_scripted(name, value)

    def _visit_tensor(self, name: str, tensor: Tensor) -> None:
        self.tensors.append(tensor)
        self._needs_gradient.add(name, tensor)
        if has_memory(tensor):
            self._addresses.add(name, tensor)
        self._watch_named(name, vars(tensor))
        for hooks in ("_backward_hooks", "_post_accumulate_grad_hooks"):
            if tensor.requires_grad:
                self._watch(f"the hooks of {name}", Attributes(tensor), hooks)

    def _visit_function(self, name: str, function: Any) -> None:
        if isinstance(function, functools.partial):
            parts = (function.func, function.args, function.keywords)
            self._waiting.extend((name, part) for part in parts)
        elif isinstance(function, FunctionType):
            for variable, cell in zip(function.__code__.co_freevars, function.__closure__ or ()):
                self._watch(variable, Attributes(cell), "cell_contents")
            defaults = (function.__defaults__, function.__kwdefaults__)
            self._waiting.extend((f"the defaults of {name}", each) for each in defaults)
            self._watch_named(name, vars(function))
        else:
            self._waiting.append((name, function.__self__))
            self._waiting.append((name, getattr(function, "__func__", None)))

    def _visit_namespace(self, name: str, owner: type | ModuleType) -> None:
        module = owner if isinstance(owner, ModuleType) else sys.modules.get(owner.__module__)
        if module is not None and module.__name__ != "__main__":
            if is_framework(getattr(module, "__file__", None) or "<frozen>"):
                return
        self._watch_named(name, vars(owner))
        if isinstance(owner, type):
            self._waiting.extend((base.__name__, base) for base in owner.__bases__)

    def _visit_items(self, name: str, value: object) -> None:
        if isinstance(value, dict):
            self._lengths.add(name, value)
            # A subclass may compute its items, or make those that are missing.
            holder = (
                value if type(value).__module__ in ("builtins", "collections") else Items(value)
            )
            for key in dict.keys(value):
                self._watch(item_name(name, key), holder, key)
        elif isinstance(value, (list, deque)):
            self._lengths.add(name, value)
            for index in range(len(value)):
                self._watch(f"{name}[{index}]", value, index)
        elif isinstance(value, tuple):
            self._waiting.extend((f"{name}[{index}]", item) for index, item in enumerate(value))
        elif isinstance(value, set):
            self._sets.add(name, value)

    def _visit_attributes(self, name: str, value: object) -> None:
        kind = type(value)
        self._waiting.append((kind.__name__, kind))
        namespace = namespace_of(value)
        if isinstance(namespace, dict):
            # An updater changes its own attributes, in calls that are no part of the graph.
            is_updater = isinstance(value, UPDATERS)
            self._watch_named(name, namespace, reads_any=not is_updater)
            if not is_updater:
                # A new attribute may hide one of the class, or take the place of a default.
                self._lengths.add(f"{name}.__dict__", namespace)
        for owner in kind.__mro__:
            for key in vars(owner).keys() & self._names.attributes:
                if "__slots__" in vars(owner) and isinstance(
                    vars(owner)[key], MemberDescriptorType
                ):
                    self._watch(f"{name}.{key}", Attributes(value), key)

    def _watch_named(self, name: str, namespace: Any, reads_any: bool = False) -> None:
        names = self._names
        for key, value in list(namespace.items()):
            is_called = key in names.methods or key == "__call__"
            is_read = key in names.attributes or (reads_any and self._reflects)
            if is_read or (is_called and not isinstance(value, CONSTANTS)):
                self._watch(f"{name}.{key}", namespace, key)

    def _visit_scripted(self, name: str, module: torch.nn.Module) -> None:
        """Its state is in C++."""
        for path, part in module.named_modules(prefix=name):
            self._watch(f"{path}.training", Attributes(part), "training")
        self._waiting.extend([*module.named_parameters(name), *module.named_buffers(name)])

    def _visit_updater(self, name: str, updater: object) -> None:
        self.updaters.append(updater)
        if isinstance(updater, torch.optim.Optimizer):
            self._group_counts.add(f"{name}.param_groups", updater)
            for group in updater.param_groups:
                self._waiting.extend((f"a parameter of {name}", each) for each in group["params"])


class Items:
    """What a subclass of dict really holds."""

    def __init__(self, mapping: dict[Any, Any]) -> None:
        self.mapping = mapping

    def __getitem__(self, key: object) -> object:
        return dict.__getitem__(self.mapping, key)


def namespace_of(value: object) -> object:
    try:
        return vars(value)
    # One without a dict may answer for it with an error of its own.
    except Exception:
        return None


def item_name(name: str, key: object) -> str:
    """The parts of a module are named as the user writes them."""
    owner, _, last = name.rpartition(".")
    if last in ("_modules", "_parameters", "_buffers"):
        return f"{owner}.{key}"
    return f"{name}[{key!r}]" if isinstance(key, CONSTANTS) else f"an item of {name}"
