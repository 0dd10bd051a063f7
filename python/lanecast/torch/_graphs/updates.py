"""Catches the calls of optimisers, loss scalers and schedulers, which are never captured.

They keep their settings and their counts in Python, and a checkpoint replaces their tensors. So a
step's graph is cut at each such call, and a replay makes the call itself. The values are then the
plain step's to the last bit, with any optimiser and any schedule.
"""

import contextlib
import functools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch.amp.grad_scaler import GradScaler
from torch.optim.lr_scheduler import LRScheduler

from lanecast.torch._graphs.autocast import Autocast

METHODS: dict[type, tuple[str, ...]] = {
    torch.optim.Optimizer: ("step",),
    GradScaler: ("unscale_", "step", "update"),
    LRScheduler: ("step",),
}
UPDATERS = tuple(METHODS)


@dataclass(frozen=True)
class Update:
    owner: object
    method: str
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    autocast: Autocast

    def run(self) -> object:
        with self.autocast.entered():
            return getattr(self.owner, self.method)(*self.args, **self.kwargs)

    @property
    def applies_gradients(self) -> bool:
        return self.method == "step" and not isinstance(self.owner, LRScheduler)

    def __str__(self) -> str:
        return f"{type(self.owner).__name__}.{self.method}"


@contextlib.contextmanager
def diverted(
    updaters: Iterable[object], device_type: str, handle: Callable[[Update], object]
) -> Iterator[None]:
    """Gives the calls of `updaters` to `handle`, which may run them or leave them out."""
    is_handling = False

    def diversion(owner: object, method: str) -> Callable[..., object]:
        original = getattr(owner, method)

        @functools.wraps(original)
        def call(*args: Any, **kwargs: Any) -> object:
            nonlocal is_handling
            if is_handling:
                return original(*args, **kwargs)
            is_handling = True
            try:
                return handle(Update(owner, method, args, kwargs, Autocast.now(device_type)))
            finally:
                is_handling = False

        return call

    with contextlib.ExitStack() as undo:
        for owner in updaters:
            for method in next(METHODS[kind] for kind in METHODS if isinstance(owner, kind)):
                undo.enter_context(replaced(owner, method, diversion(owner, method)))
        yield


@contextlib.contextmanager
def replaced(owner: object, name: str, value: object) -> Iterator[None]:
    namespace = vars(owner)
    original = namespace.get(name)
    namespace[name] = value
    try:
        yield
    finally:
        if original is None:
            del namespace[name]
        else:
            namespace[name] = original
