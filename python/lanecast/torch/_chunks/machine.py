"""Chooses the profile that a pipeline is tuned for, and times some of its parameters."""

from lanecast._values import Document
from lanecast.torch._chunks import copying
from lanecast.torch._chunks.memory import PinnedMemory
from lanecast.torch._machine import Parameters, built_in_for, default_for, input_link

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
    if default := default_for(gpu):
        return default, {}
    with gpu.borrowed():
        inwards, outwards, both = copying.link_rates(pinned, device_room)
    return built_in_for(gpu), input_link(inwards) | {
        "uncertainty.residual": UNCALIBRATED_DEVIATION,
        "gpu.sms": gpu.sms,
        "link.d2h_efficiency": outwards / inwards,
        # Two copies then get the same rate, which the requests of one take from the other.
        "link.read_weight": 1.0,
        "link.cached_read_gain": 1.0,
        "link.read_requests": min(max(outwards / both - 1, 0.0), 1.0) if both < inwards else 0.0,
    }


def staging(pinned: PinnedMemory) -> Parameters:
    """For a plan in which the host copies."""
    return {"staging.threads": pinned.stager.threads, "uncertainty.residual": STAGING_DEVIATION}
