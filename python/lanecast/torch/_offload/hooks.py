"""Wraps the methods of modules.

PyTorch's own hooks would not do. They are skipped on Ctrl-C, and having any makes some of its
layers take other kernels.
"""

import functools
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, NoReturn

from torch import nn

from lanecast._errors import CheckError

Method = Callable[..., Any]
# It gets the wrapped method and its arguments.
Around = Callable[[Method, tuple[Any, ...], dict[str, Any]], Any]
# The first is outside the module's own hooks, and the second for those who call it directly.
CALLS = ("_call_impl", "forward")


class Hook:
    def __init__(self, method: Method, around: Around) -> None:
        # Transformers looks at the signature of `forward`.
        functools.update_wrapper(self, method)
        self.method, self.around = method, around

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.around(self.method, args, kwargs)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.method, name)

    def __reduce_ex__(self, protocol: object) -> NoReturn:
        raise CheckError(
            "an offloaded model cannot be copied or pickled. Use its `state_dict()`, or call "
            "`remove()` on its plan first"
        )


def wrap(module: nn.Module, name: str, around: Around, undo: ExitStack) -> None:
    own = vars(module)
    was_own, hook = name in own, Hook(getattr(module, name), around)

    def unwrap() -> None:
        # Another library may have wrapped it in turn, and goes on calling it.
        hook.around = lambda method, args, kwargs: method(*args, **kwargs)
        if own.get(name) is hook and was_own:
            own[name] = hook.method
        elif own.get(name) is hook:
            del own[name]

    undo.callback(unwrap)
    own[name] = hook


def wrap_calls(module: nn.Module, around: Around, undo: ExitStack) -> None:
    for name in CALLS:
        wrap(module, name, around, undo)
