"""Runs a function over host tensors, with its copies and kernels overlapped by a tuned plan."""

import functools
import time
from collections.abc import Sequence
from typing import Literal

import torch
from torch import Tensor

from lanecast import results
from lanecast._errors import InputError, warn
from lanecast._native import size_in_bytes
from lanecast._options import Order
from lanecast._values import Document, Size
from lanecast.torch import _gpu, _machine
from lanecast.torch._checking import Tolerance, check
from lanecast.torch._extents import extent, overlap
from lanecast.torch._memory import DeviceMemory, PinnedMemory
from lanecast.torch._outputs import Outputs
from lanecast.torch._planning import Job, Planner
from lanecast.torch._rows import has_host_rows, is_dense, kind, row_bytes
from lanecast.torch._runner import Cut, Function, Runner, Staging
from lanecast.torch._sampling import Sampler


def pipeline(
    function: Function,
    x: Tensor,
    *,
    profile: Document | None = None,
    chunks: int | Sequence[int] | None = None,
    streams: int | Sequence[int] | None = None,
    order: Order | Sequence[Order] | None = None,
    memory: Literal["pinned", "staged"] = "pinned",
    device_memory: Size | None = None,
    pinned_memory: Size = "8GiB",
    sampling_seconds: float = 1.8,
    tolerance: Tolerance | None = "auto",
) -> "Pipeline":
    """Tunes `function(x.cuda()).cpu()`, and gives a callable that runs it in overlapping chunks.

    `x` is on the host, and is cut along its first dimension. `function` takes such a chunk on the
    current GPU, and returns a tensor with as many rows. It runs without gradients, on the current
    stream and for one chunk at a time, so it may keep buffers or a graph between calls.

    Args:
        profile: The machine. Without it, this machine's default is used, or else the built-in
            profile of the GPU with the link's rates as timed.
        chunks, streams, order: The choices, as for `lanecast.tune`.
        memory: "pinned" copies straight from an input that is pinned, and stages any other
            through pinned buffers of the pipeline's own. "staged" stages every input.
        device_memory: The most that PyTorch may reserve on the GPU for this. By default, what is
            free.
        pinned_memory: The most to pin, for those buffers and for outputs. Further outputs are in
            ordinary memory.
        sampling_seconds: The time to sample chunks, and then to time the plans that are
            predicted to be close. Warming up does not count.
        tolerance: On the first run, the share by which a row may differ from that of an uncut run.
            "auto" is what rounding explains, in the types that the function computes in. None
            leaves out the check.
    """
    start = time.perf_counter()
    refuse_unfit(function, x)
    if len(x) == 0 or row_bytes(x) == 0:
        raise InputError(f"x: its shape is {list(x.shape)}, so there is nothing to sample")
    if memory not in ("pinned", "staged"):
        raise InputError(f"memory: it is 'pinned' or 'staged', not {memory!r}")
    device_bytes = None if device_memory is None else in_bytes("device_memory", device_memory)
    pinned_bytes = in_bytes("pinned_memory", pinned_memory)
    if not (tolerance in (None, "auto") or (isinstance(tolerance, int | float) and tolerance >= 0)):
        raise InputError(f"tolerance: it is a share from 0, 'auto' or None, not {tolerance!r}")

    x, gpu = x.detach(), _gpu.current()
    device, pinned = DeviceMemory(gpu, device_bytes), PinnedMemory(gpu, pinned_bytes)
    search = {"chunks": chunks, "streams": streams, "order": order}
    with device.capped():
        planner = Planner(Sampler(function, pinned), x, profile, device_bytes, search)
        made = Pipeline(planner, x, device, memory, tolerance, sampling_seconds)
    made.sampling_us = (time.perf_counter() - start) * 1e6
    for warning in made.tuning.warnings:
        warn(warning)
    return made


class Pipeline:
    """What `pipeline` returns. Call it from one thread at a time."""

    #: The plan, and what `tune` says of it.
    tuning: results.Tuning
    plan: results.Candidate
    #: The predicted time of one call on the sampled input, with its 90% interval.
    predicted_us: float
    low_us: float
    high_us: float
    #: The time of that call while the plans were timed, if there was time for that.
    measured_us: float | None
    #: What it took to make this.
    sampling_us: float

    def __init__(
        self,
        planner: Planner,
        x: Tensor,
        device: DeviceMemory,
        memory: str,
        tolerance: Tolerance | None,
        seconds: float,
    ) -> None:
        self._planner, self._memory, self._tolerance = planner, memory, tolerance
        self._gpu, self._input = planner.sampler.gpu, torch.empty_like(x, device="meta")
        self._device, self._pinned = device, planner.sampler.pinned
        self._outputs = outputs = Outputs(self._pinned, planner.sampler.output)
        self._checked: set[Runner] = set()

        staging = self._staging(x, None)
        rates = _machine.staging(self._pinned, x, staging)
        runner = functools.cache(self._runner)
        job = Job(planner.sampler, x, lambda cut: runner(cut).run(x, outputs, staging))
        start_up = outputs.first_seconds(len(x))
        cut, self.measured_us, self._timed_plans = planner.choose(job, rates, seconds, start_up)
        self._runners = {staging: runner(cut)}

        self.tuning = planner.predict(cut, rates)
        self.plan = self.tuning.best
        self.predicted_us = self.plan.total_us
        self.low_us, self.high_us = self.plan.low_us, self.plan.high_us

    def __call__(self, x: Tensor, out: Tensor | None = None) -> Tensor:
        """The function's result on the host, in `out` if that is given.

        `x` may have any number of rows. If it is not pinned, it is staged by a plan of its own. The
        first runs take longer, as they check the result and fill PyTorch's caches of memory.
        """
        if not has_host_rows(x, self._input):
            raise InputError(f"x: give a tensor on the host, with rows of {kind(self._input)}")
        if out is not None:
            self._refuse_unfit_output(out, x)
        if x.shape[0] == 0:
            return self._outputs.take(0, is_pinned=False) if out is None else out

        with self._device.capped():
            return self._run(x, out)

    def close(self) -> None:
        """Gives back the device memory and the pinned memory that it has left in PyTorch's caches.

        Outputs that you still hold stay as they are, and a later call takes memory again.
        """
        self._outputs.spare = None
        self._pinned.release()
        self._device.release()

    def _run(self, x: Tensor, out: Tensor | None) -> Tensor:
        staging = self._staging(x, out)
        if staging not in self._runners:
            best = self._planner.best(_machine.staging(self._pinned, x, staging))
            self._runners[staging] = self._runner(best)
        runner = self._runners[staging]
        y = runner.run(x, self._outputs if out is None else out, staging)
        if runner not in self._checked and self._tolerance is not None and len(x) > runner.cut.rows:
            most_rows = self._planner.native.most_rows()
            check(self._planner.sampler, x, y, runner.cut.rows, most_rows, self._tolerance)
            self._checked.add(runner)
        return y

    def __repr__(self) -> str:
        advice = str(self.tuning).splitlines()[0]
        times = (self.predicted_us, self.low_us, self.high_us)
        predicted, low, high = (f"{time / 1e3:.3g} ms" for time in times)
        profile = self.tuning.profile.name
        lines = [
            advice,
            f"Predicted: {predicted}, from {low} to {high}, with the profile {profile}.",
        ]
        if self.measured_us is not None:
            measured = f"{self.measured_us / 1e3:.3g} ms"
            lines.append(f"Measured: {measured}, the least of {self._timed_plans} plans.")
        return "\n  ".join(lines)

    def _runner(self, cut: Cut) -> Runner:
        sampler = self._planner.sampler
        return sampler.runner(sampler.function, cut)

    def _staging(self, x: Tensor, out: Tensor | None) -> Staging:
        def is_staged(tensor: Tensor) -> bool:
            return not (is_dense(tensor) and self._gpu.is_pinned(tensor))

        stages_output = not self._outputs.are_pinned(x.shape[0]) if out is None else is_staged(out)
        return Staging(self._memory == "staged" or is_staged(x), stages_output)

    def _refuse_unfit_output(self, out: Tensor, x: Tensor) -> None:
        like = self._outputs.like
        if not has_host_rows(out, like) or len(out) != len(x):
            raise InputError(f"out: give a tensor on the host, with {len(x)} rows of {kind(like)}")
        if overlap(extent(out), extent(x)):
            raise InputError("out: it shares its memory with x, which is read while it is written")


def refuse_unfit(function: Function, x: Tensor) -> None:
    if not callable(function):
        raise InputError("function: give a model, or a function of one tensor")
    if not isinstance(x, Tensor) or not x.is_cpu or x.dim() == 0 or x.layout != torch.strided:
        raise InputError("x: give a dense tensor on the host, whose first dimension can be cut")
    if isinstance(function, torch.nn.Module):
        for layer in function.modules():
            if layer.training and getattr(layer, "track_running_stats", False):
                raise InputError(
                    f"function: its {type(layer).__name__} is training, so it would mix the rows "
                    "and sampling would change its statistics; call eval() first"
                )


def in_bytes(name: str, size: Size) -> int:
    try:
        return size_in_bytes(str(size))
    except InputError as mistake:
        raise InputError(f"{name}: {mistake}") from None
