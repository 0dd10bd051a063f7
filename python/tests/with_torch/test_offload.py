"""An offloaded model gives what the plain one does. These run on a real GPU where there is one."""

import copy
import inspect
import io
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import lanecast
import pytest
import torch
from lanecast.torch import offload
from offloaded import LAYERS, WIDTH, Layer, Stack, assert_same, least_mib, offloaded
from torch import nn


@pytest.fixture
def x(device):
    return torch.randn(4, WIDTH, device=device)


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode, torch.enable_grad])
def test_outputs_are_equal_in_every_mode_and_shape(device, x, mode):
    with mode():
        model = Stack()
        _, plain = offloaded(model, device, x)
        for rows in (4, 1, 64, 4):
            assert_same(model, plain, torch.randn(rows, WIDTH, device=device))


def test_autocast_takes_each_layers_own_weights(device, x):
    model = Stack()
    _, plain = offloaded(model, device, x)
    with torch.no_grad(), torch.autocast(device, torch.bfloat16):
        assert_same(model, plain, x)


ORDERS = {
    "skipped": range(0, LAYERS, 3),
    "twice in a row": sorted([*range(LAYERS)] * 2),
    "two rounds": [*range(LAYERS)] * 2,
    "backwards": range(LAYERS - 1, -1, -1),
    "one": [7],
    "none": [],
}


@pytest.mark.parametrize("sampled", ["skipped", "twice in a row", "two rounds"])
def test_blocks_may_run_in_any_order_whatever_the_example_did(device, x, sampled):
    model = Stack()
    _, plain = offloaded(model, device, x, ORDERS[sampled], spare_mib=4)
    for order in ORDERS.values():
        assert_same(model, plain, x, order)


def test_a_part_of_the_model_may_be_called_by_itself(device, x):
    model = Stack()
    _, plain = offloaded(model, device, x)
    for ours, theirs in zip(model.layers, plain.layers):
        assert_same(ours, theirs, x)
        assert_same(ours.linear, theirs.linear, x)
    assert_same(model.forward, plain.forward, x)
    assert inspect.signature(model.forward) == inspect.signature(plain.forward)


class Tangled(Stack):
    def __init__(self):
        super().__init__()
        self.embedding, self.head = nn.Embedding(600, WIDTH), nn.Linear(WIDTH, 600)
        self.head.weight = self.embedding.weight
        self.positions, self.table = nn.Embedding(300, WIDTH), Table()
        self.layers[5].linear.weight.data = self.layers[6].linear.weight.data
        self.layers[9] = self.layers[8]
        self.never_called = nn.Sequential(nn.Linear(WIDTH, 128), nn.Linear(128, WIDTH))
        self.recurrent = nn.LSTM(WIDTH, WIDTH)

    def forward(self, ids):
        x = self.embedding(ids) + self.positions.weight[: len(ids)]
        rows = self.table(len(ids))
        for part in self.never_called:
            x = part(x)
        return self.head(self.recurrent(super().forward(x) + rows)[0])


class Table(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("rows", torch.randn(300, WIDTH))

    def forward(self, count):
        return self.rows[:count]


def test_weights_may_be_tied_or_be_used_outside_their_modules(device):
    model, ids = Tangled(), torch.arange(5, device=device)
    plan, plain = offloaded(model, device, ids)
    with torch.no_grad():
        assert_same(model, plain, ids)
    streamable = {layer["name"] for layer in plan.layers["layers"]}
    assert {"never_called.0 to never_called.1", "layers.8"} <= streamable
    assert not {"positions", "table", "embedding"} & set(" ".join(streamable).split())
    plan.remove()
    assert model.head.weight is model.embedding.weight
    assert model.layers[5].linear.weight.data_ptr() == model.layers[6].linear.weight.data_ptr()


def test_a_layer_that_uses_its_parts_weights_streams_whole(device):
    layer = nn.TransformerEncoderLayer(256, 4, 1024, batch_first=True)
    model = nn.TransformerEncoder(layer, 8, enable_nested_tensor=False)
    x = torch.randn(2, 8, 256, device=device)
    plan, plain = offloaded(model, device, x)
    assert sum(layer["weights"] > 3e6 for layer in plan.layers["layers"]) == 8
    assert_same(model, plain, x)
    with torch.no_grad():
        assert_same(model, plain, x)


def test_convolutions_keep_their_layout_and_their_statistics(device):
    stages = [(nn.Conv2d(128, 128, 3, padding=1), nn.BatchNorm2d(128)) for _ in range(LAYERS)]
    model = nn.Sequential(*sum(stages, ())).to(memory_format=torch.channels_last)
    model(torch.randn(2, 128, 4, 4))
    x = torch.randn(2, 128, 4, 4, device=device)
    _, plain = offloaded(model, device, x, spare_mib=3)
    assert_same(model, plain, x)
    assert model[0].weight.stride() == plain[0].weight.stride()


class Counting(Layer):
    def __init__(self):
        super().__init__()
        self.register_buffer("calls", torch.zeros(()))
        self.register_buffer("hidden", torch.zeros(WIDTH))
        self.history = []

    def forward(self, x):
        self.calls += 1
        self.hidden.data.add_(1)
        self.history.append(torch.rand(()).item())
        return super().forward(x) * self.calls.rsqrt() + self.hidden


def test_buffers_that_change_go_on_from_where_they_were_before_sampling(device, x):
    model = Stack(Counting)
    _, plain = offloaded(model, device, x)
    assert model.layers[0].history == []
    assert_same(model, plain, x)
    assert model.layers[3].calls == 3


def test_sampling_draws_no_random_numbers_and_spares_the_example(device, x):
    model = nn.Sequential(nn.ReLU(inplace=True), Stack(Counting)).eval()
    state, given = torch.get_rng_state(), x.clone()
    offload(model, x)
    assert torch.equal(torch.get_rng_state(), state) and torch.equal(x, given)


@pytest.mark.parametrize("failure", [ValueError, KeyboardInterrupt])
def test_a_failure_in_mid_pass_leaves_the_model_fit(device, x, failure):
    model = Stack()
    _, plain = offloaded(model, device, x)

    def fail(*_):
        raise failure

    for index in (0, 11, LAYERS - 1):
        with model.layers[index].linear.register_forward_hook(fail), pytest.raises(failure):
            model(x)
        assert_same(model, plain, x)


def test_ctrl_c_may_come_at_any_line_of_ours(device, x):
    model, order = Stack(), [3, 4, 20]
    _, plain = offloaded(model, device, x, order, spare_mib=1)

    def interrupted_at(line):
        lines = iter(range(line))

        def trace(frame, event, _):
            # Python looks for signals when it enters a function.
            if "_offload/" in frame.f_code.co_filename and next(lines, None) is None:
                raise KeyboardInterrupt

        try:
            sys.settrace(trace)
            model(x, order)
        except KeyboardInterrupt:
            return True
        finally:
            sys.settrace(None)
        return False

    line = 0
    with torch.no_grad():
        while interrupted_at(line):
            assert torch.equal(model(x, order), plain(x, order))
            assert torch.equal(model.layers[4].linear.weight, plain.layers[4].linear.weight)
            line += 1
    assert line > 50


def test_threads_take_turns(device, x):
    model, results = Stack(), []
    _, plain = offloaded(model, device, x)
    threads = [threading.Thread(target=lambda: results.append(model(x))) for _ in range(4)]
    for step in (threading.Thread.start, threading.Thread.join):
        for thread in threads:
            step(thread)
    assert len(results) == 4 and all(torch.equal(each, plain(x)) for each in results)


def test_the_state_dict_is_whole_and_can_be_saved_and_loaded(device, x):
    model, other = Stack(), Stack().eval().to(device)
    _, plain = offloaded(model, device, x)
    model(x)
    file = io.BytesIO()
    torch.save(model.state_dict(), file)
    saved = torch.load(io.BytesIO(file.getvalue()), map_location=device)
    torch.testing.assert_close(saved, plain.state_dict(), rtol=0, atol=0)
    assert file.tell() < 1.01 * sum(each.nbytes for each in saved.values())

    model.load_state_dict(other.state_dict())
    assert_same(model, other, x)


def test_weights_can_be_read_and_changed_between_calls(device, x):
    model = Stack()
    _, plain = offloaded(model, device, x)
    assert {each.device for each in model.parameters()} == {x.device}
    assert model.to(device) is model
    model(x)
    for each in (model, plain):
        with torch.no_grad():
            each.layers[0].linear.weight.mul_(2)
            each.layers[1].linear.weight[3].zero_()
            each.layers[2].linear.weight.data += 0.01
            each.layers[3].linear.bias = nn.Parameter(torch.ones(WIDTH, device=device))
            each.state_dict()["layers.4.linear.bias"].fill_(2)
    assert_same(model, plain, x)
    assert model.layers[0].linear.weight.sum() == plain.layers[0].linear.weight.sum()


@pytest.mark.parametrize("is_on_gpu", [False, True])
def test_remove_puts_the_model_back(device, x, is_on_gpu):
    home = device if is_on_gpu else "cpu"
    model = Stack(Counting).eval().to(home)
    before = copy.deepcopy(model)
    tensors, attributes = model.state_dict(keep_vars=True), set(vars(model.layers[0]))
    plan, _ = offloaded(model, device, x)
    model(x)
    before(x.to(home))
    plan.remove()
    plan.remove()
    assert all(each is tensors[name] for name, each in model.state_dict(keep_vars=True).items())
    torch.testing.assert_close(model.state_dict(), before.state_dict(), rtol=0, atol=0)
    assert set(vars(model.layers[0])) == attributes
    model.train()(x.to(home)).sum().backward()
    assert model.layers[0].linear.weight.grad.any()


def test_the_least_cap_that_the_error_names_will_do(device, x):
    model = Stack().eval()
    plain = copy.deepcopy(model).to(device)
    plain(x)
    least = least_mib(model, x)
    assert type(model.layers[0].linear.weight) is nn.Parameter
    with pytest.raises(lanecast.InputError, match=f"would do is {least} MiB"):
        offload(model, x, device_memory=f"{least - 1}MiB")
    offload(model, x, device_memory=f"{least}MiB")
    with torch.no_grad():
        assert_same(model, plain, x)


@pytest.mark.parametrize("ending", ["toml", "json"])
def test_the_saved_layers_give_the_same_plan(device, x, tmp_path, ending):
    plan, _ = offloaded(Stack(), device, x, [0, 1, 2, 0, *range(3, 20)], profile="h100")
    plan.save(tmp_path / f"layers.{ending}")
    again = lanecast.offload(
        tmp_path / f"layers.{ending}", profile="h100", device_memory=plan.offloading.cap_bytes
    )
    assert again.best == plan.best
    with pytest.raises(lanecast.OutputError):
        plan.save(tmp_path / "missing" / "layers.toml")


def test_a_model_that_is_frozen_later_can_feed_one_that_trains(device, x):
    model, head = Stack(), nn.Linear(WIDTH, 1).to(device)
    plan, _ = offloaded(model, device, x)
    head(model.requires_grad_(False)(x)).sum().backward()
    plan.remove()
    assert head.weight.grad.any() and not any(each.requires_grad for each in model.parameters())


def test_training_is_refused(device, x):
    model = Stack()
    with pytest.raises(lanecast.InputError, match="eval"):
        offload(model, x)
    _, plain = offloaded(model, device, x)
    with pytest.raises(lanecast.CheckError, match="cannot be trained"):
        model(x).sum().backward()
    with pytest.raises(lanecast.CheckError, match="cannot be trained"):
        model.train()(x)
    assert_same(model.eval(), plain, x)


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_compiling_and_tracing_are_refused(device, x):
    model = Stack()
    _, plain = offloaded(model, device, x)
    with pytest.raises(lanecast.CheckError, match="compiled"):
        torch.compile(model, backend="eager")(x)
    with pytest.raises(lanecast.CheckError, match="traced"):
        torch.jit.trace(model, x)
    assert_same(model, plain, x)


def test_a_model_with_threads_of_its_own_is_refused(device, x):
    class Threaded(Stack):
        def forward(self, x):
            with ThreadPoolExecutor() as pool:
                return pool.submit(super().forward, x).result()

    with pytest.raises(lanecast.InputError, match="other threads"):
        offload(Threaded().eval(), x)


def test_what_would_lose_the_weights_is_refused(device, x):
    model = Stack()
    _, plain = offloaded(model, device, x)
    for change in (model.half, model.layers[0].linear.double, lambda: copy.deepcopy(model)):
        with pytest.raises(lanecast.CheckError, match="remove"):
            change()
    with pytest.raises(lanecast.InputError, match="offloaded already"):
        offload(model, x)
    assert_same(model, plain, x)
    with torch.device("meta"), pytest.raises(lanecast.InputError, match="has no values"):
        offload(Stack().eval(), x)


MISDEEDS = {
    "changes its weights": lambda linear: linear.weight.detach().mul_(2),
    "hands its weights on": lambda linear: linear.weight[0],
    "hands its weights": lambda linear: linear.bias,
}


@pytest.mark.parametrize("mode", [torch.no_grad, torch.enable_grad])
@pytest.mark.parametrize("fault", MISDEEDS)
def test_a_block_that_does_what_the_example_did_not_show_is_refused(device, x, fault, mode):
    model, taken = Stack(), []
    plan, plain = offloaded(model, device, x)
    linear = model.layers[4].linear
    with linear.register_forward_hook(lambda *_: taken.append(MISDEEDS[fault](linear))), mode():
        for _ in range(2):
            with pytest.raises(lanecast.CheckError, match=f"`layers.4` {fault}"):
                model(x)
    plan.remove()
    assert_same(model.to(device), plain, x)
