"""Chooses which chunks to sample, and asks `tune` for the plan."""

import functools
import math
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from lanecast import results
from lanecast._call import reply
from lanecast._errors import InputError
from lanecast._values import Document
from lanecast.torch import _machine
from lanecast.torch._deadline import Deadline
from lanecast.torch._machine import Parameters
from lanecast.torch._memory import block_bytes
from lanecast.torch._rows import row_bytes, rows_of
from lanecast.torch._runner import Cut
from lanecast.torch._sampling import Sampler
from lanecast.torch._trial import AMPLE_RUNS

MOST_BUFFERS = 4
# Where the first sample lies, as most jobs are best near there.
FIRST_CHUNKS = 16
FIRST_BYTES = 32 << 20
# A chunk smaller than this is all overhead, and is tried only if no larger one fits.
SMALLEST_BYTES = 256 << 10
MOST_CHUNKS = 4096
# Chunks this many times smaller than any sample are slow to simulate, and wait for a nearer one.
FARTHEST = 8
CALLS_IN_A_SAMPLE = 5
# From this many samples on, up to these seconds are kept for the trial.
ENOUGH_SAMPLES = 3
LONGEST_RESERVE = 0.5
# Python's calls take longer between copies than in the tight loop of a sample, and vary more.
ISSUE_DEVIATION = 0.25
# The allocator rounds up, and splits its blocks.
USABLE_SHARE = 0.7


class Planner:
    def __init__(
        self,
        sampler: Sampler,
        x: Tensor,
        profile: Document | None,
        device_bytes: int | None,
        search: Mapping[str, Any],
    ) -> None:
        self.sampler, self.search = sampler, search
        self.rows, self.row_bytes = len(x), row_bytes(x)
        free = sampler.gpu.free_bytes()
        self.room = int(USABLE_SHARE * (free if device_bytes is None else min(free, device_bytes)))
        self.profile, self.link = _machine.profile_for(sampler.pinned, self.room, profile)
        self.sizes = self.sizes_for(x, search.get("chunks"))
        # The fewest rows that ran out of memory.
        self.too_large = sys.maxsize

    def sizes_for(self, x: Tensor, chunks: int | Sequence[int] | None) -> list[int]:
        """The rows of the chunks to choose from, the fewest first."""
        if chunks is None:
            smallest = min(rows_of(SMALLEST_BYTES, x), self.rows)
            halvings = [2**power for power in range(MOST_CHUNKS.bit_length())]
            counts = [count for count in halvings if self.rows / count >= smallest]
        else:
            counts = list(chunks) if isinstance(chunks, Iterable) else [chunks]
        if not counts or not all(isinstance(count, int) and count >= 1 for count in counts):
            raise InputError("chunks: give whole numbers from 1")
        return sorted({-(-self.rows // count) for count in counts})

    def sample_first(self, x: Tensor) -> None:
        """Samples a size of the usual kind, or else the largest below it that fits."""
        room = min(self.room, max(self.sampler.pinned.staging_room, FIRST_CHUNKS * SMALLEST_BYTES))
        usual = min(
            self.rows / FIRST_CHUNKS, min(FIRST_BYTES, room / FIRST_CHUNKS) / self.row_bytes
        )
        wanted = min(self.sizes, key=lambda rows: max(rows / usual, usual / rows))
        for rows in reversed(self.sizes[: self.sizes.index(wanted) + 1]):
            if rows <= self.most_rows or rows == self.sizes[0]:
                self.try_sample(x[:rows])
            if self.fitting(self.sampler.by_rows):
                return
        need = self.device_bytes(rows, buffers=1)
        raise InputError(
            f"no chunk fits in the GPU's memory: one of {rows} rows needs "
            f"{need / USABLE_SHARE:.0f} bytes, and there are {self.room / USABLE_SHARE:.0f}"
        )

    def sample_more(self, x: Tensor, staging: Parameters, deadline: Deadline) -> None:
        """Samples the predicted best size and its neighbours, while there is time."""
        samples = self.sampler.by_rows
        while (rows := self.next_size(staging)) is not None:
            known, sample = next(reversed(samples.items()))
            calls = CALLS_IN_A_SAMPLE * (sample.kernel_seconds * rows / known + sample.host_seconds)
            # A trial among the sizes so far is worth more than a further size.
            whole = min(each.kernel_seconds * self.rows / size for size, each in samples.items())
            reserved = (
                min(AMPLE_RUNS * whole, LONGEST_RESERVE) if len(samples) >= ENOUGH_SAMPLES else 0
            )
            if not deadline.allows(calls + reserved, self.sampler.setup_seconds()):
                return
            self.try_sample(x[:rows])
            if rows in samples:
                deadline.excuse(samples[rows].setup_seconds)

    def try_sample(self, source: Tensor) -> None:
        try:
            self.sampler.sample(source)
        except torch.cuda.OutOfMemoryError:
            if len(source) == self.sizes[0]:
                raise
            self.too_large = len(source)

    def next_size(self, staging: Parameters) -> int | None:
        sampled, sizes = self.sampler.by_rows, self.fitting(self.sizes)
        sizes = [rows for rows in sizes if rows * FARTHEST >= min(sampled)]
        if staging:
            sizes = [rows for rows in sizes if self.can_stage(rows, buffers=2)] or sizes[:1]
        streams = self.search.get("streams") or [1, MOST_BUFFERS]
        tuning = self.tune(sizes, staging, streams=streams, order=self.orders(staging))
        best = sizes.index(tuning.best.chunk_bytes // self.row_bytes)
        near = [best, best + 1, best - 1]
        around = (sizes[index] for index in near if 0 <= index < len(sizes))
        return next((rows for rows in around if rows not in sampled), None)

    @property
    def most_rows(self) -> int:
        """Those of the largest chunk that the GPU is expected to have room for."""
        expected = (
            self.room / self.device_bytes(1, buffers=1) if self.sampler.by_rows else self.rows
        )
        return min(int(expected), self.too_large - 1)

    def device_bytes(self, rows: int, buffers: int) -> float:
        """The function works on one chunk at a time, and its peak includes that chunk's input."""
        slots = buffers * (self.row_bytes + row_bytes(self.sampler.output)) - self.row_bytes
        return rows * (self.sampler.peak_bytes_per_row() + slots)

    def can_stage(self, rows: int, buffers: int) -> bool:
        blocks = (
            block_bytes(rows * size) for size in (self.row_bytes, row_bytes(self.sampler.output))
        )
        return buffers * sum(blocks) <= self.sampler.pinned.staging_room

    def fits(self, cut: Cut, staging: Parameters) -> bool:
        is_on_gpu = (
            cut.rows < self.too_large and self.device_bytes(cut.rows, cut.buffers) <= self.room
        )
        return is_on_gpu and (not staging or self.can_stage(cut.rows, cut.buffers))

    def orders(self, staging: Parameters) -> object:
        """Staging goes chunk by chunk."""
        return "depth" if staging else self.search.get("order") or "stages"

    def fitting(self, sizes: Iterable[int]) -> list[int]:
        return [rows for rows in sizes if rows <= self.most_rows]

    def plans(self, staging: Parameters) -> dict[Cut, float]:
        """Those of the sampled sizes with their predicted seconds, the best first."""
        streams = self.search.get("streams") or range(1, MOST_BUFFERS + 1)
        sizes = self.fitting(self.sampler.by_rows)
        tuning = self.tune(sizes, staging, streams=streams, order=self.orders(staging))
        plans = [tuning.best, *sorted(tuning.candidates, key=lambda plan: plan.total_us)]
        seconds = {Cut.of(plan, self.row_bytes): plan.total_us / 1e6 for plan in plans}
        # If none fits, the caps still hold: the smallest is staged in ordinary memory, or fails.
        smallest = min(seconds, key=lambda cut: cut.rows * cut.buffers)
        fitting = [cut for cut in seconds if self.fits(cut, staging)] or [smallest]
        return {cut: seconds[cut] for cut in fitting}

    def between(self, cut: Cut, staging: Parameters) -> list[Cut]:
        """The plans whose chunks lie between those of `cut` and the sizes on either side."""
        chunks = self.rows / cut.rows
        sizes = (math.ceil(self.rows / round(chunks * factor)) for factor in (3 / 4, 3 / 2))
        if self.search.get("chunks") is not None:
            return []
        cuts = (replace(cut, rows=rows) for rows in sizes)
        return [each for each in cuts if self.fits(each, staging)]

    def predict(self, cut: Cut, staging: Parameters) -> results.Tuning:
        return self.tune([cut.rows], staging, streams=cut.buffers, order=cut.order)

    def tune(self, sizes: list[int], staging: Parameters, **choices: Any) -> results.Tuning:
        samples = self.sampler.by_rows
        output_row_bytes = row_bytes(self.sampler.output)
        # A host that is slow for one size is as a rule waiting for the GPU.
        issue = min(sample.host_seconds for sample in samples.values()) + self.overhead_seconds
        job = {
            "input": self.rows * self.row_bytes,
            "output": self.rows * output_row_bytes,
            "align": self.row_bytes,
            "samples": [
                {"input": rows * self.row_bytes, "kernel_time": nanoseconds(sample.kernel_seconds)}
                for rows, sample in samples.items()
            ],
            "issue_time": nanoseconds(issue),
            "issue_uncertainty": ISSUE_DEVIATION,
            "serial_kernels": True,
            "device_memory": self.sampler.gpu.memory,
        }
        options = {
            "pipeline": job,
            "profile": self.profile,
            "set": self.link | staging,
            "chunk_size": [rows * self.row_bytes for rows in sizes],
            "memory": "staged" if staging else "pinned",
        }
        return results.Tuning(*reply("tune", **options, **choices))

    @functools.cached_property
    def overhead_seconds(self) -> float:
        return self.sampler.overhead_seconds()


def nanoseconds(seconds: float) -> str:
    return f"{max(1, round(seconds * 1e9))}ns"
