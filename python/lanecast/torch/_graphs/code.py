"""Notes the Python code that a step runs, and the names that this code uses."""

import contextlib
import dis
import functools
import inspect
import os
import sys
import sysconfig
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from types import CodeType, FrameType
from typing import Any

import torch

PACKAGES = ("site-packages", "dist-packages")
PYTHON = sysconfig.get_path("stdlib")
FRAMEWORK = tuple(
    f"{folder}{os.sep}" for folder in (Path(torch.__file__).parent, Path(__file__).parents[2])
)
# `zero_grad` names all of an optimiser's settings, and the graph depends on none of them.
OPTIMISER = inspect.getfile(torch.optim.Optimizer)
# The function through which every call of compiled code goes.
COMPILED = "compile_wrapper"
# What an import runs is no part of the step.
IMPORTING = "_find_and_load"
# With these, code reads attributes whose names it does not contain.
REFLECTION = {"getattr", "vars", "__dict__", "asdict", "astuple"}
# They hand a tensor's values to Python without any operator.
SILENT_READS = {"tolist", "numpy"}


def is_installed(file: str) -> bool:
    return any(folder in file for folder in PACKAGES)


def is_framework(file: str) -> bool:
    """Whether it is Python's, PyTorch's or lanecast's. Their globals hold no state of a step's."""
    is_python = file.startswith((PYTHON, "<frozen")) and not is_installed(file)
    return is_python or file.startswith(FRAMEWORK)


@dataclass
class Names:
    variables: set[str] = field(default_factory=set)
    attributes: set[str] = field(default_factory=set)
    # Attributes that are only called: `optimiser.step()` does not read a counter `self.step`.
    methods: set[str] = field(default_factory=set)


@functools.lru_cache(maxsize=4096)
def names_in(code: CodeType) -> Names:
    names = Names(attributes={value for value in code.co_consts if isinstance(value, str)})
    for instruction in dis.get_instructions(code):
        kind, name = instruction.opname, instruction.argval
        if kind == "LOAD_METHOD" or (kind == "LOAD_ATTR" and "|self" in instruction.argrepr):
            names.methods.add(name)
        elif kind.endswith(("_ATTR", "IMPORT_FROM")):
            names.attributes.add(name)
        elif kind.endswith(("_GLOBAL", "_NAME")):
            names.variables.add(name)
    return names


class Code:
    """All that has run in the calls that were followed."""

    def __init__(self) -> None:
        # Each function's code, with its globals.
        self.functions: dict[CodeType, dict[str, Any]] = {}
        self.is_compiled = False

    @contextlib.contextmanager
    def followed(self, on_read: Callable[[torch.Tensor], None] | None = None) -> Iterator[None]:
        """`on_read` is told of each tensor whose values Python takes without an operator."""

        imports = 0

        def note(frame: FrameType, event: str, called: Any) -> None:
            nonlocal imports
            if frame.f_code.co_name == IMPORTING:
                imports += (event == "call") - (event == "return")
            elif event == "call" and not imports:
                self.functions[frame.f_code] = frame.f_globals
                if frame.f_code.co_name == COMPILED:
                    self.is_compiled = True
                    sys.setprofile(None)
            elif event == "c_call" and on_read and called.__name__ in SILENT_READS:
                if isinstance(called.__self__, torch.Tensor):
                    on_read(called.__self__)

        sys.setprofile(note)
        try:
            yield
        finally:
            sys.setprofile(None)

    def include(self, other: "Code") -> None:
        self.functions |= other.functions
        self.is_compiled |= other.is_compiled

    def names(self) -> Names:
        """The attributes and methods that any of it names."""
        names = Names()
        for code in self.functions:
            if code.co_filename != OPTIMISER:
                names.attributes |= names_in(code).attributes
                names.methods |= names_in(code).methods
        return names

    def variables(self) -> Iterator[tuple[dict[str, Any], str]]:
        """The globals that it uses outside the framework, each after its module's namespace."""
        for code, namespace in self.functions.items():
            if not is_framework(code.co_filename):
                yield from ((namespace, name) for name in sorted(names_in(code).variables))

    def reflects(self) -> bool:
        """Whether the user's own code may read any attribute at all."""
        own = [
            names_in(code)
            for code in self.functions
            if not is_framework(code.co_filename) and not is_installed(code.co_filename)
        ]
        return any(REFLECTION & (each.variables | each.attributes | each.methods) for each in own)


@contextlib.contextmanager
def unfollowed() -> Iterator[None]:
    follower = sys.getprofile()
    sys.setprofile(None)
    try:
        yield
    finally:
        sys.setprofile(follower)
