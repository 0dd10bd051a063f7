"""On the stand-in GPU, which checks for races and shows each copy and each allocation."""

import gc
import weakref

import lanecast
import pytest
import torch
from fake_gpu import RaceCheck
from lanecast.torch import offload
from lanecast.torch._observer import Observer
from offloaded import LAYER_BYTES, LAYERS, WIDTH, Layer, Stack, assert_same, least_mib, offloaded
from torch import nn


class Copies(Observer):
    """Notes each copy of a layer with `c`, and each layer that runs with `r`."""

    def __init__(self):
        super().__init__()
        self.log = ""

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        self.log += {"copy_": "c", "addmm": "r"}.get(op.__name__.split(".")[0], "")
        return op(*args, **kwargs or {})


def log_of(model, *args):
    with Copies() as copies, torch.no_grad():
        model(*args)
    return copies.log


@pytest.fixture
def slow_layers(gpu):
    """They take as long to run as to copy, so that a second buffer pays."""

    class Slow(Layer):
        def forward(self, x):
            gpu.busy += LAYER_BYTES / 50e9
            return super().forward(x)

    return Stack(Slow)


def test_no_order_of_blocks_and_no_change_of_stream_makes_a_race(gpu, slow_layers):
    x = torch.randn(4, WIDTH)
    plan, _ = offloaded(slow_layers, "cpu", x, profile="h100")
    assert plan.best.buffers > 1
    with RaceCheck(gpu) as check, torch.no_grad():
        for order in (range(LAYERS), range(0, LAYERS, 4), [5, 5, 6, 5], range(LAYERS)):
            with gpu.using(gpu.stream()):
                slow_layers(x, order)
    assert check.faults == []


@pytest.mark.parametrize("order", [range(LAYERS), [*range(LAYERS)] * 2, sorted([*range(20)] * 2)])
def test_a_pass_copies_what_the_plan_says_and_runs_on_into_the_next(gpu, slow_layers, order):
    x = torch.randn(4, WIDTH)
    plan, _ = offloaded(slow_layers, "cpu", x, order, profile="h100")
    copies = plan.best.streamed_bytes // LAYER_BYTES
    assert log_of(slow_layers, x, order).count("c") == copies + plan.best.buffers
    assert log_of(slow_layers, x, order).count("c") == copies


def test_another_order_is_learnt(gpu, slow_layers):
    x, order = torch.randn(4, WIDTH), range(LAYERS - 1, -1, -2)
    plan, _ = offloaded(slow_layers, "cpu", x, profile="h100")
    for _ in range(3):
        log = log_of(slow_layers, x, order)
    resident = {plan.layers["layers"][number]["name"] for number in plan.best.resident}
    assert log.count("c") == sum(f"layers.{index}" not in resident for index in order)
    assert "cc" not in log


def test_resident_blocks_make_way_for_a_larger_input_and_come_back(gpu, slow_layers):
    gpu.peak, small, large = 2 << 20, torch.randn(4, WIDTH), torch.randn(8, WIDTH)
    offload(slow_layers.eval(), small, device_memory="20MiB", profile="h100")

    def copies(x):
        return [log_of(slow_layers, x).count("c") for _ in range(3)][-1]

    usual = copies(small)
    gpu.peak = 8 << 20
    assert usual + 6 <= copies(large) < LAYERS
    assert copies(small) == usual
    gpu.peak = 30 << 20
    with pytest.warns(lanecast.LanecastWarning, match="went over the cap"):
        assert copies(torch.randn(64, WIDTH)) == LAYERS


def test_small_blocks_in_a_row_share_a_copy(gpu):
    pairs = [(nn.Linear(WIDTH, WIDTH // 2), nn.Linear(WIDTH // 2, WIDTH)) for _ in range(LAYERS)]
    model, x = nn.Sequential(Stack(), *sum(pairs, ())), torch.randn(4, WIDTH)
    _, plain = offloaded(model, "cpu", x, spare_mib=0)
    assert_same(model, plain, x)
    log = log_of(model, x)
    assert (log.count("c"), log.count("r")) == (2 * LAYERS, 3 * LAYERS)


@pytest.mark.parametrize("is_garbage", [True, False])
def test_memory_that_is_freed_during_sampling_is_not_taken_for_room(gpu, is_garbage):
    model, x = Stack().eval(), torch.randn(4, WIDTH)
    model.register_buffer("kept", torch.zeros(1 << 20))
    gpu.peak = 8 << 20
    undisturbed = least_mib(model, x)

    # An earlier model of the program's, which either the collector or the program itself frees.
    others = [Layer()]
    others[0].itself, other = [others[0]], weakref.ref(others[0])
    gpu.allocated_bytes = lambda: 256 << 20 if other() else 0
    if is_garbage:
        others.clear()

    def free(*_):
        if other():
            others.clear()
            gc.collect()

    model.register_forward_hook(free)
    assert least_mib(model, x) == undisturbed >= 4 + 8 + 1
