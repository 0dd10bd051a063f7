"""Runs a function over host tensors, with its copies and kernels overlapped by a tuned plan."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor

from lanecast import results
from lanecast._errors import InputError
from lanecast.torch._chunks.checking import Tolerance, check
from lanecast.torch._chunks.destinations import Destination, OnHost
from lanecast.torch._chunks.memory import DeviceMemory
from lanecast.torch._chunks.outputs import PINNED_BYTES_PER_SECOND, Outputs
from lanecast.torch._chunks.planning import Planner, Staging
from lanecast.torch._chunks.reading import Feed
from lanecast.torch._chunks.runner import Cut, Runner, is_direct
from lanecast.torch._chunks.streaming import Streamer, given_to
from lanecast.torch._chunks.task import Task, name_of
from lanecast.torch._chunks.trees import Tree, spelled
from lanecast.torch._chunks.wording import milliseconds
from lanecast.torch._extents import extent, overlap
from lanecast.torch._rows import has_host_rows, kind

# A smaller gain is not worth telling of.
NOTABLE = 1.05


class Pipeline:
    """What `pipeline` returns for tensors. Call it from one thread at a time.

    Its inputs may have any number of rows, and are left as they are. Its output is new on each
    call, and pinned, unless you give `out=`. So the first few calls are slower, while PyTorch's
    cache of pinned memory fills. During a call, PyTorch's allocator is held to `device_memory`.
    """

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
        task: Task,
        device: DeviceMemory,
        memory: str,
        tolerance: Tolerance | None,
        seconds: float,
    ) -> None:
        sampler = planner.sampler
        self._planner, self._memory, self._tolerance = planner, memory, tolerance
        self._function, self._result = task.function, sampler.result
        self._inputs = {path: torch.empty_like(x, device="meta") for path, x in task.inputs.items()}
        self._gpu, self._device, self._pinned = sampler.gpu, device, sampler.pinned
        self._outputs = Outputs(self._pinned, sampler.result, sampler.first_rows)
        self._checked: set[Cut] = set()

        staging, runner = self._staging(task, None), functools.cache(sampler.runner)
        start_up = self._outputs.first_seconds(task.common_rows())
        cut, self.measured_us, self._timed_plans = planner.choose(
            task,
            staging,
            lambda cut: self._run(runner(cut), task, staging, None),
            seconds,
            start_up,
        )
        self._runners = {staging: runner(cut)}

        self.tuning = planner.predict(cut, task, staging)
        self.plan = self.tuning.best
        self.predicted_us = self.plan.total_us
        self.low_us, self.high_us = self.plan.low_us, self.plan.high_us
        self._pinning = self._price_pinning(task, staging)

    def __call__(
        self,
        *args: Any,
        out: Any = None,
        sink: Callable[[Any], object] | None = None,
        **kwargs: Any,
    ) -> Any:
        """The function's result for these arguments, whose tensors may have any number of rows.

        Inputs that are not pinned are staged, by a plan of their own. The first runs take longer,
        as they check the result and fill PyTorch's caches of memory.

        Args:
            out: Tensors on the host to fill and return, in the form of the result.
            sink: Is given each chunk's result in order, and nothing is kept or returned.
        """
        task = Task(self._function, args, kwargs)
        self._refuse_unfit_inputs(task)
        targets = None if out is None else self._targets(out, task)
        if sink is not None and (
            out is not None or any(part.is_reduced for part in self._result.parts)
        ):
            raise InputError(
                "sink: it takes each chunk's rows, and goes with neither `out` nor a reduced output"
            )
        with self._device.capped():
            staging = self._staging(task, targets)
            runner = self._checked_runner(task, staging)
            if sink is None:
                tensors = self._run(runner, task, staging, targets)
                return self._result.form.holding(tensors) if out is None else out
        feed = Feed(chunks_of(task, runner.cut.rows))
        return given_to(sink, self._streamer.results(feed, max(runner.cut.buffers, 2)))

    def close(self) -> None:
        """Gives back the device memory and the pinned memory that it has left in PyTorch's caches.

        Outputs that you still hold stay as they are, and a later call takes memory again.
        """
        self._outputs.spares = {}
        self._pinned.release()
        self._device.release()

    def __repr__(self) -> str:
        advice = " ".join(str(self.tuning).split("\n  ")[0].split())
        predicted, low, high = map(milliseconds, (self.predicted_us, self.low_us, self.high_us))
        profile = self.tuning.profile.name
        lines = [
            advice,
            f"Predicted: {predicted}, from {low} to {high}, with the profile {profile}.",
        ]
        if self.measured_us is not None:
            measured = milliseconds(self.measured_us)
            lines.append(f"Measured: {measured}, the least of {self._timed_plans} plans.")
        if self.tuning.plain_is_as_good:
            lines.append("A plain call or loop is as good: overlapping gains under 5%.")
        return "\n  ".join(lines + self._pinning)

    @functools.cached_property
    def _streamer(self) -> Streamer:
        _, on_gpu = self._planner.sampler.choices
        return Streamer(self._pinned, self._device, on_gpu, self._pinned.stager.copy)

    def _checked_runner(self, task: Task, staging: Staging) -> Runner:
        planner, rows = self._planner, task.common_rows()
        if rows == 0:
            return next(iter(self._runners.values()))
        if staging not in self._runners:
            self._runners[staging] = planner.sampler.runner(planner.best(task, staging)[0])
        cut = self._runners[staging].cut
        if cut not in self._checked and self._tolerance is not None and rows > cut.rows:
            check(planner.sampler, task, cut, planner.align, planner.most_rows(), self._tolerance)
            self._checked.add(cut)
        return self._runners[staging]

    def _run(
        self, runner: Runner, task: Task, staging: Staging, targets: list[Tensor] | None
    ) -> list[Tensor]:
        if targets is not None:
            return runner.run(task, staging.inputs, self._result, list(map(filling, targets)))
        rows, outputs = task.common_rows(), self._outputs
        destinations = outputs.destinations(rows, are_pinned=not staging.outputs)
        tensors = runner.run(
            task, staging.inputs, self._result, destinations, lambda: outputs.prepare(rows)
        )
        outputs.learn(rows, tensors)
        return tensors

    def _staging(self, task: Task, targets: list[Tensor] | None) -> Staging:
        inputs = (
            path
            for path, x in task.inputs.items()
            if self._memory == "staged" or not is_direct(x, self._gpu)
        )
        if targets is None:
            return Staging(frozenset(inputs), not self._outputs.are_pinned(task.common_rows()))
        return Staging(frozenset(inputs), not all(is_direct(y, self._gpu) for y in targets))

    def _price_pinning(self, task: Task, staging: Staging) -> list[str]:
        """PyTorch may free or move a tensor's memory, so only a copy of it is safe to pin."""
        if not staging.inputs or self._memory == "staged":
            return []
        _, pinned_us = self._planner.best(task, Staging(outputs=staging.outputs))
        staged_us = self.predicted_us
        if staged_us < NOTABLE * pinned_us:
            return []
        once_us = (
            1e6 * sum(task.inputs[path].nbytes for path in staging.inputs) / PINNED_BYTES_PER_SECOND
        )
        runs = int(once_us / (staged_us - pinned_us)) + 1
        return [
            f"From pinned inputs it would take {milliseconds(pinned_us)}. pin_memory() takes about "
            f"{milliseconds(once_us)}, and pays from {runs} calls on the same tensors."
        ]

    def _refuse_unfit_inputs(self, task: Task) -> None:
        if task.inputs.keys() != self._inputs.keys():
            sampled, given = (", ".join(map(name_of, each)) for each in (self._inputs, task.inputs))
            raise InputError(
                f"this pipeline is for another job: it has tensors in {sampled}, and not in {given}"
            )
        for path, like in self._inputs.items():
            if not has_host_rows(task.inputs[path], like):
                raise InputError(
                    f"{name_of(path)}: give a tensor on the host, with rows of {kind(like)}"
                )

    def _targets(self, out: Any, task: Task) -> list[Tensor]:
        given, rows = Tree(out).tensors, task.common_rows()
        targets: list[Tensor] = []
        for part in self._result.parts:
            name, target = spelled("out", part.path), given.get(part.path)
            if part.joining != "rows" or part.stays_on_gpu:
                raise InputError(
                    f"out: {part.name} does not come to the host row by row, so it takes no `out`"
                )
            if target is None or not has_host_rows(target, part.like) or len(target) != rows:
                raise InputError(
                    f"{name}: give a tensor on the host, with {rows} rows of {kind(part.like)}"
                )
            if any(
                overlap(extent(target), extent(other))
                for other in [*task.inputs.values(), *targets]
            ):
                raise InputError(
                    f"{name}: it shares its memory with a tensor that is in use while it is written"
                )
            targets.append(target)
        return targets


def filling(target: Tensor) -> Destination:
    return OnHost(lambda rows: target, len(target))


def chunks_of(task: Task, rows: int) -> Iterator[Task]:
    return (task.on(task.part(start, start + rows)) for start in range(0, task.common_rows(), rows))
