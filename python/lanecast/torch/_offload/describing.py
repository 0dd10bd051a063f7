"""Writes a model's layer file with no GPU, from the shapes that `describe` finds."""

import functools
from contextlib import ExitStack
from typing import Any

import torch
from torch import nn

from lanecast.torch._describe.entry import record
from lanecast.torch._describe.recorder import Recorder
from lanecast.torch._offload.blocks import Block, Lessons, blocks_of, is_in_a_list
from lanecast.torch._offload.grouping import Group
from lanecast.torch._offload.hooks import Method, wrap_calls
from lanecast.torch._offload.planning import identities_of
from lanecast.torch._offload.weights import weights_of

# The host's time for a block's copy and its events, as it is measured in PyTorch.
COPY_ISSUE_TIME = "50 us"


def describe_layers(model: nn.Module, /, *example: Any, **named_example: Any) -> dict[str, Any]:
    """The content of a layer file for inference with `model`. It needs no GPU and no weights.

    with torch.device("meta"):
        model = Model().eval()
    layers = describe_layers(model, torch.empty(8, 1024))
    lanecast.whatif(layers, vary={"profile": ["l4", "a100", "h100"]})
    """
    recorder = Recorder()
    # Where in the recorded operations each module's calls begin and end.
    calls: list[tuple[nn.Module, int, int]] = []

    def noting(module: nn.Module, method: Method, args: Any, kwargs: Any) -> Any:
        first = len(recorder.writer.ops)
        result = method(*args, **kwargs)
        calls.append((module, first, len(recorder.writer.ops)))
        return result

    def step(*args: Any, **kwargs: Any) -> None:
        calls.clear()
        model(*args, **kwargs)

    with ExitStack() as undo, torch.no_grad():
        for module in model.modules():
            wrap_calls(module, functools.partial(noting, module), undo)
        schedule = record(recorder, step, example, named_example)

    called = {module for module, _, _ in calls}
    groups = {block.module: Group([block]) for block in called_blocks(model, called)}
    ops, done = schedule["ops"], 0
    stretches: list[tuple[Group | None, list[Any]]] = []
    for module, first, end in calls:
        if module in groups and first >= done:
            stretches += [(None, ops[done:first]), (groups[module], ops[first:end])]
            done = end
    stretches = [each for each in [*stretches, (None, ops[done:])] if each[1]]

    layers = identities_of([group for group, _ in stretches])
    streamable = sum(layer.get("weights", 0) for layer in layers)
    return {
        "version": 1,
        "activations": schedule.peak_bytes - streamable,
        "copy_issue_time": COPY_ISSUE_TIME,
        "layers": [layer | {"kernels": own} for layer, (_, own) in zip(layers, stretches)],
    }


def called_blocks(model: nn.Module, called: set[nn.Module]) -> list[Block]:
    """A layer that never calls one of its parts is taken to use that part's weights itself."""
    weights = weights_of(model)
    lessons = Lessons(divided={module for module in model.modules() if module not in called})
    for name, module in model.named_modules():
        is_layer = module in called and is_in_a_list(name)
        if is_layer and any(is_unused(part, called) for part in module.children()):
            lessons.whole.add(type(module))
    return blocks_of(model, weights, lessons)


def is_unused(module: nn.Module, called: set[nn.Module]) -> bool:
    return called.isdisjoint(module.modules()) and any(True for _ in module.parameters())
