"""Chooses the profile that a pipeline is tuned for, and times some of its parameters."""

from typing import Any

from lanecast import _native
from lanecast._commands import profiles
from lanecast._errors import warn
from lanecast._values import Document
from lanecast.torch._chunks import copying
from lanecast.torch._chunks.memory import PinnedMemory

Parameters = dict[str, Any]
# Stands in for a GPU that no built-in profile is named after.
ORDINARY_PROFILE = "a100"
# The host's copies are timed alone, and then share its memory with the GPU's.
STAGING_DEVIATION = 0.2
# Of a built-in profile on another host, once its link is timed.
UNCALIBRATED_DEVIATION = 0.04


def profile_for(
    pinned: PinnedMemory, device_room: int, given: Document | None
) -> tuple[Document, Parameters]:
    gpu = pinned.gpu
    if given is not None:
        return given, {}
    if default := _native.default_profile():
        saved = profiles(default).gpu.model
        if saved == gpu.model:
            return default, {}
        warn(f"The default profile is not used, as it is of {saved} and not of {gpu.model}.")
    with gpu.borrowed():
        inwards, outwards, both = copying.link_rates(pinned, device_room)
    return _native.built_in_for(gpu.model) or ORDINARY_PROFILE, {
        "uncertainty.residual": UNCALIBRATED_DEVIATION,
        "gpu.sms": gpu.sms,
        "link.bandwidth": per_second(inwards),
        "link.packet_overhead": 0,
        "link.h2d_efficiency": 1.0,
        "link.d2h_efficiency": outwards / inwards,
        # Two copies then get the same rate, which the requests of one take from the other.
        "link.read_weight": 1.0,
        "link.cached_read_gain": 1.0,
        "link.read_requests": min(max(outwards / both - 1, 0.0), 1.0) if both < inwards else 0.0,
    }


def staging(pinned: PinnedMemory) -> Parameters:
    """For a plan in which the host copies."""
    return {"staging.threads": pinned.stager.threads, "uncertainty.residual": STAGING_DEVIATION}


def in_words(seconds: float) -> str:
    return f"{seconds * 1e9:.3f} ns"


def per_second(rate: float) -> str:
    # A few bytes take mostly the time of the call, and a profile has no rate this low.
    return f"{max(rate, 1e6):.0f} B/s"
