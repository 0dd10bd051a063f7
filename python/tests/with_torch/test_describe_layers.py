"""A layer file is made with no GPU and no weights."""

import lanecast
import pytest
import torch
from lanecast.torch import describe, describe_layers
from offloaded import LAYER_BYTES, LAYERS, WIDTH, Stack
from torch import nn


def test_each_block_has_its_weights_and_its_kernels():
    with torch.device("meta"):
        model = Stack().eval()
    x, order = torch.empty(16384, WIDTH), [*range(LAYERS), 0]
    described = describe_layers(model, x, order)
    *once, again = described["layers"]
    assert [layer["weights"] for layer in once] == [LAYER_BYTES] * LAYERS
    assert again["same_weights_as"] == 0

    with torch.no_grad():
        schedule = describe(model, x, order)
    plan = lanecast.offload(described, profile="a100").best
    assert plan.device_bytes == schedule.peak_bytes
    whole = lanecast.simulate(schedule, profile="a100").total_us
    assert plan.pass_us == pytest.approx(whole, rel=0.02)


def test_a_layer_that_never_calls_a_part_is_not_divided():
    with torch.device("meta"):
        model = nn.Sequential(*(nn.TransformerEncoderLayer(256, 4) for _ in range(4))).eval()
    layers = describe_layers(model, torch.empty(8, 2, 256))["layers"]
    streamable = sum(layer["weights"] for layer in layers)
    assert streamable == pytest.approx(sum(each.nbytes for each in model.parameters()), rel=0.003)
