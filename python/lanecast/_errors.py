"""Defines one exception for each kind of error, and the package's warning."""

import inspect
import warnings
from pathlib import Path

from lanecast._record import Result


class Error(Exception):
    """Why lanecast could not answer."""


class InputError(Error, ValueError):
    """A file or an argument is mistaken, unreadable or beyond the limits."""


class OutputError(Error, OSError):
    """An output cannot be written, or would destroy something."""


class GpuError(Error, RuntimeError):
    """There is no GPU, or a run on it failed."""


class CheckError(Error):
    """A check did not pass. If it was a command's, `result` is that command's whole answer."""

    result: Result | None = None


class LanecastWarning(UserWarning):
    """A reason to doubt a result."""


BY_KIND: dict[str, type[Error]] = {
    "input": InputError,
    "output": OutputError,
    "gpu": GpuError,
    "check": CheckError,
}


def warn(message: str) -> None:
    """Warns at the line of the user's own code that led here."""
    package = Path(__file__).parent
    level, frame = 1, inspect.currentframe()
    while frame and package in Path(frame.f_code.co_filename).parents:
        level, frame = level + 1, frame.f_back
    warnings.warn(message, LanecastWarning, stacklevel=level)
