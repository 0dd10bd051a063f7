"""Each program runs plainly and then with `graphed`, and must give the same values to the bit."""

import copy
import dataclasses
import types

import lanecast
import pytest
import torch
from lanecast.torch import graphed
from torch import nn
from torch.nn.functional import mse_loss

pytestmark = pytest.mark.filterwarnings(
    "error::lanecast.LanecastWarning", "ignore:Detected call of `lr_scheduler.step"
)
# The calls of one kind that run plainly before the first replay.
PLAIN = 3


@pytest.fixture
def compare(device):
    """Runs `program(wrap, device)` both ways, and gives the graphed steps."""

    def both_ways(program):
        steps = []

        def wrap(step, *examples):
            steps.append(graphed(step, *examples))
            return steps[-1]

        outcomes = []
        for wrapper in (lambda step, *examples: step, wrap):
            torch.manual_seed(0)
            outcomes.append([program(wrapper, device), torch.rand(4, device=device), torch.rand(4)])
        torch.testing.assert_close(*outcomes, rtol=0, atol=0, equal_nan=True)
        return steps[0] if len(steps) == 1 else steps

    return both_ways


def network(device):
    layers = nn.Linear(8, 32), nn.BatchNorm1d(32), nn.GELU(), nn.Dropout(0.2), nn.Linear(32, 8)
    return nn.Sequential(*layers).to(device)


def batches(device, count, rows=16):
    return [(x, x.roll(1, 1)) for x in torch.randn(count, rows, 8, device=device)]


def training_step(model, optimiser):
    def step(x, y):
        optimiser.zero_grad()
        loss = mse_loss(model(x), y)
        loss.backward()
        optimiser.step()
        return loss

    return step


@pytest.mark.parametrize("is_inside", [True, False])
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_training_with_a_schedule_mixed_precision_and_a_short_last_batch(dtype, is_inside, compare):
    def program(wrap, device):
        model = network(device)
        adam = torch.optim.AdamW(model.parameters(), 1e-2)
        schedule = torch.optim.lr_scheduler.LambdaLR(adam, lambda count: min(1, count / 12))
        # It overflows at first, and again as it grows.
        scaler = torch.amp.GradScaler(
            device, 2.0**20, growth_interval=3, enabled=dtype == torch.half
        )

        def update():
            scaler.unscale_(adam)
            nn.utils.clip_grad_norm_(model.parameters(), 0.1)
            scaler.step(adam)
            scaler.update()
            schedule.step()
            adam.zero_grad()

        def step(x, y):
            with torch.autocast(device, dtype):
                loss = mse_loss(model(x), y)
            scaler.scale(loss).backward()
            if is_inside:
                update()
            return {"loss": loss}

        data, step, losses = batches(device, 6) + batches(device, 1, rows=5), wrap(step), []
        for batch in data * 5:
            losses.append(step(*batch)["loss"])
            if not is_inside:
                update()
        assert losses[-2] < losses[5]
        return losses, model.state_dict(), adam.state_dict()["state"], scaler.get_scale()

    assert compare(program).plain_calls == 2 * PLAIN


@pytest.mark.parametrize("kind", ["SGD", "Adam", "RMSprop", "Adagrad"])
def test_checkpoints_are_whole_and_can_be_loaded_at_any_time(kind, compare):
    def program(wrap, device):
        model, data = network(device), batches(device, 6)
        optimiser = getattr(torch.optim, kind)(model.parameters(), 1e-2)
        step, outcome = wrap(training_step(model, optimiser), *data[0]), []
        saved = [copy.deepcopy((model.state_dict(), optimiser.state_dict()))]
        for checkpoint in (0, 1, 0):
            outcome.append([step(*batch) for batch in data])
            saved.append(copy.deepcopy((model.state_dict(), optimiser.state_dict())))
            model.load_state_dict(saved[checkpoint][0])
            optimiser.load_state_dict(saved[checkpoint][1])
        return outcome, [(weights, state["state"]) for weights, state in saved]

    assert compare(program).plain_calls == PLAIN


def test_an_autocast_around_the_making_stays_on(device):
    def losses(wrap):
        torch.manual_seed(0)
        model = network(device)
        step = wrap(training_step(model, torch.optim.Adam(model.parameters())))
        return torch.stack([step(*batch) for batch in batches(device, 8)])

    def made_under_autocast(step):
        with torch.autocast(device, torch.bfloat16):
            return graphed(step)

    assert torch.equal(losses(made_under_autocast), losses(torch.autocast(device, torch.bfloat16)))


@pytest.mark.parametrize("set_to_none", [True, False])
def test_gradients_add_up_and_may_be_kept(set_to_none, compare):
    def program(wrap, device):
        model, kept = network(device), []
        optimiser = torch.optim.SGD(model.parameters(), 0.1)
        step = wrap(lambda x, y: mse_loss(model(x), y).backward())
        for count, batch in enumerate(batches(device, 24), 1):
            step(*batch)
            kept.append(model[0].weight.grad)
            if count % 3 == 0:
                optimiser.step()
                optimiser.zero_grad(set_to_none)
        return kept, model.state_dict()

    assert compare(program).replays >= 18


def test_gradients_that_share_one_block_all_add_up(compare):
    """cuDNN gives those of a recurrent network in this way."""

    def program(wrap, device):
        model = nn.Linear(8, 8).to(device)
        weight, bias = torch.zeros(72, device=device).split([64, 8])
        model.weight.grad, model.bias.grad = weight.view(8, 8), bias
        step = wrap(lambda x, y: mse_loss(model(x), y).backward())
        for batch in batches(device, 8):
            step(*batch)
        return weight, bias

    assert compare(program).plain_calls == PLAIN


@pytest.mark.parametrize("is_written", [True, False])
def test_an_argument_may_be_a_part_of_a_tensor_that_the_step_uses(is_written, compare):
    def program(wrap, device):
        table = torch.randn(9, 4, device=device)
        step = wrap(lambda row: (table[0].add_(row) if is_written else table[0] + row) * 2)
        return [step(row) for row in table[1:]], table

    assert compare(program).replays == (0 if is_written else 8 - PLAIN)


def test_weights_may_be_changed_in_place_after_the_optimiser(compare):
    def program(wrap, device):
        model = network(device)
        average = copy.deepcopy(model).requires_grad_(False)
        train = training_step(model, torch.optim.Adam(model.parameters(), 0.1))

        def step(x, y):
            loss = train(x, y)
            for kept, weight in zip(average.parameters(), model.parameters()):
                kept.data.lerp_(weight.data.clamp_(-0.3, 0.3), 0.1)
            return loss

        step = wrap(step)
        return [step(*batch) for batch in batches(device, 8)], average.state_dict()

    assert compare(program).plain_calls == PLAIN


def test_two_optimisers_take_turns_by_a_flag(compare):
    def program(wrap, device):
        models = network(device), network(device)
        optimisers = {name: torch.optim.Adam(it.parameters()) for name, it in zip("ab", models)}

        def step(x, y, *, turn):
            optimisers[turn].zero_grad()
            loss = mse_loss(models[1](models[0](x)), y)
            loss.backward()
            optimisers[turn].step()
            return loss.detach()

        step = wrap(step)
        return [step(*batch, turn=turn) for batch in batches(device, 8) for turn in "ab"]

    assert compare(program).plain_calls == 2 * PLAIN


@dataclasses.dataclass(slots=True)
class Settings:
    weight: float = 1.0


class Defaults:
    weight = 1.0


weight = 1.0
CHANGES = {
    "evaluation": lambda it: it.model.eval(),
    "a rate of dropout": lambda it: setattr(it.model[3], "p", 0.5),
    "a frozen layer": lambda it: it.model[0].requires_grad_(False),
    "a new layer": lambda it: it.model.append(nn.Tanh()),
    "moved weights": lambda it: it.model.double().float(),
    "a hook": lambda it: it.model[0].register_forward_hook(lambda _, __, out: out * 2),
    "a gradient's hook": lambda it: it.model[0].weight.register_hook(torch.neg),
    "a new forward": lambda it: setattr(it.model[2], "forward", torch.sin),
    "a new optimiser": lambda it: setattr(it, "optimiser", torch.optim.SGD(it.model.parameters())),
    "a global": lambda it: globals().update(weight=2.0),
    "a closure": lambda it: it.set_enclosed(2.0),
    "an item": lambda it: it.table.update(weight=2.0),
    "a slot": lambda it: setattr(it.settings, "weight", 2.0),
    "a class's default": lambda it: setattr(Defaults, "weight", 2.0),
    "a hidden default": lambda it: setattr(it.defaults, "weight", 2.0),
    "another tensor": lambda it: setattr(it, "tensor", it.tensor * 2),
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_a_change_to_what_the_step_reads_is_followed(change, compare):
    def program(wrap, device):
        global weight
        weight = enclosed = Defaults.weight = 1.0

        def set_enclosed(value):
            nonlocal enclosed
            enclosed = value

        it = types.SimpleNamespace(model=network(device), tensor=torch.ones((), device=device))
        it.optimiser, it.set_enclosed = torch.optim.Adam(it.model.parameters()), set_enclosed
        it.table, it.settings, it.defaults = {"weight": 1.0}, Settings(), Defaults()

        def step(x, y):
            it.optimiser.zero_grad()
            factor = (
                weight * enclosed * it.table["weight"] * it.settings.weight * it.defaults.weight
            )
            loss = mse_loss(it.model(x), y) * factor * it.tensor
            loss.backward()
            it.optimiser.step()
            return loss

        step, data = wrap(step), batches(device, 6)
        before = [step(*batch) for batch in data]
        change(it)
        return before, [step(*batch) for batch in data], it.model.state_dict()

    assert 2 <= compare(program).replays - (6 - PLAIN) <= 4


def test_a_trainers_own_bookkeeping_does_not_stand_in_the_way(compare):
    class Trainer:
        def __init__(self, device):
            self.model, self.step, self.history = network(device), 0, []
            self.optimiser = torch.optim.Adam(self.model.parameters())

        def learn(self, batch):
            self.optimiser.zero_grad()
            loss = mse_loss(self.model(batch["x"]), batch["y"])
            loss.backward()
            self.optimiser.step()
            return loss

    def program(wrap, device):
        trainer = Trainer(device)
        learn = wrap(trainer.learn)
        for x, y in batches(device, 8):
            trainer.history.append(learn({"x": x, "y": y}).item())
            trainer.step += 1
        return trainer.history

    assert compare(program).plain_calls == PLAIN


def test_other_shapes_are_never_broadcast_and_results_are_the_callers_own(compare):
    def program(wrap, device):
        model, x = network(device).eval(), torch.randn(16, 8, device=device)
        step = wrap(torch.no_grad()(model), x)
        return [step(x[:rows] * scale) for scale in range(6) for rows in (16, 1)]

    assert compare(program).replays == 6 - PLAIN


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_writes_to_a_cache_and_to_arguments_happen_once(mode, compare):
    def program(wrap, device):
        cache, position = torch.zeros(12, 8, device=device), torch.zeros(1, device=device).long()

        def step(x, position):
            cache.index_copy_(0, position, x + cache.sum(0))
            position += 1
            return cache

        step = wrap(step)
        with mode():
            assert all(step(x, position) is cache for x in torch.randn(12, 1, 8, device=device))
        return cache, position

    assert compare(program).plain_calls == PLAIN


def test_an_argument_that_shares_what_is_written_runs_plainly(compare):
    def program(wrap, device):
        total, x, y = torch.ones(3, 4, device=device).clone().unbind()
        total, x, y = total.clone(), x.clone(), y.clone()
        step = wrap(lambda a, b: (total.add_(1), a.mul_(2), a + b)[-1])
        return [step(*pair) for pair in [(x, y)] * 5 + [(x, x), (x, total), (total, y), (x, y)]]

    assert compare(program).replays == 3


def test_a_step_within_a_step_is_part_of_its_graph(compare):
    def program(wrap, device):
        factors = [2.0]
        inner = wrap(lambda x: x * factors[0])
        outer, x = wrap(lambda x: inner(x) + 1), torch.randn(4, device=device)
        results = [step(x) for step in [inner] * 5 + [outer] * 5]
        factors[0] = 3.0
        return results, outer(x)

    assert [step.replays for step in compare(program)] == [2, 2]


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
def test_a_scripted_model_learns_and_follows_its_mode(compare):
    def program(wrap, device):
        model = torch.jit.script(nn.Sequential(nn.Linear(8, 8), nn.BatchNorm1d(8)).to(device))
        optimiser = torch.optim.SGD(model.parameters(), 0.1)
        step = wrap(lambda x, y: mse_loss(model(x), y).backward())
        with torch.jit.optimized_execution(False):
            for count, batch in enumerate(batches(device, 12)):
                model.train(count < 6)
                step(*batch)
                optimiser.step()
                optimiser.zero_grad()
        return model.state_dict()

    assert compare(program).replays == 7


def test_a_value_that_changes_in_every_call_is_named(compare):
    def program(wrap, device):
        x, results = torch.ones(4, device=device), []
        step = wrap(lambda x: x * beta)
        for beta in range(30):
            results.append(step(x) + beta)
        return results

    with pytest.warns(lanecast.LanecastWarning, match="`beta` changes between calls"):
        assert compare(program).replays == 0


def test_a_late_call_that_cannot_be_replayed_runs_plainly(compare):
    def program(wrap, device):
        step = wrap(lambda x, is_read: x * x.sum().item() if is_read else x + 1)
        return [step(x, count > 5) for count, x in enumerate(torch.randn(14, 4, device=device))]

    with pytest.warns(lanecast.LanecastWarning, match="as it waits for the GPU"):
        assert compare(program).replays == 6 - PLAIN
