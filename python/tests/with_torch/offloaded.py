"""Models for the tests of `offload`, each awkward in one way."""

import copy
import re

import lanecast
import lanecast.torch
import pytest
import torch
from torch import nn

WIDTH = 512
LAYER_BYTES = 4 * WIDTH * (WIDTH + 1)
LAYERS = 30


class Layer(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(WIDTH, WIDTH)

    def forward(self, x):
        return x + self.linear(x).tanh()


class Stack(nn.Module):
    """It runs its layers in the `order` that it is given."""

    def __init__(self, layer=Layer):
        super().__init__()
        self.layers = nn.ModuleList(layer() for _ in range(LAYERS))

    def forward(self, x, order=range(LAYERS)):
        for index in order:
            x = self.layers[index](x)
        return x


def least_mib(model, *example):
    with pytest.raises(lanecast.InputError, match="too small") as refusal:
        lanecast.torch.offload(model, *example, device_memory=1)
    return int(re.search(r"would do is (\d+) MiB", str(refusal.value))[1])


def offloaded(model, device, *example, spare_mib=8, **options):
    """The plan under a cap with little to spare, and a plain copy of the model on the GPU."""
    plain = copy.deepcopy(model.eval()).to(device)
    # The first call takes the libraries' workspaces.
    with torch.no_grad():
        copy.deepcopy(model).to(device)(*copy.deepcopy(example))
    cap = f"{least_mib(model, *example) + spare_mib}MiB"
    plan = lanecast.torch.offload(model, *example, device_memory=cap, **options)
    assert plan.best.buffers > 0
    return plan, plain


def assert_same(model, plain, *args, **kwargs):
    for _ in range(3):
        torch.testing.assert_close(model(*args, **kwargs), plain(*args, **kwargs), rtol=0, atol=0)
