"""Says why a step cannot be replayed."""

import traceback
from collections.abc import Iterable
from pathlib import Path

from lanecast.torch._graphs.code import is_framework


class Refusal(Exception):
    """Its text says what the step does, and what to do in place of that."""


def place(frames: Iterable[traceback.FrameSummary]) -> str:
    """Such as ` in train.py:12`: the innermost frame outside PyTorch and this package."""
    own = [frame for frame in frames if not is_framework(frame.filename)]
    return f" in {Path(own[-1].filename).name}:{own[-1].lineno}" if own else ""
