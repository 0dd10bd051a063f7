"""Runs a model on its example, and leaves no trace of that."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_map

from lanecast.torch._gpu import Gpu
from lanecast.torch._offload.inputs import Arguments, holds_data, on_gpu, to_be_moved
from lanecast.torch._offload.weights import Weight


class Example:
    def __init__(self, model: nn.Module, arguments: Arguments, gpu: Gpu) -> None:
        self.model, self.arguments, self.gpu = model, arguments, gpu

    def fresh(self) -> Arguments:
        """The model may change its inputs, as it does a cache of keys and values."""

        def own_copy(value: Any) -> Any:
            if isinstance(value, Tensor):
                return value.detach().clone()
            return copy.deepcopy(value) if holds_data(value) else value

        copied: Arguments = tree_map(own_copy, self.arguments)
        return on_gpu(copied, self.gpu) if to_be_moved(copied, self.gpu) else copied

    def run(self) -> None:
        args, kwargs = self.fresh()
        self.model(*args, **kwargs)

    @contextmanager
    def without_a_trace(self, kept: list[Weight]) -> Iterator[None]:
        """Puts `kept` on the GPU, and then undoes all changes to them, attributes and seeds."""
        on_host, on_device = torch.get_rng_state(), self.gpu.random_state()
        attributes = [vars(module) for module in self.model.modules()]
        inner = [each for own in attributes for each in own.values() if type(each) in (list, dict)]
        saved = [(each, copy.copy(each)) for each in attributes + inner]
        try:
            for weight in kept:
                weight.keep_on(self.gpu)
            flatten_recurrent_layers(self.model)
            yield
        finally:
            for weight in kept:
                weight.undo_changes()
            for container, contents in saved:
                refill(container, contents)
            torch.set_rng_state(on_host)
            self.gpu.set_random_state(on_device)


def flatten_recurrent_layers(model: nn.Module) -> None:
    """As `model.cuda()` does. Otherwise cuDNN would gather their weights on every call."""
    for module in model.modules():
        if isinstance(module, nn.RNNBase):
            module.flatten_parameters()


def refill(container: list[Any] | dict[Any, Any], contents: Any) -> None:
    container.clear()
    if isinstance(container, list):
        container.extend(contents)
    else:
        container.update(contents)
