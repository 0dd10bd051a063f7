"""`lanecast.torch.pipeline`, on a GPU that the CPU stands in for."""

import itertools
from types import SimpleNamespace

import lanecast
import pytest
import torch
from fake_gpu import FakeGpu
from lanecast.torch import _pipeline, _trial, pipeline
from lanecast.torch._runner import Cut
from lanecast.torch._sampling import Sampler
from lanecast.torch._trial import Trial

ROWS, ROW_BYTES = 1000, 32 << 10


@pytest.fixture(autouse=True)
def gpu(monkeypatch):
    fake = FakeGpu()
    monkeypatch.setattr(_pipeline, "Gpu", lambda: fake)
    return fake


@pytest.fixture
def x():
    return torch.randn(ROWS, ROW_BYTES // 4, generator=torch.Generator().manual_seed(1))


@pytest.fixture
def double(gpu):
    """10 µs for each row, and four times its input in memory."""

    def function(chunk):
        function.rows.append(len(chunk))
        gpu.busy += 1e-5 * len(chunk)
        gpu.peak = 3 * chunk.nbytes
        return chunk * 2

    function.rows = []
    return function


def test_it_samples_a_few_sizes_and_runs_the_best(double, x, monkeypatch):
    # Neither may time the CPU.
    monkeypatch.setattr(Sampler, "overhead_seconds", lambda sampler: 3e-5)
    monkeypatch.setattr(Trial, "has_time", lambda trial, seconds: False)
    run = pipeline(double, x, sampling_seconds=60)
    rows = run.plan.chunk_bytes // ROW_BYTES
    assert rows in double.rows and 3 <= len(set(double.rows)) <= 6
    # The kernels take 10 ms, and the copies 0.66 ms each way.
    assert 10_000 < run.predicted_us < 10_700 and run.low_us < run.predicted_us < run.high_us
    assert str(run).startswith(f"Use {run.plan.chunks} chunks")
    for rows in (ROWS, 333, 1, 0):
        assert torch.equal(run(x[:rows]), x[:rows] * 2)


@pytest.mark.parametrize(
    ("seconds", "fastest"), [(1.0, Cut(6, 3, "stages")), (0.01, Cut(16, 4, "depth"))]
)
def test_a_trial_finds_the_plan_that_is_really_fastest_if_it_has_time(
    seconds, fastest, monkeypatch
):
    plans = itertools.product([16, 8], [2, 3, 4], ["depth", "stages"])
    predicted = {Cut(*plan): 0.006 for plan in plans}
    clock = SimpleNamespace(now=0.0, perf_counter=lambda: clock.now)
    monkeypatch.setattr(_trial, "time", clock)

    def run(cut):
        clock.now += 0.006 + 1e-5 * cut.rows - 1e-4 * (cut.order == "stages")

    assert Trial(run, seconds, 0).fastest(predicted, lambda cut: [6, 11], 0.1) == fastest
    assert clock.now <= seconds


def test_sampling_stops_when_its_time_is_up(double, x):
    pipeline(double, x, sampling_seconds=0)
    assert len(set(double.rows)) == 1


def test_the_input_is_pinned_for_as_long_as_the_pipeline_lasts(gpu, double, x):
    run = pipeline(double, x)
    assert run.plan.memory == "pinned" and gpu.is_pinned(x) and gpu.is_pinned(run(x))
    run.close()
    assert not gpu.is_pinned(x) and torch.equal(run(x), x * 2)
    pipeline(double, x)
    assert not gpu.is_pinned(x)


@pytest.mark.parametrize("why", ["asked", "over the cap", "refused", "strided"])
def test_what_cannot_be_pinned_is_staged(why, gpu, double, x):
    options = {"asked": {"memory": "staged"}, "over the cap": {"pinned_memory": "8MiB"}}
    gpu.can_pin = why != "refused"
    x = x[:, ::2] if why == "strided" else x
    run = pipeline(double, x, **options.get(why, {}))
    y = run(x)
    assert run.plan.memory == "staged" and not gpu.is_pinned(x) and torch.equal(y, x * 2)
    assert gpu.is_pinned(y) == (why != "over the cap")


def test_an_input_too_large_for_the_gpu_never_is_there_whole(gpu, double, x):
    gpu.free = 8 << 20
    run = pipeline(double, x)
    assert torch.equal(run(x), x * 2)
    assert 4 * max(double.rows) * ROW_BYTES <= gpu.free
    assert 4 * run.plan.chunk_bytes * run.plan.buffers <= gpu.free
    with pytest.raises(lanecast.InputError, match="no chunk fits"):
        pipeline(double, x, device_memory=ROW_BYTES)


def test_a_size_that_runs_out_of_memory_is_left_out(double, x):
    def function(chunk):
        if len(chunk) > 20:
            raise torch.cuda.OutOfMemoryError
        return double(chunk)

    assert torch.equal(pipeline(function, x)(x), x * 2)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x - x.mean(0) / 100,
        lambda x: x.cumsum(0),
        lambda x: x / x.abs().max(),
        lambda x: x / len(x),
        lambda x: torch.nn.functional.dropout(x, 0.01),
        lambda x: torch.arange(len(x)),
    ],
)
def test_the_first_run_finds_that_chunks_change_the_result(function, x):
    with pytest.raises(lanecast.CheckError, match="changes the result"):
        pipeline(function, x, chunks=4)(x)
    assert len(pipeline(function, x, chunks=4, tolerance=None)(x)) == ROWS


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x.log(),
        lambda x: x / 0,
        lambda x: x * 0,
        lambda x: x.argmax(1),
        lambda x: x > 0,
        lambda x: x.sum(1) * (1 + 1e-6 * len(x)),
        lambda x: torch.fft.rfft(x),
        lambda x: x.bfloat16().softmax(1),
    ],
)
def test_rounding_and_odd_values_pass_the_check(function, x):
    y = pipeline(function, x, chunks=4)(x)
    torch.testing.assert_close(y, function(x), rtol=1e-2, atol=1e-3, equal_nan=True)


def test_each_call_gives_an_output_of_its_own(double, x):
    run = pipeline(double, x)
    with torch.inference_mode():
        first = run(x)
    second, third = run(-x), run(x[:7])
    assert torch.equal(first, -second) and torch.equal(third, first[:7])


def test_a_layout_is_kept_and_an_output_can_be_given():
    model = torch.nn.Conv2d(3, 4, 3).to(memory_format=torch.channels_last)
    images = torch.randn(10, 3, 8, 8).to(memory_format=torch.channels_last)
    run, out = pipeline(model, images, chunks=3), torch.empty(10, 4, 6, 6)
    assert run(images).is_contiguous(memory_format=torch.channels_last)
    assert run(images, out=out) is out and not out.requires_grad
    torch.testing.assert_close(out, model(images))


def test_the_default_profile_is_used_if_it_is_of_this_gpu(double, x, settings):
    (settings / "lanecast").mkdir(parents=True)
    default = settings / "lanecast/default.toml"
    default.write_text("version = 1\nextends = 'h100'\nname = 'ours'")
    assert pipeline(double, x).tuning.profile.name == "ours"
    default.write_text("version = 1\nextends = 't4'\nname = 'ours'")
    with pytest.warns(lanecast.LanecastWarning, match="default profile is not used"):
        assert pipeline(double, x).tuning.profile.name == "h100"


def test_mistakes_are_named(gpu, double, x):
    run = pipeline(double, x.clone())
    for message, attempt in {
        "x: give a dense tensor": lambda: pipeline(double, [1, 2]),
        "nothing to sample": lambda: pipeline(double, x[:0]),
        "returned a tuple": lambda: pipeline(lambda x: (x, x), x),
        "a row of output for each row": lambda: pipeline(lambda x: x.sum(), x),
        "BatchNorm1d is training": lambda: pipeline(torch.nn.BatchNorm1d(x.shape[1]), x),
        "chunks: give whole numbers": lambda: pipeline(double, x, chunks=0),
        "device_memory: ": lambda: pipeline(double, x, device_memory="lots"),
        "with rows of": lambda: run(x.double()),
        "out: give": lambda: run(x, out=x[:5]),
        "out: it shares": lambda: run(x, out=x),
    }.items():
        with pytest.raises(lanecast.InputError, match=message) as failure:
            attempt()
        assert failure.value and not gpu.is_pinned(x)
