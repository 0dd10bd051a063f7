"""Chooses the profile of the machine at hand, and words what was timed on it."""

from typing import Any

from lanecast import _native
from lanecast._commands import profiles
from lanecast._errors import warn
from lanecast._values import Document
from lanecast.torch._gpu import Gpu

Parameters = dict[str, Any]
# Stands in for a GPU that no built-in profile is named after.
ORDINARY_PROFILE = "a100"


def default_for(gpu: Gpu) -> Document | None:
    if default := _native.default_profile():
        saved = profiles(default).gpu.model
        if saved == gpu.model:
            return default
        warn(f"The default profile is not used, as it is of {saved} and not of {gpu.model}.")
    return None


def built_in_for(gpu: Gpu) -> str:
    return _native.built_in_for(gpu.model) or ORDINARY_PROFILE


def input_link(bytes_per_second: float) -> Parameters:
    return {
        "link.bandwidth": per_second(bytes_per_second),
        "link.packet_overhead": 0,
        "link.h2d_efficiency": 1.0,
    }


def in_words(seconds: float) -> str:
    return f"{seconds * 1e9:.3f} ns"


def per_second(rate: float) -> str:
    # A few bytes take mostly the time of the call, and a profile has no rate this low.
    return f"{max(rate, 1e6):.0f} B/s"
