"""Knows the tensors that the function returns, and how each is put together from its chunks."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

from torch import Tensor

from lanecast._errors import InputError
from lanecast.torch._chunks.task import Chunk, Task
from lanecast.torch._chunks.trees import Path, Tree, spelled
from lanecast.torch._rows import empty_on, kind

Combine = Callable[[Tensor, Tensor], Tensor]
Joining: TypeAlias = Literal["rows", "joined", "sum", "max", "min"] | Combine
# One choice for all of a result, or one for each of its parts.
Joinings: TypeAlias = Joining | Mapping[Any, "Joinings"] | Sequence["Joinings"]
Flags: TypeAlias = bool | Mapping[Any, "Flags"] | Sequence["Flags"]
WORDS = ("rows", "joined", "sum", "max", "min")


class Part(NamedTuple):
    """One tensor of the result."""

    path: Path
    # It holds no data, and shows the shape, type and layout of one chunk's.
    like: Tensor
    joining: Joining
    stays_on_gpu: bool

    @property
    def name(self) -> str:
        return spelled("the result", self.path)

    @property
    def is_reduced(self) -> bool:
        return self.joining not in ("rows", "joined")

    @property
    def crosses_by_chunk(self) -> bool:
        return not (self.is_reduced or self.stays_on_gpu)

    def described(self, tensor: Tensor) -> str:
        return (
            f"{list(tensor.shape)} {tensor.dtype}" if self.is_reduced else f"rows of {kind(tensor)}"
        )


class Result:
    """The form of the function's result, as its first call showed it."""

    def __init__(self, first: Tree, joinings: Joinings, on_gpu: Flags) -> None:
        likes = [empty_on("meta", tensor) for tensor in first.tensors.values()]
        self.form = Tree(first.holding(likes))
        chosen = zip(
            for_each(first, joinings, "rows", "outputs"), for_each(first, on_gpu, False, "on_gpu")
        )
        self.parts = [
            Part(path, like, *own) for path, like, own in zip(first.tensors, likes, chosen)
        ]
        for part in self.parts:
            if not (part.joining in WORDS or callable(part.joining)):
                raise InputError(
                    f"outputs: give a function or one of {WORDS}, not {part.joining!r}"
                )

    def of(self, task: Task, chunk: Chunk) -> list[Tensor]:
        """Calls the function, and gives the parts of its result."""
        tensors = called(task, chunk).tensors
        if list(tensors) != list(self.form.tensors):
            names = [
                [spelled("the result", path) for path in each]
                for each in (self.form.tensors, tensors)
            ]
            raise InputError(f"function: it returned {names[0]}, and now {names[1]}")
        for part, tensor in zip(self.parts, tensors.values()):
            refuse_unfit(part, tensor, len(chunk[0]))
        return list(tensors.values())


def called(task: Task, chunk: Chunk) -> Tree:
    tree, device = Tree(task.call(chunk)), chunk[0].device
    for path, other in tree.others.items():
        if not (other is None or isinstance(other, str)):
            raise InputError(
                f"function: {spelled('the result', path)} is a {type(other).__name__}, which "
                "cannot be put together from chunks; return tensors, or give use_cache=False"
            )
    if not tree.tensors:
        raise InputError("function: it returned no tensor")
    for path, tensor in tree.tensors.items():
        if tensor.device != device:
            raise InputError(
                f"function: {spelled('the result', path)} is on {tensor.device}, not {device}"
            )
    return tree


def refuse_unfit(part: Part, tensor: Tensor, rows: int) -> None:
    if not part.is_reduced and (
        tensor.dim() == 0 or (part.joining == "rows" and len(tensor) != rows)
    ):
        raise InputError(
            f"function: for {rows} rows, {part.name} has the shape {list(tensor.shape)}. If there "
            "is not a row of output for each row of input, say with `outputs` how the chunks' "
            "results are put together: 'joined', 'sum', 'max', 'min' or a function"
        )
    fixed = slice(None) if part.is_reduced else slice(1, None)
    if tensor.shape[fixed] != part.like.shape[fixed] or tensor.dtype != part.like.dtype:
        raise InputError(
            f"function: {part.name} had {part.described(part.like)}, "
            f"and now has {part.described(tensor)}"
        )


def for_each(tree: Tree, choices: Any, default: Any, option: str) -> list[Any]:
    """The choice for each tensor: that of the nearest container which has one."""
    given = Tree(choices).others
    for start in given:
        if not any(path[: len(start)] == start for path in [*tree.tensors, *tree.others]):
            raise InputError(f"{option}: there is no {spelled('result', start)}")

    def choice_for(path: Path) -> Any:
        return next(
            (choice for start, choice in given.items() if path[: len(start)] == start), default
        )

    return [choice_for(path) for path in tree.tensors]
