"""Runs the plain step and its graph from the same state, compares them, and undoes both.

The optimisers are left out of both runs, as they are no part of the graph. The gradients that they
would have been given are compared instead.
"""

import math
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor
from torch.utils import _pytree as pytree

from lanecast.torch._graphs.calls import Call, Step
from lanecast.torch._graphs.gradients import assign, gradients_of
from lanecast.torch._graphs.graph import Graph
from lanecast.torch._graphs.refusal import Refusal
from lanecast.torch._graphs.updates import Update, diverted
from lanecast.torch._rounding import differences, is_inexact

Handler = Callable[[Update], None]
# What a run left behind, by name. The tensors of one name are judged together.
Outcome = list[tuple[str, list[Tensor | None]]]
# Tensors are compared in parts of this many values, to bound the memory that it takes.
PART_VALUES = 1 << 22


def prove(graph: Graph, step: Step, call: Call, allowance: float) -> None:
    """`allowance` is the share by which rounding may make the two differ."""

    def plain(handle: Handler) -> Any:
        with diverted(graph.updaters, graph.gpu.device.type, handle):
            return call.made(step)

    expected = tried(graph, call, plain)
    actual = tried(graph, call, lambda handle: graph.replay(call, handle))
    if [name for name, _ in actual] != [name for name, _ in expected]:
        raise Refusal("it takes another course while it is captured")
    for (name, own), (_, others) in zip(actual, expected):
        if (off := distance(own, others)) > allowance:
            how = f"by {off:.2%}" if math.isfinite(off) else "outright"
            raise Refusal(
                f"its replay differs from the plain step in {name}, {how}. The step depends on "
                "something that cannot be seen from Python, or does other work while it is captured"
            )


def tried(graph: Graph, call: Call, run: Callable[[Handler], Any]) -> Outcome:
    gpu, parameters = graph.gpu, graph.parameters
    gradients, random_state = gradients_of(parameters), gpu.random_state()
    state = [graph.lasting[key] for key in sorted(graph.written)]
    state += [call.tensors[index] for index in graph.written_arguments]
    state += graph.summed_among(gradients)
    saved = [tensor.detach().clone() for tensor in state]
    outcome: Outcome = []

    def note_gradients(update: Update) -> None:
        if update.applies_gradients:
            outcome.append((f"the gradients for {update}", copies(gradients_of(parameters))))

    try:
        leaves = pytree.tree_leaves(run(note_gradients))
        gpu.synchronize()
        for index, leaf in enumerate(filter(torch.is_tensor, leaves)):
            outcome.append((f"its result {index}", copies([leaf])))
        outcome.append(("the gradients", copies(gradients_of(parameters))))
        outcome.append(("the random state", [gpu.random_state()]))
        for tensor, before in list(zip(state, saved))[: len(state) - len(graph.summed)]:
            outcome.append(("a tensor that it changes", [change(tensor, before)]))
        return outcome
    finally:
        gpu.synchronize()
        with torch.no_grad():
            for tensor, before in zip(state, saved):
                tensor.copy_(before)
        assign(parameters, gradients)
        gpu.set_random_state(random_state)


def copies(tensors: Iterable[Tensor | None]) -> list[Tensor | None]:
    return [None if tensor is None else tensor.detach().clone() for tensor in tensors]


def change(tensor: Tensor, before: Tensor) -> Tensor:
    """With zeros where it is as it was, so that a cache's old entries cannot hide a wrong one."""
    return torch.where(tensor == before, torch.zeros_like(before), tensor.detach())


def distance(actual: list[Tensor | None], expected: list[Tensor | None]) -> float:
    """The size of the difference, as a share of the size of all that was expected."""
    off_squared = size_squared = 0.0
    for own, other in zip(actual, expected):
        if own is None or other is None:
            if own is not other:
                return math.inf
        elif (own.shape, own.dtype) != (other.shape, other.dtype):
            return math.inf
        elif is_inexact(other):
            for parts in zip(own.flatten().split(PART_VALUES), other.flatten().split(PART_VALUES)):
                off, size = differences(*parts)
                off_squared += float(off.square().sum())
                size_squared += float(size.square().sum())
        elif not torch.equal(own, other):
            return math.inf
    if off_squared == 0:
        return 0
    return math.sqrt(off_squared / size_squared) if size_squared else math.inf
