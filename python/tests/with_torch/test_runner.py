"""Every plan gives the uncut result, with no race and no memory freed too early."""

import functools
import itertools

import pytest
import torch
from fake_gpu import Event, FakeGpu, RaceCheck
from lanecast.torch._chunks.destinations import OnHost
from lanecast.torch._chunks.memory import PinnedMemory
from lanecast.torch._chunks.result import Result
from lanecast.torch._chunks.runner import Cut
from lanecast.torch._chunks.sampling import Sampler
from lanecast.torch._chunks.task import Task
from lanecast.torch._chunks.trees import Tree


def with_fixed_buffers():
    """As a compiled model or a graph has them."""
    kept = []

    def function(x):
        if not kept:
            kept.extend([torch.empty(23, 4), torch.empty(23, 4)])
        given, result = (buffer[: len(x)] for buffer in kept)
        return torch.mul(given.copy_(x), 2, out=result)

    return function


def with_cached_cast():
    """As autocast keeps that of a weight."""
    cast = functools.cache(lambda: torch.arange(4).float())
    return lambda x: x * cast()


FUNCTIONS = {
    "fixed buffers": with_fixed_buffers,
    "a cached cast": with_cached_cast,
    "new": lambda: lambda x: x * 2 + 1,
    "in place": lambda: lambda x: x.mul_(2),
    "a strided view": lambda: lambda x: x[:, ::2],
    "ever more rows": lambda: lambda x: x.repeat_interleave(x[:, 0].long() // 16, dim=0),
}
CUTS = [
    Cut(*each) for each in itertools.product([2, 11, 99], [1, 3], ["depth", "breadth", "stages"])
] + [Cut(2, 2, "skewed"), Cut(11, 3, "skewed")]


def run(gpu, cut, function, x, y, stages_input=False):
    task, runner = Task(function, [x], {}), Sampler(PinnedMemory(gpu, 1 << 20)).runner(cut)
    result = Result(Tree(y), "joined", False)
    return lambda: runner.run(
        task, task.inputs if stages_input else (), result, [OnHost(lambda _: y, len(y))]
    )


def faults_of(make_function, cut, stages_input=False, stages_output=False):
    gpu, data = FakeGpu(), torch.arange(23 * 4.0).view(23, 4)
    expected, function = make_function()(data.clone()), make_function()
    x = data if stages_input else gpu.pin(data)
    y = torch.empty(expected.shape) if stages_output else gpu.pinned(expected.shape, expected)
    once = run(gpu, cut, function, x, y, stages_input)
    with RaceCheck(gpu) as check:
        for _ in range(2):
            y.copy_(torch.tensor(-1.0))
            once()
        taken = torch.empty(y.shape).copy_(y)
    assert torch.equal(taken, expected) and gpu.current is gpu.callers
    return set(check.faults)


@pytest.mark.parametrize("function", FUNCTIONS.values(), ids=FUNCTIONS)
@pytest.mark.parametrize("staging", list(itertools.product([False, True], repeat=2)))
def test_every_plan_is_safe(function, staging):
    for cut in CUTS:
        assert not faults_of(function, cut, *staging), cut


def test_the_check_sees_a_missing_wait(monkeypatch):
    monkeypatch.setattr(Event, "wait", lambda event, stream: None)
    assert faults_of(FUNCTIONS["new"], Cut(2, 3, "stages")) == {"a race"}


def test_an_error_leaves_no_work_under_way():
    gpu, calls = FakeGpu(), itertools.count()
    x, y = (gpu.pinned((20, 4), torch.empty(0)) for _ in range(2))
    once = run(gpu, Cut(2, 3, "stages"), lambda x: x * (1 / (5 - next(calls))), x, y)
    with RaceCheck(gpu) as check:
        with pytest.raises(ZeroDivisionError):
            once()
        x.copy_(y)
    assert not check.faults and gpu.current is gpu.callers
