"""Offers each command as a function."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, overload

from lanecast import _native, _options, results
from lanecast._call import call, refuse_unknown, reply
from lanecast._values import Document, File

if TYPE_CHECKING:
    from typing_extensions import Unpack


def simulate(schedule: Document, **options: Unpack[_options.Simulate]) -> results.Simulation:
    """Predicts the time of a schedule or a trace.

    >>> kernel = {"op": "kernel", "time": "5ms"}
    >>> round(simulate({"ops": [kernel, kernel]}, profile="h100").total_us / 1000)
    10
    """
    refuse_unknown("simulate", options, _options.Simulate)
    return call("simulate", results.Simulation, schedule=schedule, **options)


def tune(**options: Unpack[_options.Tune]) -> results.Tuning:
    """Finds the best chunk size, stream count and issue order for a job.

    Describe it by `input`, `output` and `kernel_time` or `sample={"8MiB": "192us"}`, by a
    `pipeline`, or by a `trace` of the unchunked program.
    """
    refuse_unknown("tune", options, _options.Tune)
    return call("tune", results.Tuning, **options)


def offload(layers: Document, **options: Unpack[_options.Offload]) -> results.Offloading:
    """Chooses the layers that stay on the GPU under a cap, and the buffers for the others.

    >>> block = {"count": 12, "weights": "400MB", "time": "4ms"}
    >>> offload({"layers": [block]}, profile="h100", device_memory="3.2GB").best.buffers
    2
    """
    refuse_unknown("offload", options, _options.Offload)
    return call("offload", results.Offloading, layers=layers, **options)


def explain(schedule: Document, **options: Unpack[_options.Explain]) -> results.Explanation:
    """Says where the time of a schedule or a trace goes, and what to change.

    With `fail_on` or `budget`, it may raise CheckError.
    """
    refuse_unknown("explain", options, _options.Explain)
    return call("explain", results.Explanation, schedule=schedule, **options)


def compare(
    before: Document, after: Document, **options: Unpack[_options.Compare]
) -> results.Comparison:
    """Says what changed between two schedules or traces.

    With `max_slowdown`, in percent, it may raise CheckError.
    """
    refuse_unknown("compare", options, _options.Compare)
    return call("compare", results.Comparison, before=before, after=after, **options)


def whatif(schedule: Document | None = None, **options: Unpack[_options.Whatif]) -> results.Study:
    """Predicts what other hardware would buy, for a schedule, a trace, a layer file or a job.

    `vary={"profile": ["a100", "h100"]}` tries each value. Without it, single upgrades are ranked.
    """
    refuse_unknown("whatif", options, _options.Whatif)
    return call("whatif", results.Study, schedule=schedule, **options)


def import_(trace: Document, output: File, **options: Unpack[_options.Import]) -> results.Import:
    """Turns a trace into the schedule file `output`."""
    refuse_unknown("import_", options, _options.Import)
    return call("import", results.Import, trace=trace, output=output, **options)


def measure(
    schedules: Document | Sequence[Document],
    output: File | None = None,
    **options: Unpack[_options.Measure],
) -> results.MeasurementSet:
    """Times schedules on this machine's GPU, and writes the set to `output` if that is given."""
    refuse_unknown("measure", options, _options.Measure)
    return call("measure", results.MeasurementSet, schedules=schedules, output=output, **options)


def calibrate(
    output: File | None = None, **options: Unpack[_options.Calibrate]
) -> results.Calibration:
    """Fits a profile to this machine's GPU, or to the measurements in `from_`.

    It is written to `output` if that is given, and `default=True` saves it as this machine's
    default. The result's `profile` can also be passed straight to another function.
    """
    refuse_unknown("calibrate", options, _options.Calibrate)
    return call("calibrate", results.Calibration, output=output, **options)


def validate(
    schedules: Document | Sequence[Document] = (), **options: Unpack[_options.Validate]
) -> results.Validation:
    """Compares a profile's predictions with this machine's GPU, or with the set in `from_`.

    With `max_error`, in percent, it may raise CheckError.
    """
    refuse_unknown("validate", options, _options.Validate)
    return call("validate", results.Validation, schedules=schedules, **options)


@overload
def profiles() -> results.ProfileList: ...
@overload
def profiles(name: Document) -> results.Profile: ...
def profiles(name: Document | None = None) -> results.ProfileList | results.Profile:
    """Lists the built-in profiles, or gives one with every parameter."""
    if name is None:
        return call("profiles", results.ProfileList)
    return results.Profile(reply("profiles", name=name)[0]["json"])


def header() -> str:
    """The text of lanecast.hpp, which samples and runs jobs in CUDA C++."""
    return str(reply("header")[0]["text"])


def schema(kind: Literal["schedule", "profile", "pipeline", "layers"]) -> dict[str, Any]:
    """The JSON Schema of a kind of file."""
    return dict(reply("schema", kind=kind)[0]["json"])


def completions(shell: str) -> str:
    """A shell's completion script for the command."""
    return _native.completions(shell)
