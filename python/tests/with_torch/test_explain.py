"""`lanecast.torch.explain`, with a recorded trace in the profiler's place."""

import gzip
import json

import lanecast
import pytest
import torch
from lanecast.torch import _explain, explain

WALL = 0.09


@pytest.fixture
def recorded(monkeypatch, root):
    """The step's calls before it was recorded."""
    calls = []

    def record(step, trace, wall, shapes, memory):
        with gzip.open(root / "traces/tests/pytorch/resnet18-pageable.json.gz") as file:
            trace.write_text(json.dumps({"lanecast": {"wall_us": wall * 1e6}} | json.load(file)))

    monkeypatch.setattr(_explain, "record", record)
    monkeypatch.setattr(_explain, "require_gpu", lambda: None)
    monkeypatch.setattr(_explain, "seconds_of", lambda step: calls.append(step) or WALL)
    return calls


@pytest.mark.parametrize("name", ["trace.json", "trace.json.gz"])
def test_a_saved_trace_gives_the_same_answer(name, recorded, tmp_path):
    result = explain(print, save=tmp_path / name, warm_up=2, runs=5)
    assert len(recorded) == 7 and result.total_us == pytest.approx(WALL * 1e6, rel=0.01)
    assert result == lanecast.explain(tmp_path / name) == explain(print)
    assert [file.name for file in tmp_path.iterdir()] == [name]


def test_a_bad_path_fails_before_any_work_and_a_failure_keeps_the_old_file(
    recorded, tmp_path, monkeypatch
):
    for path in (tmp_path, tmp_path / "missing/trace.json"):
        with pytest.raises(lanecast.OutputError, match="cannot write it"):
            explain(print, save=path)
    assert not recorded

    (tmp_path / "old.json").write_text("old")
    monkeypatch.setattr(_explain, "seconds_of", lambda step: step())
    with pytest.raises(FileNotFoundError):
        explain(lambda: open(tmp_path / "data"), save=tmp_path / "old.json")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("schedule", [None, torch.profiler.schedule(wait=0, warmup=2, active=1)])
def test_a_profiler_that_is_running_is_named_and_left_running(schedule, recorded):
    activities = [torch.profiler.ProfilerActivity.CPU]
    with torch.profiler.profile(activities=activities, schedule=schedule) as profiler:
        with pytest.raises(lanecast.GpuError, match="a profiler is already running"):
            explain(print)
        profiler.step(), profiler.step()
        torch.ones(1).sin()
    assert not recorded and any(event.name == "aten::sin" for event in profiler.events())
    assert explain(print).findings


def test_a_recording_that_lost_the_gpus_work_is_made_once_more(recorded, monkeypatch):
    whole, losses = _explain.record, [False, True, True, True]

    def record(step, trace, *settings):
        whole(step, trace, *settings)
        if losses.pop():
            content = json.loads(trace.read_text())
            on_host = [each for each in content["traceEvents"] if each.get("cat") == "cpu_op"]
            trace.write_text(json.dumps(content | {"traceEvents": on_host}))

    monkeypatch.setattr(_explain, "record", record)
    with pytest.raises(lanecast.InputError, match="no GPU activity"):
        explain(print)
    assert explain(print).findings[0].kind == "pageable-copy" and not losses


def test_it_waits_for_every_gpu_in_use_and_wakes_no_other(monkeypatch):
    waited = []
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 4)
    monkeypatch.setattr(torch.cuda, "synchronize", waited.append)
    monkeypatch.setattr(torch._C, "_cuda_hasPrimaryContext", [1, 3].__contains__, raising=False)
    _explain.seconds_of(lambda: waited.append("the step"))
    assert waited == [1, 3, "the step", 1, 3]


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_without_a_gpu_it_says_so():
    for attempt in (
        lambda: explain(print),
        lambda: lanecast.torch.pipeline(abs, torch.ones(4)),
        lambda: lanecast.torch.graphed(abs),
        lambda: lanecast.torch.prefetched(torch.ones(4)),
    ):
        with pytest.raises(lanecast.GpuError, match="PyTorch sees no GPU"):
            attempt()
