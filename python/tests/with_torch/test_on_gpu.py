"""What only a real GPU can show."""

import subprocess

import lanecast
import pytest
import torch
from lanecast.torch import explain, pipeline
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
    assert result.findings[0].kind == kind and "holds a wall time" in str(result)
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
    x = torch.randn(4099, 4096)
    run = pipeline(function, x, chunks=37, streams=3, order=order)
    for _ in range(3):
        assert torch.equal(run(x.normal_()), x * 2 + 1)
    other = torch.randn(1000, 4096)
    assert torch.equal(run(other, out=torch.empty_like(other)), other * 2 + 1)
    run.close()
    assert not x.is_pinned()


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


def test_memory_that_cannot_be_pinned_is_staged_and_neighbours_are_unharmed(tmp_path):
    (tmp_path / "data").write_bytes(torch.ones(1 << 22).numpy().tobytes())
    mapped = torch.from_file(str(tmp_path / "data"), shared=True, size=1 << 22).view(1024, -1)
    assert pipeline(torch.neg, mapped)(mapped).eq(-1).all()

    small = [torch.full((8, 8), float(value)) for value in range(20)]
    runs = [pipeline(torch.neg, each) for each in small[::4]]
    assert all(torch.equal(runs[0](each), -each.cuda().cpu()) for each in small)
