"""Each command as a function: its arguments, and its typed result."""

import doctest
import json
import os
import pickle
import re
import runpy
import subprocess
import sys
import types
import typing
from datetime import timedelta

import lanecast
import pytest
from lanecast import _commands
from lanecast.results import Record, Section

JOB = {"profile": "h100", "input": "256MiB", "output": "256MiB", "kernel_time": "5ms"}
PAGEABLE = "traces/tests/pytorch/resnet18-pageable.json.gz"
PINNED = "traces/tests/pytorch/resnet18-pinned.json.gz"
SECOND = {"ops": [{"op": "kernel", "time": "1 s"}]}


def printed(command, *words):
    return subprocess.run([command, *words], capture_output=True, text=True, check=True).stdout


def assert_has_type(value, annotation):
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is types.UnionType:
        if value is not None:
            assert_has_type(value, arguments[0])
    elif origin is list:
        for item in value:
            assert_has_type(item, arguments[0])
    else:
        assert isinstance(value, origin or annotation), (value, annotation)
    if isinstance(value, Record) and origin is None:
        declared = typing.get_type_hints(type(value))
        assert isinstance(value, Section) or set(value.to_dict()) <= set(declared), type(value)
        for name, field in declared.items():
            assert_has_type(getattr(value, name), field)


def test_every_field_of_every_result_is_declared_with_its_type(root, tmp_path):
    data, trace = root / "validation/data", root / PAGEABLE
    probes = data / "h200-probes.json"
    for result in [
        lanecast.simulate(trace),
        lanecast.tune(**JOB),
        lanecast.explain(data / "profiled/h100/vit-inference.stack.json.gz"),
        lanecast.explain(root / "examples/findings/data-race.toml", profile="h100"),
        lanecast.compare(trace, root / PINNED),
        lanecast.whatif(**JOB),
        lanecast.whatif(**JOB, vary={"link.lanes": [4, 8]}),
        lanecast.whatif(trace, vary={"profile": ["t4", "h100"]}),
        lanecast.import_(trace, tmp_path / "imported.json"),
        lanecast.calibrate(from_=probes),
        lanecast.validate(from_=probes, profile="h200"),
        lanecast.profiles(),
        lanecast.profiles("a100"),
        lanecast.results.MeasurementSet(
            {"json": json.loads(probes.read_text()) | {"notes": [], "warnings": []}}, None
        ),
    ]:
        assert_has_type(result, type(result))


def test_every_command_is_there(command):
    commands = re.findall(r"^  (\w+) {2,}", printed(command, "--help").split("Options:")[0], re.M)
    assert len(commands) > 10
    assert set(commands) - {"help"} <= {name.rstrip("_") for name in lanecast.__all__}


def test_the_generated_types_are_current(root):
    for name, text in runpy.run_path(root / "python/generate.py")["files"]().items():
        written = (root / "python/lanecast" / name).read_text(encoding="utf-8")
        assert written == text, "run python/generate.py"


def test_a_result_is_the_commands_in_every_view(command, root, tmp_path):
    result, words = lanecast.explain(root / PAGEABLE), ["explain", root / PAGEABLE]
    assert result.findings[0].kind == "pageable-copy"
    brief = printed(command, *words, "--html", tmp_path / "page.html")
    assert f"{result}\n" == brief.replace("--verbose", "to_text(verbose=True)")
    assert result.to_text(verbose=True) == printed(command, *words, "--verbose")
    assert result.to_html() == (tmp_path / "page.html").read_text()
    assert result.to_dict() == json.loads(printed(command, *words, "--json"))
    assert lanecast.whatif(root / PINNED).to_csv() == printed(
        command, "whatif", root / PINNED, "--csv"
    )
    assert lanecast.header() == printed(command, "header")
    assert lanecast.completions("bash") == printed(command, "completions", "bash")
    assert "ops" in lanecast.schema("schedule")["properties"]


def test_a_notebook_gets_the_page_as_the_text_of_one_frame():
    named = {"ops": [{"op": "kernel", "time": "1 ms", "name": '"></iframe><b>'}]}
    result = lanecast.simulate(named, profile="h100")
    assert result._repr_html_().count("<") == 2
    assert result.to_html() == result.to_html()


def test_a_result_can_go_to_another_process():
    result = lanecast.tune(**JOB)
    copy = pickle.loads(pickle.dumps(result))
    assert (copy, str(copy), copy.to_html()) == (result, str(result), result.to_html())


def test_dicts_and_results_stand_for_files(root):
    assert lanecast.simulate(SECOND, profile="h100").total_us == pytest.approx(1e6, abs=50)
    pipeline = {key: JOB[key] for key in ("input", "output", "kernel_time")}
    assert lanecast.tune(pipeline=pipeline, profile="h100") == lanecast.tune(**JOB)
    assert lanecast.tune(**JOB | {"profile": lanecast.profiles("h100")}) == lanecast.tune(**JOB)
    narrow = lanecast.tune(**JOB | {"profile": {"extends": "h100", "link": {"lanes": 4}}})
    assert (
        narrow.best == lanecast.tune(**JOB, set={"link.lanes": 4}).best != lanecast.tune(**JOB).best
    )


def test_pythons_own_values_are_understood(root):
    own = {"input": 256 << 20, "kernel_time": timedelta(milliseconds=5), "html": None}
    assert lanecast.tune(**JOB | own) == lanecast.tune(**JOB)
    chosen = lanecast.tune(
        **JOB, chunks=range(3, 5), graph=True, all=False, sample={"1MiB": "30us"}
    )
    assert {(each.chunks, each.graph) for each in chosen.candidates} == {(3, True), (4, True)}
    comparison = lanecast.compare(root / PAGEABLE, root / PINNED, wall_time=("84ms", "42ms"))
    assert comparison.after_us == pytest.approx(42_000, rel=0.01)
    start = lanecast.simulate(root / PINNED, time_range=(None, "5ms"))
    assert (
        start
        == lanecast.simulate(root / PINNED, time_range="0..5ms")
        != lanecast.simulate(root / PINNED)
    )


def test_a_value_may_be_written_as_on_the_command_line():
    typed = lanecast.tune(**JOB, chunks="2,4", kernels="2", graph="yes,no", set="link.lanes=8")
    own = lanecast.tune(**JOB, chunks=[2, 4], kernels=2, graph=[True, False], set={"link.lanes": 8})
    assert typed == own


@pytest.mark.parametrize("name", ["--help", "a b,c=d é.json", os.fsdecode(b"\xff.json")])
def test_a_files_name_is_never_an_option(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / name).write_text(json.dumps({"version": 1, **SECOND}))
    assert lanecast.simulate(name, profile="h100", html=f"{name}.html").operations == 1
    assert (tmp_path / f"{name}.html").exists()


def test_a_profile_becomes_the_default_only_when_asked(root, settings):
    probes = root / "validation/data/h200-probes.json"
    assert lanecast.calibrate(from_=probes).profile.gpu.sms == 132
    assert not settings.exists()
    lanecast.calibrate(from_=[probes], default=True)
    result = lanecast.simulate(SECOND)
    assert result.profile.name == "default" and "this machine's default" in str(result)


def test_neither_pytorch_nor_numpy_is_imported():
    code = "import lanecast, sys; assert not {'torch', 'numpy'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_result_prints_briefly_and_keeps_every_note():
    tuning = lanecast.tune(profile="h100", input="64MiB", output="64MiB", kernel_time="1ms")
    brief, full = (" ".join(text.split()) for text in (str(tuning), tuning.to_text(verbose=True)))
    assert sum(note in brief for note in tuning.notes) == 3 < len(tuning.notes)
    assert all(note in full for note in tuning.notes) and "to_text(verbose=True)" in brief


@pytest.mark.parametrize("module", [lanecast, _commands])
def test_the_docstrings_examples_hold(module):
    failed, tried = doctest.testmod(module)
    assert tried and not failed
