"""Takes one kind of call of a step from plain runs to a trusted graph."""

import enum
import traceback
from typing import Any

import torch

from lanecast.torch._gpu import Gpu, Pool, Stream
from lanecast.torch._graphs.calls import Call, Step
from lanecast.torch._graphs.code import Code
from lanecast.torch._graphs.gradients import gradients_of, present
from lanecast.torch._graphs.graph import Graph
from lanecast.torch._graphs.proof import prove
from lanecast.torch._graphs.refusal import Refusal, place
from lanecast.torch._graphs.rehearsal import Rehearsal
from lanecast.torch._graphs.surroundings import Surroundings
from lanecast.torch._storages import checksums, has_memory, key_of, whole


class Stage(enum.Enum):
    #: The step's work is known from one call, and the next must repeat it.
    SEEN_ONCE = enum.auto()
    #: It did, so the next call captures it.
    STEADY = enum.auto()
    TRUSTED = enum.auto()
    REFUSED = enum.auto()
    #: A rehearsal showed something new, so that another variant must start afresh.
    VOID = enum.auto()


class Variant:
    """It stands for the calls that have its signature, surroundings and gradients."""

    graph: Graph

    def __init__(self, gpu: Gpu, step: Step, call: Call, known: Code) -> None:
        """`known` ran in earlier calls, and leads to the optimisers and the parameters."""
        self.gpu, self.step, self.code, self.signature = gpu, step, Code(), call.signature
        self.surroundings = self.survey(call, known)
        self.rehearsal = Rehearsal(gpu, call, self.surroundings)
        self.stage, self.cause = Stage.VOID, ""

    def is_like(self, call: Call) -> bool:
        """Whether only its surroundings could tell the call from those that it stands for."""
        if self.signature != call.signature:
            return False
        return present(gradients_of(self.rehearsal.parameters)) == self.rehearsal.had_gradients

    def rehearse(self, call: Call) -> Any:
        results = self.rehearsal.run(self.step, call, self.code)
        before = self.surroundings
        try:
            self.surroundings = self.survey(call, self.code)
        except Refusal as refusal:
            self.refuse(str(refusal))
            return results
        # Code that ran for the first time may lead to other optimisers and parameters.
        if self.surroundings.learners() <= before.learners():
            self.stage = Stage.SEEN_ONCE
        return results

    def rehearse_again(self, call: Call) -> Any:
        first, surroundings = self.rehearsal, self.surroundings
        self.rehearsal = second = Rehearsal(self.gpu, call, surroundings)
        self.stage = Stage.VOID
        # A kernel that is no operator, such as one of Triton's, may write to any of these.
        reached = [*surroundings.tensors, *call.tensors]
        blocks = {
            key_of(each): whole(each)
            for each in reached
            if has_memory(each) and self.gpu.holds(each)
        }
        blocks |= {key: each for key, each in first.work.lasting.items() if self.gpu.holds(each)}
        sums_before = checksums(blocks)
        surroundings.generators.renew()

        results = second.run(self.step, call, code=None)

        changed = {key for key, sums in checksums(blocks).items() if sums != sums_before[key]}
        work = second.work
        for key in changed - work.arguments - work.gradients.keys():
            work.lasting[key] = blocks[key]
        if cause := first.work.obstacle or self.obstacle() or second.difference_from(first):
            self.refuse(cause)
        else:
            self.graph = Graph(self.gpu, call, second, work.written | changed)
            self.stage = Stage.STEADY
        work.operators.clear()
        return results

    def capture(self, call: Call, stream: Stream, pool: Pool) -> None:
        """It leaves all as it was. The proof also shows that a plain call fits beside the graph."""
        self.stage = Stage.VOID
        self.surroundings.generators.renew()
        try:
            self.gpu.release_cached()
            self.graph.capture(self.step, call, stream, pool)
            if cause := self.obstacle():
                raise Refusal(cause)
            prove(self.graph, self.step, call, self.rehearsal.work.rounding.allowance())
        except Refusal as refusal:
            self.refuse(str(refusal))
        except torch.cuda.OutOfMemoryError:
            self.refuse("the GPU has no room for its graph beside the plain step")
        except Exception as failure:
            self.refuse(why_capture_failed(failure))
        else:
            self.stage = Stage.TRUSTED

    def obstacle(self) -> str | None:
        surroundings = self.surroundings
        if self.rehearsal.work.obstacle:
            return self.rehearsal.work.obstacle
        if name := surroundings.changed():
            return (
                f"it changes `{name}` in Python, which a replay would not do. Do that outside the "
                "step, or keep the value in a tensor on the GPU and change that in place"
            )
        if name := surroundings.generators.changed():
            return f"it draws random numbers from `{name}`. Draw them on the GPU"
        if surroundings.iterators:
            return f"it uses `{surroundings.iterators[0]}`, an iterator or a file. Use it outside"
        return None

    def refuse(self, cause: str) -> None:
        self.stage, self.cause = Stage.REFUSED, cause
        vars(self).pop("graph", None)

    def survey(self, call: Call, code: Code) -> Surroundings:
        name = getattr(self.step, "__name__", type(self.step).__name__)
        owner = "self" if hasattr(self.step, "__self__") else name
        return Surroundings(code, [(owner, self.step), *call.objects()])


def why_capture_failed(failure: Exception) -> str:
    where = place(traceback.extract_tb(failure.__traceback__))
    message = str(failure).partition("\n")[0].removesuffix(".")
    if "when stream is capturing" in message:
        return (
            f"it waits for the GPU{where}, as .item(), an `if` on a tensor, a boolean mask and a "
            "blocking copy do. Do that outside the step"
        )
    if "legacy stream" in message:
        return (
            f"it uses the default stream{where}. A result of an earlier backward pass does that "
            "while you keep it: delete it, or keep only its .detach()"
        )
    return f"it cannot be captured{where}: {message}"
