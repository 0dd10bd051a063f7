"""What no graph can replay is refused with its cause, and nothing is done twice or left undone."""

import itertools
import random
import weakref

import lanecast
import pytest
import torch
from lanecast.torch import _gpu, graphed
from torch import nn


def appends(model, optimiser):
    losses = []
    return lambda loss: losses.append(loss.detach())


def counts(model, optimiser):
    count = 0

    def extra(loss):
        nonlocal count
        count += 1
        return loss * (count > 100)

    return extra


def takes_the_next(model, optimiser):
    numbers = itertools.count()
    return lambda loss: loss * (next(numbers) > 100)


def draws_from_its_own(model, optimiser):
    generator = random.Random(0)
    return lambda loss: loss * (generator.random() < 0.999)


def draws_from_its_own_on_the_gpu(model, optimiser):
    generator = torch.Generator(model[0].weight.device)
    return lambda loss: torch.empty_like(loss).uniform_(generator=generator)


def keeps_a_method(model, optimiser):
    update = optimiser.step
    return lambda loss: update()


def is_compiled(model, optimiser):
    return torch.compile(lambda loss: loss.detach() * 2, backend="eager")


def differs_in_a_capture(model, optimiser):
    return lambda loss: loss * (1.01 if _gpu.current().is_capturing() else 1)


def differs_unseen(model, optimiser):
    memory = bytearray(1)

    def extra(loss):
        memory[0] += 1
        return loss * memory[0]

    return extra


CAUSES = {
    "it changes `losses` in Python": appends,
    "it changes `count` in Python": counts,
    "`numbers`, an iterator": takes_the_next,
    "random numbers from `generator`": draws_from_its_own,
    "draws from a generator of its own in": draws_from_its_own_on_the_gpu,
    "random numbers in Python": lambda *_: lambda loss: loss * (random.random() < 0.999),
    "steps a SGD by a way that cannot be followed": keeps_a_method,
    "reduce-overhead": is_compiled,
    "differs from the plain step in its result 1, by 1.00%": differs_in_a_capture,
    "differs from call to call, first at aten.mul": differs_unseen,
    "returns a new float": lambda *_: lambda loss: loss.item(),
    r"waits for the GPU in \w+\.py:\d+": lambda *_: lambda loss: bool(loss > 0),
    "takes a closure": lambda model, optimiser: lambda loss: optimiser.step(lambda: None),
    "sparse": lambda *_: lambda loss: loss.detach().view(1).to_sparse().sum(),
}


@pytest.mark.parametrize(("cause", "make_extra"), CAUSES.items(), ids=CAUSES)
def test_a_refusal_comes_early_and_leaves_the_training_as_it_was(cause, make_extra, device):
    def trainer():
        torch.manual_seed(0)
        model = nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4), nn.Dropout()).to(device)
        optimiser = torch.optim.SGD(model.parameters(), 0.1, momentum=0.9)
        extra, x = make_extra(model, optimiser), torch.randn(8, 4, device=device)

        def step():
            optimiser.zero_grad()
            loss = model(x).square().mean()
            loss.backward()
            optimiser.step()
            return loss, extra(loss)

        def state():
            gradients = [each.grad for each in model.parameters()]
            return model.state_dict(), gradients, torch.rand(4, device=device)

        return step, state

    step, state = trainer()
    wrapped = graphed(step)
    with pytest.raises(lanecast.CheckError, match=cause):
        for _ in range(4):
            wrapped()
    # The program may go on without the graph.
    step()
    actual = state()

    step, state = trainer()
    for _ in range(wrapped.plain_calls + 1):
        step()
    torch.testing.assert_close(actual, state(), rtol=0, atol=0)


@pytest.mark.parametrize("calls", [1, 5])
def test_a_backward_pass_into_the_step_is_refused_and_not_dropped(calls, device):
    backbone, head = nn.Linear(4, 4).to(device), nn.Linear(4, 1).to(device)
    step = graphed(backbone)
    features = [step(torch.ones(4, device=device)) for _ in range(calls)]
    with pytest.raises(lanecast.CheckError, match="make_graphed_callables"):
        head(features[-1]).backward()


def test_arguments_that_a_replay_would_leave_unchanged_are_refused(device):
    x = torch.ones(4, device=device)
    for cause, step, argument in [
        ("changes a list or a dict", lambda it: it.update(x=it["x"] + 1), {"x": x}),
        ("requires a gradient", lambda it: it.sum().backward(), x.clone().requires_grad_()),
    ]:
        wrapped = graphed(step)
        with pytest.raises(lanecast.CheckError, match=cause):
            for _ in range(4):
                wrapped(argument)


def test_a_parameter_that_cannot_be_reached_is_refused_and_not_left_without_gradients(device):
    weight = torch.ones(4, device=device, requires_grad=True)
    hidden = weakref.ref(weight)
    step = graphed(lambda: hidden().square().sum().backward())
    with pytest.raises(lanecast.CheckError, match="no variable of its own leads to"):
        for _ in range(4):
            weight.grad = None
            step()


def test_gradients_that_the_step_also_reaches_as_one_tensor_are_refused(device):
    weight, joined = torch.ones(4, device=device, requires_grad=True), torch.zeros(8, device=device)
    weight.grad = joined[:4]

    @graphed
    def step():
        weight.square().sum().backward()
        # It has no effect until the eleventh call.
        joined.clamp_(max=20)

    with pytest.raises(lanecast.CheckError, match="its gradients through another tensor"):
        for _ in range(4):
            step()


def test_a_tensor_that_the_host_computes_with_is_refused(device):
    rate = torch.ones(()) if device == "cuda" else _gpu.current().pin(torch.ones(()))
    step, x = graphed(lambda x: x * rate), torch.ones(4, device=device)
    with pytest.raises(lanecast.CheckError, match="a tensor on the host in test_graphed_refusals"):
        for _ in range(4):
            step(x)
