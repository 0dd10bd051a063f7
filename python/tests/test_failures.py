"""Errors, warnings and Ctrl-C."""

import ctypes.util
import json
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time

import lanecast
import pytest
from lanecast import _gpu_commands

KERNEL = {"op": "kernel", "time": "1 ms"}
# Turn by turn, it would take minutes.
ENDLESS = {"ops": [{"op": "repeat", "count": 900_000_000, "ops": [KERNEL]}]}
has_no_driver = pytest.mark.skipif(
    bool(ctypes.util.find_library("cuda")), reason="there is a driver"
)


@pytest.mark.parametrize(
    ("schedule", "options", "message"),
    [
        ("missing.toml", {}, "^missing.toml: cannot read it"),
        ("nul\0.toml", {}, "cannot read it"),
        ({"ops": [{"op": "kernel"}]}, {}, r"^schedule: .*ops\[0\].*time"),
        ({"ops": [object()]}, {}, "^schedule: <object .* is not a number"),
        ({"ops": []}, {"profile": {"extends": "h100", "link": {"lane": 8}}}, "^profile: .*lane"),
        ({"ops": []}, {"wall_time": 5}, "wall-time"),
        ({"ops": []}, {"html": "-"}, "standard output"),
        (None, {}, "required"),
    ],
)
def test_bad_input_names_its_place(schedule, options, message):
    with pytest.raises(lanecast.InputError, match=message):
        lanecast.simulate(schedule, **{"profile": "h100"} | options)


def test_other_errors_have_their_own_kinds(tmp_path):
    with pytest.raises(TypeError, match="unexpected keyword argument 'profil'"):
        lanecast.simulate({"ops": []}, profil="h100")
    with pytest.raises(lanecast.OutputError, match="does not exist"):
        lanecast.simulate({"ops": []}, profile="h100", html=tmp_path / "no/page.html")
    with pytest.raises(lanecast.CheckError, match="over the budget") as failure:
        lanecast.explain({"ops": [KERNEL]}, profile="h100", budget="1us")
    assert failure.value.result.total_us > 1000


def test_a_warning_points_at_the_callers_line(root):
    with pytest.warns(lanecast.LanecastWarning, match="profiler's overhead") as caught:
        result = lanecast.simulate(root / "traces/tests/recorded/decoding-eager.json.gz")
    assert [str(each.message) for each in caught] == result.warnings
    assert {each.filename for each in caught} == {__file__}


@has_no_driver
def test_without_a_driver_gpu_commands_say_so(command, tmp_path):
    words = "driver is not found" if _gpu_commands.EXECUTABLE.exists() else "CUDA_LIBRARY_PATH"
    with pytest.raises(lanecast.GpuError, match=words):
        lanecast.calibrate()
    run = subprocess.run([command, "calibrate", "-o", tmp_path / "a.toml"], capture_output=True)
    assert run.returncode == 2 and words.encode() in run.stderr


def test_a_package_built_without_a_toolkit_says_how_to_get_the_gpu_commands(monkeypatch, tmp_path):
    monkeypatch.setattr(_gpu_commands, "EXECUTABLE", tmp_path / "missing")
    with pytest.raises(lanecast.GpuError, match="CUDA_LIBRARY_PATH.*pip install"):
        lanecast.measure({"ops": [KERNEL]})


def test_the_second_executable_gives_the_same_views(command):
    job = {"profile": "h100", "input": "1GB", "output": "1GB", "kernel_time": "5ms"}
    asked = json.dumps(["tune", job]).encode()
    printed = subprocess.run([command, "--reply"], input=asked, capture_output=True).stdout
    theirs = lanecast.results.Tuning(json.loads(printed), None)
    ours = lanecast.tune(**job)
    assert (theirs, str(theirs), theirs.to_html()) == (ours, str(ours), ours.to_html())


@pytest.fixture
def foreground():
    # A background job inherits an ignored SIGINT, and Python then installs no handler.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, inherited)


@pytest.mark.skipif(sys.platform != "linux", reason="it counts threads in /proc")
@pytest.mark.usefixtures("foreground")
def test_ctrl_c_stops_the_work_and_writes_nothing(tmp_path):
    def threads():
        return set(os.listdir("/proc/self/task"))

    def interrupt():
        # It gets here only if the simulation has let go of the GIL.
        while not threads() - before - {str(threading.get_native_id())}:
            time.sleep(0.01)
        time.sleep(0.2)
        os.kill(os.getpid(), signal.SIGINT)

    before = threads()
    threading.Thread(target=interrupt).start()
    with pytest.raises(KeyboardInterrupt):
        lanecast.simulate(ENDLESS, profile="h100", exact=True, html=tmp_path / "page.html")
    for _ in range(1000):
        if threads() <= before:
            break
        time.sleep(0.01)
    assert threads() <= before and not list(tmp_path.iterdir())


def chunks_for(size):
    return lanecast.tune(profile="h100", input=size, output=size, kernel_time="5ms").best.chunks


@pytest.mark.skipif(sys.platform != "linux", reason="it forks")
def test_it_still_works_after_a_fork():
    expected = chunks_for("256MiB")
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(chunks_for, ["256MiB"]).get(timeout=60) == expected
