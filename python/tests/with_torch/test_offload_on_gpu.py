"""What only a real GPU shows of an offloaded model: its memory, and `generate()`."""

import copy
import gc

import lanecast
import pytest
import torch
from lanecast.torch import offload
from offloaded import LAYER_BYTES, LAYERS, WIDTH, Stack, assert_same, offloaded

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


@pytest.fixture
def peak(monkeypatch):
    """Gives the most that has been allocated since it was first called, across any resets."""
    reset, peaks, start = torch.cuda.reset_peak_memory_stats, [], []

    def noting_reset(*device):
        peaks.append(torch.cuda.max_memory_allocated())
        reset(*device)

    def peak():
        if not start:
            gc.collect()
            reset()
            peaks.clear()
            start.append(torch.cuda.memory_allocated())
        return max([*peaks, torch.cuda.max_memory_allocated()]) - start[0]

    monkeypatch.setattr(torch.cuda, "reset_peak_memory_stats", noting_reset)
    return peak


@torch.no_grad()
def test_sampling_and_larger_inputs_keep_to_the_cap(peak):
    model = Stack().eval()
    plain, cap = copy.deepcopy(model).cuda(), LAYERS * LAYER_BYTES * 2 // 3
    inputs = [torch.randn(rows, WIDTH) for rows in (16, 1500, 16, 700, 1500)]
    expected = [plain(x.cuda()).cpu() for x in inputs]
    peak()
    plan = offload(model, inputs[0], device_memory=cap)
    assert plan.best.resident
    for x, y in zip(inputs, expected):
        assert torch.equal(model(x), y)
    assert cap / 2 < peak() <= cap


def test_remove_frees_the_gpu_and_unpins_the_host():
    model, x = Stack().eval(), torch.randn(4, WIDTH, device="cuda")
    copy.deepcopy(model).cuda()(x)
    gc.collect()
    before = torch.cuda.memory_allocated()
    plan = offload(model, x, device_memory="16MiB")
    model(x)
    plan.remove()
    assert torch.cuda.memory_allocated() == before
    assert not any(each.is_cuda or each.is_pinned() for each in model.parameters())


def test_calls_may_come_on_any_stream_but_not_in_a_graph():
    model, x = Stack(), torch.randn(2048, WIDTH, device="cuda")
    _, plain = offloaded(model, "cuda", x, spare_mib=3)
    with torch.no_grad():
        for stream in (torch.cuda.Stream(), torch.cuda.Stream()) * 3:
            torch.cuda.synchronize()
            with torch.cuda.stream(stream):
                torch.cuda._sleep(10_000_000)
                assert_same(model, plain, x)
        with (
            pytest.raises(lanecast.CheckError, match="graph"),
            torch.cuda.graph(torch.cuda.CUDAGraph()),
        ):
            x.sum()
            model(x)
        assert_same(model, plain, x)


@pytest.mark.parametrize("kind", ["Llama", "T5"])
def test_generate_gives_the_same_tokens_under_the_cap(peak, kind):
    transformers = pytest.importorskip("transformers")
    if kind == "Llama":
        sizes = {"hidden_size": 512, "intermediate_size": 2048, "num_attention_heads": 8}
        config = transformers.LlamaConfig(vocab_size=2000, num_hidden_layers=12, **sizes)
        model, named = transformers.LlamaForCausalLM(config).eval(), {}
    else:
        config = transformers.T5Config(vocab_size=2000, decoder_start_token_id=0)
        model = transformers.T5ForConditionalGeneration(config).eval()
        named = {"decoder_input_ids": torch.zeros((4, 1), dtype=torch.long, device="cuda")}
    ids = torch.randint(3, 2000, (4, 12), device="cuda")
    options = {"max_new_tokens": 60, "min_new_tokens": 60, "do_sample": False}
    # The model is in FP32, as cuDNN's attention in half precision differs from run to run.
    expected = copy.deepcopy(model).cuda().generate(ids, **options)
    cap = 64 << 20
    peak()
    offload(model, ids, device_memory=cap, **named)
    for _ in range(2):
        assert torch.equal(model.generate(ids, **options), expected)
    assert peak() <= cap
