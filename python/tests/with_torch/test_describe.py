"""`describe` needs no GPU, so all of it runs here."""

import copy
import json

import lanecast
import pytest
import torch
from lanecast.torch import describe
from torch import nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

MIB = 1 << 20
BF16 = torch.bfloat16


def meta(*shape, **settings):
    return torch.empty(*shape, device="meta", **settings)


def shapes(schedule, kind):
    return [op[kind] for op in schedule["ops"] if kind in op]


def sizes(schedule):
    return [(it["m"], it["n"], it["k"], it["precision"]) for it in shapes(schedule, "product")]


def operators(schedule):
    return [op["name"].removeprefix("aten::") for op in schedule["ops"] if op["op"] == "kernel"]


def copies(schedule):
    return [(op["direction"], op["bytes"]) for op in schedule["ops"] if op["op"] == "copy"]


@pytest.mark.parametrize("mode", [torch.enable_grad, torch.no_grad, torch.inference_mode])
def test_a_layer_is_one_product_in_any_mode(mode):
    layer = nn.Linear(64, 32, device="meta")
    with mode():
        assert sizes(describe(layer, meta(4, 8, 64))) == [(32, 32, 64, "fp32")]


def test_the_backward_pass_has_a_product_for_each_gradient():
    layer = nn.Linear(64, 32, device="meta")
    schedule = describe(lambda x: layer(x).sum().backward(), meta(8, 64, requires_grad=True))
    assert sorted(size[:3] for size in sizes(schedule)) == [(8, 32, 64), (8, 64, 32), (32, 64, 8)]


def test_it_is_priced_on_gpus_that_nobody_has_and_saved_as_json(tmp_path):
    schedule = describe(torch.mm, meta(8192, 8192, dtype=BF16), meta(8192, 8192, dtype=BF16))
    file = tmp_path / "step.json"
    file.write_text(json.dumps(schedule))
    for given in schedule, file:
        study = lanecast.whatif(given, price={"t4": 0.1, "l4": 0.8, "h100": 3})
        t4, l4, h100 = study.points
        assert "no bf16" in t4.cannot_run
        # An H100 sustains about 690 of its 989 TFLOP/s.
        assert h100.total_us == pytest.approx(2 * 8192**3 / 690e6, rel=0.1)
        assert l4.fits and study.cheapest == {"profile": "h100"}


@pytest.mark.parametrize("device", ["cuda", "meta"])
def test_autocast_narrows_products_and_each_weight_once(device):
    layer = nn.Linear(64, 64, bias=False, device="meta")

    def step(x):
        with torch.autocast(device, BF16):
            hidden = layer(layer(x))
            assert (hidden.dtype, hidden.softmax(-1).dtype) == (BF16, torch.float32)
            with torch.autocast(device, enabled=False):
                layer(x)

    schedule = describe(step, meta(8, 64))
    assert [size[3] for size in sizes(schedule)] == ["bf16", "bf16", "fp32"]
    # The input, the weight, and the input of the softmax.
    assert operators(schedule).count("_to_copy") == 3


def test_tf32_is_used_where_it_is_allowed_and_there(request):
    torch.set_float32_matmul_precision("high")
    request.addfinalizer(lambda: torch.set_float32_matmul_precision("highest"))
    schedule = describe(torch.mm, meta(4096, 4096), meta(4096, 4096))
    assert sizes(schedule) == [(4096, 4096, 4096, "tf32")]
    assert lanecast.simulate(schedule, profile="t4").total_us > 2 * 4096**3 / 8.1e6


@pytest.mark.parametrize("dtype", [BF16, torch.float32])
def test_attention_is_fused_both_ways_and_never_stores_its_scores(dtype):
    def step(x):
        functional.scaled_dot_product_attention(x, x, x, is_causal=True).sum().backward()

    schedule = describe(step, meta(2, 4, 8192, 64, dtype=dtype, requires_grad=True))
    passes = [
        (it["heads"], it["keys"], it["causal"], it["backward"])
        for it in shapes(schedule, "attention")
    ]
    assert passes == [(4, 8192, True, False), (4, 8192, True, True)]
    assert schedule.peak_bytes < 2 * 4 * 8192**2


def test_attention_with_a_transposed_bias_stores_its_scores_as_on_a_gpu():
    x, bias = meta(1, 4, 1024, 64, dtype=BF16), meta(1024, 1024, 4, dtype=BF16).permute(2, 0, 1)
    schedule = describe(functional.scaled_dot_product_attention, x, x, x, bias, 0.1)
    assert not shapes(schedule, "attention") and "native_dropout" in operators(schedule)
    assert schedule.peak_bytes > 2 * 16 * MIB


def test_a_convolution_keeps_channels_last_and_then_transposes_nothing():
    layers = nn.Sequential(*(nn.Conv2d(32, 32, 3, bias=False, device="meta") for _ in range(2)))
    images = meta(8, 32, 64, 64)
    assert len(operators(describe(layers, images))) == 2 * 4
    assert len(operators(describe(layers, images.to(memory_format=torch.channels_last)))) == 2
    # A filter of one pixel lies both ways, and changes no layout.
    pointwise = nn.Conv2d(32, 32, 1, bias=False, device="meta")
    assert len(operators(describe(lambda x: layers(pointwise(x)), images))) == 1 + 2 * 4


def test_a_checkpoint_repeats_its_kernels_as_they_were():
    layer = nn.TransformerEncoderLayer(64, 4, 128, batch_first=True, device="meta")

    def step(x):
        with torch.autocast("cuda", BF16):
            loss = checkpoint(layer, x, use_reentrant=False).sum()
        loss.backward()

    schedule = describe(step, meta(2, 16, 64))
    passes = [(it["precision"], it["backward"]) for it in shapes(schedule, "attention")]
    assert passes == [("bf16", False), ("bf16", False), ("bf16", True)]
    assert "native_dropout" in operators(schedule) and not schedule.uncosted


def test_a_transposed_convolution_is_the_gradient_of_its_mirror_image():
    down, up = (
        nn.Conv2d(8, 16, 4, 2, 1, device="meta"),
        nn.ConvTranspose2d(16, 8, 4, 2, 1, device="meta"),
    )
    forward, transposed = shapes(describe(lambda x: up(down(x)), meta(2, 8, 32, 32)), "convolution")
    assert (forward["input_pixels"], forward["output_pixels"], forward["window"]) == (1024, 256, 16)
    assert transposed == forward | {"gradient": "input"}


def test_the_experts_of_a_mixture_share_the_tokens():
    offsets = meta(8, dtype=torch.int32)
    rows, experts = meta(1024, 64, dtype=BF16), meta(8, 128, 64, dtype=BF16).mT
    [product] = shapes(describe(torch._grouped_mm, rows, experts, offsets), "product")
    assert product == dict(m=128, n=128, k=64, batch=8, precision="bf16")


def test_loops_move_what_they_touch():
    table, rows = meta(100_000, 256), meta(1024, 256)

    def step():
        rows + rows[0]
        functional.embedding(meta(1024, dtype=torch.int64), table)
        table[:1024].copy_(rows)
        rows.view(-1)[:0].exp()
        rows.index_fill_(0, meta(0, dtype=torch.int64), 0)

    moved = [op["operand_bytes"] for op in describe(step)["ops"] if op["op"] == "kernel"]
    assert moved == [2 * MIB + 1024, 2 * MIB + 8192, 2 * MIB, 1]


def test_the_peak_counts_weights_and_only_the_tensors_that_are_alive():
    model = nn.Sequential(*(nn.Linear(512, 512, bias=False, device="meta") for _ in range(4)))
    rows = meta(4096, 512)
    # Each weight has 1 MiB, and each activation 8.
    assert describe(torch.no_grad()(model), rows).peak_bytes == (4 + 3 * 8) * MIB
    assert describe(model, rows).peak_bytes == (4 + 5 * 8) * MIB


@pytest.mark.parametrize("fused", [None, True])
def test_an_optimiser_keeps_its_state_and_takes_all_weights_at_once(fused):
    model = nn.Sequential(*(nn.Linear(512, 512, bias=False, device="meta") for _ in range(16)))
    optimiser = torch.optim.Adam(model.parameters(), fused=fused)

    def step(x):
        optimiser.zero_grad()
        model(x).sum().backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimiser.step()

    schedule = describe(step, meta(1, 512))
    # Weights, gradients and two moments, and without fusing the moments' roots.
    assert schedule.peak_bytes == pytest.approx((4 if fused else 5) * 16 * MIB, rel=0.01)
    assert "sqrt" not in operators(schedule) and not schedule.uncosted


class BertLayer(nn.Module):
    def __init__(self):
        super().__init__()
        self.parts = nn.ModuleList(nn.Linear(1024, 1024) for _ in range(4))
        self.wide = nn.Sequential(nn.Linear(1024, 4096), nn.GELU(), nn.Linear(4096, 1024))
        self.norm = nn.LayerNorm(1024)

    def forward(self, x):
        query, key, value = (
            part(x).unflatten(-1, (16, 64)).transpose(1, 2) for part in self.parts[:3]
        )
        mixed = (query @ key.mT / 8).softmax(-1) @ value
        x = self.norm(x + self.parts[3](mixed.transpose(1, 2).flatten(2)))
        return self.norm(x + self.wide(x))


def test_bert_takes_what_others_have_published(root):
    file = root / "validation/data/other-gpus/models.json"
    times = json.loads(file.read_text())["bert_large-inf-512-8"]
    with torch.device("meta"):
        model = nn.Sequential(*(BertLayer() for _ in range(24)), nn.Linear(1024, 30522))
    schedule = describe(torch.no_grad()(model), meta(8, 512, 1024))
    points = lanecast.whatif(schedule, vary={"profile": list(times)}).points
    errors = sorted(abs(point.total_us / time - 1) for point, time in zip(points, times.values()))
    assert len(errors) == 5 and errors[2] <= 0.15 and errors[4] <= 0.3


def test_a_step_that_is_too_large_does_not_fit():
    schedule = describe(torch.neg, meta(15 << 30, dtype=torch.int8))
    study = lanecast.whatif(schedule, vary={"profile": ["l4", "v100-pcie", "h100"]})
    assert [point.fits for point in study.points] == [False, None, True]


@torch.library.custom_op("tests::doubled", mutates_args=())
def doubled(x: torch.Tensor) -> torch.Tensor:
    return x * 2


def test_an_operator_that_cannot_be_costed_is_named_counted_and_kept():
    def step(x):
        torch.fft.fft(torch.fft.fft(doubled(x).to(torch.complex64)))

    with pytest.warns(
        lanecast.LanecastWarning, match=r"aten::_fft_c2c \(2\), tests::doubled \(1\)"
    ):
        schedule = describe(step, meta(64, 64))
    assert schedule.uncosted == {"aten::_fft_c2c": 2, "tests::doubled": 1}
    assert operators(schedule).count("_fft_c2c") == 2
    assert "aten::_fft_c2c (2)" in " ".join(lanecast.simulate(schedule, profile="l4").warnings)


@pytest.mark.parametrize("kind", [nn.LSTM, nn.GRU])
def test_a_recurrent_layer_has_one_product_and_one_loop_for_each_step(kind):
    layer = kind(32, 16, batch_first=True, device="meta")
    schedule = describe(lambda x: layer(x)[0].sum().backward(), meta(4, 10, 32))
    loops = [(op["count"], len(op["ops"])) for op in schedule["ops"] if op["op"] == "repeat"]
    assert loops == [(10, 2)] * 2 and layer.weight_hh_l0.grad is not None
    assert sizes(schedule)[0][:3] == (40, len(layer.weight_ih_l0), 32)


def test_copies_and_reads_wait_for_the_gpu():
    batch = torch.zeros(256, 1024)

    def step():
        on_gpu = batch.cuda() + batch.to("cuda:0") + torch.ones(1024, device="cuda")
        print(f"{on_gpu.sum().item():.2f}", on_gpu[0].cpu().numpy(), on_gpu[0, :4].tolist())
        torch.cuda.synchronize()

    with pytest.warns(lanecast.LanecastWarning, match="reads values"):
        schedule = describe(step)
    assert copies(schedule) == [("h2d", MIB)] * 2 + [("d2h", 8), ("d2h", 4096), ("d2h", 16)]
    assert sum(op["op"] == "sync" for op in schedule["ops"]) == 6


@pytest.mark.filterwarnings("error")
def test_known_integers_choose_the_course_that_they_would_on_a_gpu():
    def step(x, lengths):
        mask = torch.arange(16, device=x.device) < lengths[:, None]
        mask[0] = False
        if not mask.all():
            x[mask] @ meta(8, 2)

    assert sizes(describe(step, meta(3, 16, 8), torch.tensor([9, 5, 2]))) == [(7, 2, 8, "fp32")]


def test_a_loop_that_ends_on_a_token_or_on_a_length_ends_on_the_length():
    def generate(scores):
        going, length = torch.ones(4, dtype=torch.bool, device="cuda"), 0
        while not (going.max() == 0):
            length += 1
            going = going & ((scores @ scores).argmax(-1) != 2) & (length < 5)

    assert len(sizes(describe(generate, meta(4, 4)))) == 5


def test_a_loop_that_waits_for_a_value_ends_with_an_error():
    def step(done):
        while not done:
            pass

    with pytest.raises(lanecast.InputError, match="one turn of its loop"):
        describe(step, meta(1, dtype=torch.bool))


class Caching(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm, self.first, self.second = (
            nn.BatchNorm1d(512),
            nn.Linear(512, 512),
            nn.Linear(512, 512),
        )
        self.second.weight, self.cache = self.first.weight, None

    def forward(self, x):
        self.cache = self.norm(x)
        return self.second(self.first(functional.dropout(self.cache)))


def test_a_model_with_real_weights_is_described_and_left_as_it_was():
    model, rows = Caching(), torch.randn(8, 512)
    before, random = copy.deepcopy(model.state_dict()), torch.get_rng_state()
    schedule = describe(lambda x: model.cuda()(x).sum().backward(), rows)
    assert len(sizes(schedule)) == 6
    torch.testing.assert_close(model.state_dict(), before, rtol=0, atol=0)
    assert model.cache is None and all(weight.grad is None for weight in model.parameters())
    assert torch.equal(torch.get_rng_state(), random)
    assert describe(torch.no_grad()(model), rows).peak_bytes < 1.2 * MIB


def test_a_result_that_has_no_values_overwrites_nothing():
    out = torch.ones(8)
    assert copies(describe(lambda x: out.copy_(x * 2), meta(8))) == [("d2h", 32)]
    assert out.tolist() == [1] * 8


def test_training_real_weights_is_refused_and_everything_is_put_back():
    model, initialise = nn.Linear(4, 4), torch.autocast.__init__
    optimiser, weight = torch.optim.Adam(model.parameters()), model.weight

    def step(x):
        model(x).sum().backward()
        optimiser.step()

    for refused in step, lambda x: x @ weight:
        with pytest.raises(lanecast.InputError, match='torch.device\\("meta"\\)'):
            describe(refused, torch.ones(2, 4))
    assert model.weight is weight and not optimiser.state
    assert torch.autocast.__init__ is initialise
    assert model(torch.ones(2, 4)).device.type == "cpu"


def test_a_step_that_stays_on_the_cpu_is_refused():
    rows = torch.ones(4, 4)
    with pytest.raises(lanecast.InputError, match="nothing on the GPU"):
        describe(lambda: rows @ rows)


def test_a_mistake_in_the_step_is_raised_as_it_is():
    with pytest.raises(RuntimeError, match="same reduction dim|cannot be multiplied"):
        describe(torch.mm, meta(2, 3), meta(4, 5))
