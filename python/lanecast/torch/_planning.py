"""Samples and runs a job for the library's planner, which decides what to try."""

import functools
import json
import time
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor

from lanecast import _native, results
from lanecast._call import reply
from lanecast._request import request
from lanecast._values import Document
from lanecast.torch import _machine
from lanecast.torch._machine import Parameters
from lanecast.torch._rows import row_bytes
from lanecast.torch._runner import Cut
from lanecast.torch._sampling import Sample, Sampler

# The planner's clock has room for 200 days, and a machine may have been up for longer.
LOADED_AT = time.perf_counter()


class Job:
    """What the planner calls. None and False say that the GPU's memory ran out."""

    def __init__(self, sampler: Sampler, x: Tensor, run: Callable[[Cut], object] | None) -> None:
        self.sampler, self.x, self.run_whole = sampler, x, run

    def now(self) -> float:
        return time.perf_counter() - LOADED_AT

    def sample(self, rows: int) -> Sample | None:
        try:
            return self.sampler.sample(self.x[:rows])
        except torch.cuda.OutOfMemoryError:
            return None

    def run(self, rows: int, buffers: int, order: str) -> bool:
        assert self.run_whole
        try:
            self.run_whole(Cut(rows, buffers, order))
        except torch.cuda.OutOfMemoryError:
            return False
        return True


class Planner:
    def __init__(
        self,
        sampler: Sampler,
        x: Tensor,
        profile: Document | None,
        device_bytes: int | None,
        search: Mapping[str, Any],
    ) -> None:
        """Takes the first sample."""
        gpu, pinned = sampler.gpu, sampler.pinned
        free = gpu.free_bytes() if device_bytes is None else min(gpu.free_bytes(), device_bytes)
        self.sampler, self.row_bytes = sampler, row_bytes(x)
        self.profile, self.link = _machine.profile_for(pinned, free, profile)
        shape = (len(x), self.row_bytes, gpu.memory, free, pinned.staging_room)
        job = Job(sampler, x, None)
        self.native = _native.Planner(job, shape, request("tune", search))
        self.start = job.now()

    def choose(
        self, job: Job, staging: Parameters, seconds: float, start_up: float
    ) -> tuple[Cut, float | None, int]:
        """The plan, its measured microseconds, and the number of plans that were timed."""
        times = (self.start, seconds, start_up)
        cut, measured_us, timed = self.native.choose(job, self.conditions(staging), times)
        return Cut(*cut), measured_us, timed

    def best(self, staging: Parameters) -> Cut:
        return Cut(*self.native.best(self.conditions(staging)))

    def predict(self, cut: Cut, staging: Parameters) -> results.Tuning:
        views = reply(
            "tune",
            pipeline=json.loads(self.native.pipeline(self.overhead_seconds)),
            chunk_size=cut.rows * self.row_bytes,
            streams=cut.buffers,
            order=cut.order,
            memory="staged" if staging else "pinned",
            **self.machine(staging),
        )
        return results.Tuning(*views)

    def conditions(self, staging: Parameters) -> tuple[str, bool, float]:
        return request("tune", self.machine(staging)), bool(staging), self.overhead_seconds

    def machine(self, staging: Parameters) -> dict[str, Any]:
        return {"profile": self.profile, "set": self.link | staging}

    @functools.cached_property
    def overhead_seconds(self) -> float:
        return self.sampler.overhead_seconds()
