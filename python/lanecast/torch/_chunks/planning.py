"""Samples and runs a job for the library's planner, which decides what to try.

The planner counts in *steps*, which are the `align` rows that are never cut apart.
"""

import json
import time
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import torch

from lanecast import _native, results
from lanecast._call import reply
from lanecast._request import request
from lanecast._values import Document
from lanecast.torch._chunks import copying, machine
from lanecast.torch._chunks.runner import Cut
from lanecast.torch._chunks.sampling import Sampler
from lanecast.torch._chunks.task import Task
from lanecast.torch._chunks.trees import Path
from lanecast.torch._machine import in_words
from lanecast.torch._rows import row_bytes

# The planner's clock has room for 200 days, and a machine may have been up for longer.
LOADED_AT = time.perf_counter()


class Staging(NamedTuple):
    """Which of the host's tensors go through pinned buffers, as they are not pinned themselves."""

    inputs: frozenset[Path] = frozenset()
    outputs: bool = False


class Job:
    """What the planner calls. None and False say that the GPU's memory ran out."""

    def __init__(
        self, sampler: Sampler, task: Task, align: int, run: Callable[[Cut], object] | None
    ) -> None:
        self.sampler, self.task, self.align, self.run_whole = sampler, task, align, run

    def now(self) -> float:
        return time.perf_counter() - LOADED_AT

    def sample(self, start: int, stop: int) -> tuple[float, float, bool, float, int, int] | None:
        try:
            timing, setup, peak, output = self.sampler.sample(
                self.task, self.task.part(start * self.align, stop * self.align)
            )
        except torch.cuda.OutOfMemoryError:
            return None
        return (*timing, setup, peak, output)

    def glance(self, start: int, stop: int) -> tuple[float, int] | None:
        try:
            return self.sampler.glance(
                self.task, self.task.part(start * self.align, stop * self.align)
            )
        except torch.cuda.OutOfMemoryError:
            return None

    def run(self, steps: int, buffers: int, order: str) -> bool:
        assert self.run_whole
        try:
            self.run_whole(Cut(steps * self.align, buffers, order))
        except torch.cuda.OutOfMemoryError:
            return False
        return True


class Planner:
    def __init__(
        self,
        sampler: Sampler,
        task: Task,
        align: int,
        profile: Document | None,
        device_bytes: int | None,
        search: Mapping[str, Any],
    ) -> None:
        """Takes the first sample."""
        gpu, pinned = sampler.gpu, sampler.pinned
        free = gpu.free_bytes() if device_bytes is None else min(gpu.free_bytes(), device_bytes)
        self.sampler, self.align, self.step_bytes = sampler, align, align * task.row_bytes()
        self.profile, self.link = machine.profile_for(pinned, free, profile)
        shape = (
            -(-task.common_rows() // align),
            self.step_bytes,
            gpu.memory,
            free,
            pinned.staging_room,
        )
        job = Job(sampler, task, align, None)
        self.native = _native.Planner(job, shape, request("tune", search))
        self.start = job.now()
        self.overhead_seconds = sampler.overhead_seconds(len(task.inputs))
        self.data: dict[Staging, str] = {}

    def most_rows(self) -> int:
        """Those of the largest chunk that the GPU is expected to have room for."""
        return self.native.most_rows() * self.align

    def choose(
        self,
        task: Task,
        staging: Staging,
        run: Callable[[Cut], object],
        seconds: float,
        start_up: float,
    ) -> tuple[Cut, float | None, int]:
        """The plan, its measured microseconds, and the number of plans that were timed."""
        job, times = Job(self.sampler, task, self.align, run), (self.start, seconds, start_up)
        (steps, buffers, order), measured_us, timed = self.native.choose(
            job, self.conditions(task, staging), times
        )
        return Cut(steps * self.align, buffers, order), measured_us, timed

    def best(self, task: Task, staging: Staging) -> tuple[Cut, float]:
        """The plan that is predicted to be best, and its microseconds."""
        (steps, buffers, order), micros = self.native.best(self.conditions(task, staging))
        return Cut(steps * self.align, buffers, order), micros

    def predict(self, cut: Cut, task: Task, staging: Staging) -> results.Tuning:
        views = reply(
            "tune",
            pipeline=json.loads(self.native.pipeline(self.data_of(task, staging))),
            chunk_size=cut.rows // self.align * self.step_bytes,
            streams=cut.buffers,
            order=cut.order,
            memory="staged" if any(staging) else "pinned",
            **self.machine(staging),
        )
        return results.Tuning(*views)

    def conditions(self, task: Task, staging: Staging) -> tuple[str, str]:
        return request("tune", self.machine(staging)), self.data_of(task, staging)

    def machine(self, staging: Staging) -> dict[str, Any]:
        return {
            "profile": self.profile,
            "set": self.link | (machine.staging(self.sampler.pinned) if any(staging) else {}),
        }

    def data_of(self, task: Task, staging: Staging) -> str:
        """Says where each tensor lies, and times the staging once."""
        if staging in self.data:
            return self.data[staging]
        pinned, first_rows = self.sampler.pinned, self.sampler.first_rows
        inputs = [
            (row_bytes(tensor), path in staging.inputs) for path, tensor in task.inputs.items()
        ]
        outputs = [
            max(part.like.nbytes, 1) for part in self.sampler.result.parts if part.crosses_by_chunk
        ]
        read = sum(copying.staging_in_seconds(pinned, task.inputs[path]) for path in staging.inputs)
        write = (
            sum(outputs) / first_rows / copying.staging_out_rate(pinned) if staging.outputs else 0
        )
        self.data[staging] = json.dumps(
            {
                "inputs": [array(size, is_staged) for size, is_staged in inputs],
                "outputs": [array(size, staging.outputs) for size in outputs],
                "read_time": in_words(read * self.align),
                "write_time": in_words(write * self.align),
                "overhead": in_words(self.overhead_seconds),
            }
        )
        return self.data[staging]


def array(size: int, is_staged: bool) -> dict[str, Any]:
    return {"bytes": size, "memory": "ordinary" if is_staged else "pinned"}
