"""`lanecast.torch.pipeline`, on a GPU that the CPU stands in for."""

import lanecast
import pytest
import torch
from lanecast.torch import pipeline
from lanecast.torch._chunks import planning
from lanecast.torch._chunks.sampling import Sampler

ROWS, ROW_BYTES = 1000, 32 << 10


pytestmark = pytest.mark.usefixtures("gpu")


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


def test_it_samples_a_few_sizes_and_runs_the_best(gpu, double, x, monkeypatch):
    # Neither may time the CPU.
    monkeypatch.setattr(Sampler, "overhead_seconds", lambda sampler, inputs: 3e-5)
    monkeypatch.setattr(planning.Job, "run", lambda job, *cut: False)
    x = gpu.pin(x)
    run = pipeline(double, x, sampling_seconds=60)
    rows = run.plan.chunk_bytes // ROW_BYTES
    assert rows in double.rows and 3 <= len(set(double.rows)) <= 6
    # The kernels take 10 ms, and the copies 0.66 ms each way.
    assert 10_000 < run.predicted_us < 10_700 and run.low_us < run.predicted_us < run.high_us
    assert str(run).startswith(f"Use {run.plan.chunks} chunks")
    for rows in (ROWS, 333, 1, 0):
        assert torch.equal(run(x[:rows]), x[:rows] * 2)


def test_sampling_stops_when_its_time_is_up(double, x):
    pipeline(double, x, sampling_seconds=0)
    assert len(set(double.rows)) == 1


def test_the_callers_memory_is_never_pinned(gpu, double, x):
    run = pipeline(double, x)
    y = run(x)
    assert run.plan.memory == "staged" and not gpu.is_pinned(x) and gpu.is_pinned(y)
    assert torch.equal(y, x * 2)


@pytest.mark.parametrize(
    ("options", "part", "memory"),
    [({}, slice(None), "pinned"), ({"memory": "staged"}, slice(None), "staged")]
    + [({}, slice(None, None, 2), "staged")],
)
def test_a_dense_pinned_input_is_copied_directly(options, part, memory, gpu, double, x):
    x = gpu.pin(x)[:, part]
    run = pipeline(double, x, **options)
    assert run.plan.memory == memory and torch.equal(run(x), x * 2)


@pytest.mark.parametrize("mebibytes", [0, 8, 48, 100])
def test_the_cap_holds_for_all_that_is_pinned_and_closing_gives_it_back(mebibytes, gpu, double, x):
    run = pipeline(double, x, pinned_memory=mebibytes << 20)
    # Each whole output takes a block of 32 MiB.
    kept = [run(x) for _ in range(4)]
    assert all(torch.equal(y, x * 2) for y in kept)
    assert sum(map(gpu.is_pinned, kept)) == (mebibytes == 100)
    del kept
    for rows in (500, 250, 125, 60, 1000):
        assert torch.equal(run(x[:rows]), x[:rows] * 2)
    assert gpu.most_pinned_bytes <= mebibytes << 20
    run.close()
    assert gpu.pinned_bytes == 0 and torch.equal(run(x), x * 2)


def test_the_cap_on_the_gpu_counts_what_earlier_calls_left_reserved(gpu, double, x):
    limits, cap, others = set(), 64 << 20, 5 << 20
    gpu.reserved = others

    def function(chunk):
        limits.add(gpu.limit)
        gpu.reserved = max(gpu.reserved, others + 4 * chunk.nbytes)
        return double(chunk)

    run = pipeline(function, x, device_memory=cap)
    run(x), run(x)
    assert limits == {others + cap} and gpu.limit is None
    run.close()
    assert gpu.reserved == 0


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
        lambda x: x.sum(1) * (1 + 1e-7 * len(x)),
        lambda x: x.double() * (1 + 1e-12 * len(x)),
        lambda x: x.half() * (1 + 1e-5 * len(x)),
        lambda x: x.bfloat16() * (1 + 4e-5 * len(x)),
        lambda x: x.int() + (torch.arange(len(x)) == 0)[:, None],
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
        lambda x: x.sum(1) * (1 + 1e-9 * len(x)),
        lambda x: x.bfloat16().float() * (1 + 4e-6 * len(x)),
        lambda x: torch.fft.rfft(x),
        lambda x: x.bfloat16().softmax(1),
    ],
)
def test_rounding_and_odd_values_pass_the_check(function, x):
    y = pipeline(function, x, chunks=4)(x)
    torch.testing.assert_close(y, function(x), rtol=1e-2, atol=1e-3, equal_nan=True)


def test_a_function_that_sums_over_its_calls_is_refused_before_it_changes_anything(x):
    norm, total = torch.nn.BatchNorm1d(x.shape[1]), torch.zeros(())
    for function in (lambda x: norm(x), lambda x: x + 0 * total.add_(x.sum())):
        with pytest.raises(lanecast.InputError, match="adds to a tensor that it keeps"):
            pipeline(function, x)
    assert norm.num_batches_tracked == 0 and not norm.running_mean.any() and total == 0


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


def test_mistakes_are_named(double, x):
    run = pipeline(double, x.clone())
    for message, attempt in {
        "give a dense tensor": lambda: pipeline(double, [1, 2]),
        "nothing to sample": lambda: pipeline(double, x[:0]),
        r"result\[1\] is a int": lambda: pipeline(lambda x: (x, len(x)), x),
        "a row of output for each row": lambda: pipeline(lambda x: x.sum(), x),
        "BatchNorm1d is training": lambda: pipeline(torch.nn.BatchNorm1d(x.shape[1]), x),
        "chunks: give whole numbers": lambda: pipeline(double, x, chunks=0),
        "device_memory: ": lambda: pipeline(double, x, device_memory="lots"),
        "tolerance: ": lambda: pipeline(double, x, tolerance="5%"),
        "with rows of": lambda: run(x.double()),
        "out: give": lambda: run(x, out=x[:5]),
        "out: it shares": lambda: run(x[:-1], out=torch.from_dlpack(x[1:])),
    }.items():
        with pytest.raises(lanecast.InputError, match=message):
            attempt()


def test_work_that_depends_on_the_data_is_sampled_all_over_it(gpu, x, monkeypatch):
    def function(chunk):
        gpu.busy += 1e-6 + 1e-4 * int(chunk[:, 0].sum())
        return chunk * 2

    monkeypatch.setattr(Sampler, "overhead_seconds", lambda sampler, inputs: 3e-5)
    monkeypatch.setattr(planning.Job, "run", lambda job, *cut: False)
    # Only the last quarter has work, 25 ms of it.
    x[:, 0] = torch.arange(ROWS) >= ROWS * 3 // 4
    assert 24_000 < pipeline(function, gpu.pin(x), sampling_seconds=60).predicted_us < 28_000


def test_a_function_that_waits_has_its_copies_issued_a_chunk_apart(gpu, x, monkeypatch):
    def function(chunk):
        gpu.busy += 7e-7 * len(chunk)
        return chunk * 2

    monkeypatch.setattr(Sampler, "overhead_seconds", lambda sampler, inputs: 1e-5)
    monkeypatch.setattr(planning.Job, "run", lambda job, *cut: False)
    gpu.is_awaited = True
    assert pipeline(function, gpu.pin(x), sampling_seconds=60).plan.order == "skewed"
