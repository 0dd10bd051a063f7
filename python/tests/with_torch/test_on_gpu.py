"""What only a real GPU can show."""

import subprocess
from functools import partial

import lanecast
import pytest
import torch
from lanecast.torch import explain, graphed, pipeline, prefetched, send_back
from torch import nn

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


def pageable_batches():
    model, batch = nn.Conv2d(3, 16, 3).cuda(), torch.randn(128, 3, 224, 224)
    return lambda: [model(batch.cuda()).sum() for _ in range(3)]


def small_kernels():
    layers = nn.Sequential(*[layer for _ in range(60) for layer in (nn.Linear(64, 64), nn.ReLU())])
    model, batch = layers.cuda(), torch.randn(8, 64, device="cuda")
    return lambda: model(batch)


def emptied_cache():
    def step():
        for _ in range(10):
            torch.ones(1 << 26, device="cuda").sum()
            torch.cuda.empty_cache()

    return step


def copies_in_turn_with_kernels():
    weights, batch = torch.randn(4096, 4096, device="cuda"), torch.randn(4096, 4096).pin_memory()
    return lambda: [batch.cuda(non_blocking=True) @ weights for _ in range(8)]


@pytest.mark.parametrize(
    ("program", "kind"),
    [
        (pageable_batches, "pageable-copy"),
        (small_kernels, "launch-bound"),
        (emptied_cache, "allocation-stall"),
        (copies_in_turn_with_kernels, "issue-order"),
    ],
)
def test_explain_finds_the_fault(program, kind, tmp_path):
    result = explain(program(), save=tmp_path / "trace.json.gz")
    print(result)
    assert result.findings[0].kind == kind and "holds a wall time" in str(result.notes)
    assert any("test_on_gpu.py" in (source.file or "") for source in result.findings[0].sources)


def test_the_gpu_commands_work(command, tmp_path):
    calibration = lanecast.calibrate(default=True)
    print(calibration)
    assert calibration.profile.source.kind == "measured" and "<html" in calibration.to_html()
    copy = {"ops": [{"op": "copy", "direction": "h2d", "bytes": "64MiB"}]}
    assert lanecast.validate(from_=lanecast.measure(copy)).median_error_percent < 10
    tuning = lanecast.tune(input="64MiB", output="64MiB", kernel_time="1ms", verify=True)
    assert any(point.measured_us for point in tuning.curve)
    assert pipeline(torch.sin, torch.randn(4096, 4096)).tuning.profile.name == "default"
    job = ["--input=64MiB", "--output=64MiB", "--kernel-time=1ms"]
    subprocess.run([command, "tune", "--verify", *job], check=True)


def slow_and_wasteful(x):
    """The host runs far ahead of it, and its freed blocks are overwritten at once."""
    torch.cuda._sleep(200_000)
    result = x * 2
    torch.full_like(x, -1)
    return result + 1


@pytest.mark.parametrize("order", ["depth", "breadth", "stages"])
@pytest.mark.parametrize("function", [slow_and_wasteful, lambda x: x.mul_(2).add_(1)])
def test_every_plan_is_right_on_new_data(function, order):
    x = torch.randn(4099, 4096).pin_memory()
    run = pipeline(function, x, chunks=37, streams=3, order=order)
    for _ in range(3):
        assert torch.equal(run(x.normal_()), x * 2 + 1)
    other = torch.randn(1000, 4096)
    assert torch.equal(run(other, out=torch.empty_like(other)), other * 2 + 1)
    assert run.plan.order == order


def test_an_input_too_large_for_the_gpu():
    x = torch.arange(1 << 15).float()[:, None].repeat(1, 1 << 14)
    torch.cuda.empty_cache()
    # Leaves room for half of the input.
    taken = torch.empty(
        torch.cuda.mem_get_info()[0] - x.nbytes // 2, dtype=torch.uint8, device="cuda"
    )
    for cap in ("8GiB", "256MiB"):
        run = pipeline(lambda x: x.repeat(1, 3).view(len(x), 3, -1).amax(1), x, pinned_memory=cap)
        assert torch.equal(run(x), x)
        run.close()
    del taken


def test_memory_of_the_callers_is_left_as_it_is(tmp_path):
    (tmp_path / "data").write_bytes(torch.ones(1 << 22).numpy().tobytes())
    mapped = torch.from_file(str(tmp_path / "data"), shared=True, size=1 << 22).view(1024, -1)
    for x in (mapped, mapped.clone()):
        run = pipeline(torch.neg, x[:400])
        assert run(x).eq(-1).all() and not x.is_pinned() and x.cuda().eq(1).all()


def test_a_function_with_fixed_buffers_is_right():
    given, result = torch.empty(2, 4096, 4096, device="cuda")

    def function(x):
        given[: len(x)].copy_(x)
        torch.cuda._sleep(200_000)
        return torch.mul(given[: len(x)], 2, out=result[: len(x)])

    x = torch.randn(4096, 4096).pin_memory()
    run = pipeline(function, x, chunks=16, streams=3, order="depth")
    assert all(torch.equal(run(x), x * 2) for _ in range(5))


def test_the_caps_hold_and_closing_gives_the_memory_back():
    def taken():
        return torch.cuda.memory_reserved(), torch.cuda.host_memory_stats()[
            "allocated_bytes.current"
        ]

    def function(chunk):
        most.append(taken())
        return chunk.repeat(1, 7).relu().view(len(chunk), 7, -1).amax(1)

    x, most = torch.randn(20_000, 4096), []
    pipeline(torch.neg, x[:8]).close()
    before = taken()
    run = pipeline(function, x, device_memory="600MiB", pinned_memory="200MiB")
    assert all(torch.equal(run(x[:rows]), x[:rows].relu()) for rows in (20_000, 3000, 1500, 20_000))
    reserved, pinned = (max(each) - start for each, start in zip(zip(*most), before))
    assert 0 < reserved <= 600 << 20 and 0 < pinned <= 200 << 20
    run.close()
    assert taken() == before and torch.cuda.get_per_process_memory_fraction() == 1


def test_casts_that_a_pipeline_made_do_not_stop_training():
    model, x = nn.Linear(64, 64).cuda(), torch.randn(4096, 64)
    with torch.autocast("cuda"):
        pipeline(model, x)(x)
        model(x.cuda()).sum().backward()
    assert model.weight.grad.any()


def unchanged(step):
    return step


@pytest.mark.parametrize("wrap", [unchanged, graphed, partial(torch.compile, backend="aot_eager")])
def test_the_steps_of_a_plan_work_together(wrap):
    """Weights stream in, and a cache goes back and forth, while the host refills a weight."""

    def program(fetch, send, wrap):
        torch.manual_seed(0)
        weights = [(torch.randn(1024, 1024) / 32).pin_memory() for _ in range(4)]
        cache, results = torch.zeros(4, 256, 1024).pin_memory(), []

        def step(x):
            x = x.to("cuda")
            for weight, kept in zip(weights, cache):
                torch.cuda._sleep(200_000)
                weight, earlier = fetch(weight, kept)
                x = (x @ weight + earlier).tanh()
                send(x, kept)
                x.neg_()
            return x

        step, batch = wrap(step), torch.empty(256, 1024).pin_memory()
        for _ in range(8):
            results.append(step(batch.normal_()))
            weights[-1].neg_()
        torch.cuda.synchronize()
        assert getattr(step, "replays", 5) == 5
        return results, cache

    plain = program(
        lambda *both: [each.cuda() for each in both], lambda x, out: out.copy_(x), unchanged
    )
    helped = program(prefetched, send_back, wrap)
    torch.testing.assert_close(helped, plain, rtol=0, atol=0)


def test_the_copies_work_in_a_graph_of_the_users_own():
    source, out, graph = (
        torch.ones(8).pin_memory(),
        torch.zeros(8).pin_memory(),
        torch.cuda.CUDAGraph(),
    )
    with torch.cuda.graph(graph):
        send_back(prefetched(source, non_blocking=True)[0] * 2, out)
    graph.replay()
    torch.cuda.synchronize()
    assert out.eq(2).all()


HOST_WORK = {
    "waits for the GPU in test_on_gpu.py": lambda x: torch.cuda.synchronize() or x,
    "neither an argument nor pinned": lambda x: x + torch.ones(4).cuda(),
    "copies a result to the host": lambda x: x.cpu().cuda(),
    "random numbers on the host": lambda x: x * bool(torch.rand(()) < 0.999),
    "cannot be captured in test_on_gpu.py": lambda x: x + torch.tensor(1.0, device="cuda"),
}


@pytest.mark.parametrize(("cause", "step"), HOST_WORK.items(), ids=HOST_WORK)
def test_work_of_the_hosts_is_refused_and_the_gpu_goes_on(cause, step):
    x, refused, working = torch.ones(4, device="cuda"), graphed(step), graphed(torch.rand_like)
    with pytest.raises(lanecast.CheckError, match=cause):
        for _ in range(4):
            refused(x)
    assert len({working(x)[0].item() for _ in range(6)}) == 6 and working.replays == 3


def test_dropout_in_cudnn_is_refused_in_a_step_and_undisturbed_beside_one():
    network, x = nn.LSTM(8, 8, 2, dropout=0.5).cuda(), torch.ones(4, 2, 8, device="cuda")
    refused = graphed(lambda x: network(x)[0])
    with pytest.raises(lanecast.CheckError, match="recurrent network has dropout"):
        for _ in range(4):
            refused(x)

    def outputs(step):
        torch.manual_seed(0)
        return torch.stack([step(network(x)[0].detach()) for _ in range(8)])

    assert torch.equal(outputs(graphed(nn.Dropout())), outputs(nn.Dropout()))
