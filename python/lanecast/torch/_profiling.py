"""Records a step with PyTorch's profiler, and leaves the process as quick as it was."""

import contextlib
import gc
import json
import os
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

import torch
from torch.profiler import ProfilerAction, ProfilerActivity

from lanecast._errors import GpuError
from lanecast.torch._gpu import wait_for_all

# NVIDIA's profiling library slows every CUDA call until it is shut down, which this asks for.
SHUT_DOWN = "TEARDOWN_CUPTI"
# Before this version of CUDA, that can crash a process which uses graphs.
SAFE_CUDA = (12, 6)
# A thread prepares the shutdown, and the next CUDA call after that makes it.
SHUTDOWN_CALLS = 20
SHUTDOWN_PAUSE_SECONDS = 0.005
# Nsight Systems and Nsight Compute set these for the programs that they run.
NSIGHT = ("NSYS_PROFILING_SESSION_ID", "NV_COMPUTE_PROFILER_PERFWORKS_DIR")


def refuse_other_profiler() -> None:
    """Only one can record the GPU, and to start a second would end the first."""
    if any(name in os.environ for name in NSIGHT):
        raise GpuError(
            "a profiler is already running: this process was started by Nsight. Run it without, "
            "or export Nsight's trace and give that to lanecast.explain"
        )
    if torch._C._autograd._profiler_enabled() or any(map(is_warming_up, gc.get_objects())):
        raise GpuError(
            "a profiler is already running. Call explain outside torch.profiler.profile, or "
            "export that profiler's trace and give it to lanecast.explain"
        )


def is_warming_up(candidate: object) -> bool:
    """A profiler with a schedule holds the GPU's records for some steps before it is on."""
    if type(candidate) is not torch.profiler.profile:
        return False
    is_prepared = candidate.profiler is not None and candidate.profiler.kineto_results is None
    return is_prepared and candidate.current_action is ProfilerAction.WARMUP


def record(
    step: Callable[[], object], trace: Path, wall: float, shapes: bool, memory: bool
) -> None:
    profiler = torch.profiler.profile(
        activities=[ProfilerActivity.CPU, ProfilerActivity.CUDA],
        # The first call takes the profiler's own start-up, and ends the GPU's rest.
        schedule=torch.profiler.schedule(wait=0, warmup=1, active=1, repeat=1),
        with_stack=True,
        record_shapes=shapes,
        profile_memory=memory,
        experimental_config=torch._C._profiler._ExperimentalConfig(enable_cuda_sync_events=True),
    )
    # It would be named as a part of the user's program.
    profiler.record_steps = False
    with warnings.catch_warnings(), shut_down_afterwards():
        warnings.filterwarnings("ignore", ".*Profiler clears events")
        with profiler:
            step()
            wait_for_all()
            profiler.step()
            step()
            wait_for_all()
            profiler.add_metadata_json("lanecast", json.dumps({"wall_us": wall * 1e6}))
    profiler.export_chrome_trace(str(trace))


@contextlib.contextmanager
def shut_down_afterwards() -> Iterator[None]:
    """A setting of the user's own stands."""
    version = tuple(map(int, (torch.version.cuda or "0").split(".")))
    if SHUT_DOWN in os.environ or version < SAFE_CUDA:
        yield
        return
    os.environ[SHUT_DOWN] = "1"
    try:
        yield
    finally:
        for _ in range(SHUTDOWN_CALLS):
            time.sleep(SHUTDOWN_PAUSE_SECONDS)
            wait_for_all()
        del os.environ[SHUT_DOWN]
