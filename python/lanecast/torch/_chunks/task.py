"""A task is one call of the user's function, with arguments that are still on the host."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from lanecast._errors import InputError
from lanecast.torch._chunks.trees import Path, Tree, spelled
from lanecast.torch._rows import row_bytes

Function = Callable[..., Any]
# One tensor for each input of a task, in its order.
Chunk = list[Tensor]


class Task:
    """Its inputs are the tensors that have rows. All other arguments are passed as they are."""

    def __init__(self, function: Function, args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
        self.function, self.positional = function, len(args)
        self.arguments = Tree({**dict(enumerate(args)), **kwargs}, lambda tensor: tensor.dim() > 0)
        self.inputs = {path: tensor.detach() for path, tensor in self.arguments.tensors.items()}
        if not self.inputs:
            raise InputError("give a dense tensor on the host, whose first dimension can be cut")
        for path, tensor in self.inputs.items():
            if not tensor.is_cpu or tensor.layout != torch.strided:
                raise InputError(
                    f"{name_of(path)}: give a dense tensor on the host. Bind one that is not to be "
                    "cut to the function, as with functools.partial"
                )

    def common_rows(self) -> int:
        (first, rows), *others = ((path, len(tensor)) for path, tensor in self.inputs.items())
        for path, own in others:
            if own != rows:
                raise InputError(
                    f"the inputs have unequal rows: {name_of(first)} has {rows}, and "
                    f"{name_of(path)} has {own}. Bind one that is not to be cut to the function"
                )
        return rows

    def row_bytes(self) -> int:
        return sum(map(row_bytes, self.inputs.values()))

    def part(self, start: int, stop: int) -> Chunk:
        return [tensor[start:stop] for tensor in self.inputs.values()]

    def on(self, chunk: Chunk) -> "Task":
        """The same call with other inputs on the host."""
        return Task(self.function, *self.arguments_with(chunk))

    def call(self, chunk: Chunk) -> Any:
        args, kwargs = self.arguments_with(chunk)
        return self.function(*args, **kwargs)

    def arguments_with(self, chunk: Chunk) -> tuple[list[Any], dict[str, Any]]:
        arguments = self.arguments.holding(chunk)
        return [arguments.pop(index) for index in range(self.positional)], arguments


def name_of(path: Path) -> str:
    first, *rest = path
    return spelled(first if isinstance(first, str) else f"argument {first + 1}", tuple(rest))
