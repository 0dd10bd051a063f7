"""Predicts how long CUDA copies, kernels and streams will take, before anyone runs them.

Each command is a function. Its arguments are named as the command's options, and its result's
attributes as the fields of `--json`. A result prints as the report, and a notebook shows its page.

    >>> import lanecast
    >>> tuning = lanecast.tune(profile="h100", input="256MiB", output="256MiB", kernel_time="5ms")
    >>> tuning.best.total_us < tuning.serial_us
    True

`lanecast.torch` goes straight from a PyTorch function to an answer.
"""

from lanecast import results
from lanecast._commands import (
    calibrate,
    compare,
    completions,
    explain,
    header,
    import_,
    measure,
    offload,
    profiles,
    schema,
    simulate,
    tune,
    validate,
    whatif,
)
from lanecast._errors import CheckError, Error, GpuError, InputError, LanecastWarning, OutputError
from lanecast._native import VERSION

__version__ = VERSION
__all__ = [
    "CheckError",
    "Error",
    "GpuError",
    "InputError",
    "LanecastWarning",
    "OutputError",
    "calibrate",
    "compare",
    "completions",
    "explain",
    "header",
    "import_",
    "measure",
    "offload",
    "profiles",
    "results",
    "schema",
    "simulate",
    "tune",
    "validate",
    "whatif",
]
