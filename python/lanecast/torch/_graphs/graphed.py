"""Chooses, for each call of a step, between a replay, a rehearsal and the plain step."""

import contextvars
import functools
import sys
from collections import deque
from typing import Any

import torch
from torch import Tensor
from torch.utils import _pytree as pytree

from lanecast._errors import CheckError, InputError, warn
from lanecast.torch import _gpu
from lanecast.torch._gpu import Gpu, Pool, Stream
from lanecast.torch._graphs.autocast import Autocast
from lanecast.torch._graphs.calls import Call, Signature, Step, with_sealed_results
from lanecast.torch._graphs.code import Code
from lanecast.torch._graphs.refusal import Refusal
from lanecast.torch._graphs.variant import Stage, Variant

MOST_VARIANTS = 16
# Of those that differ only in their surroundings, such as training and evaluation. Older ones would
# keep alive what the program has replaced, such as a cache.
MOST_ALIKE = 2
REMEMBERED_SIGNATURES = 256
# Making a graph costs many plain steps, so after the first few, new ones come at a bounded rate.
FREE_VARIANTS = 8
CALLS_PER_VARIANT = 100
# A further graph is made only while this share of the GPU's memory is free.
SPARE_MEMORY = 0.25
# The user is told once plain calls outnumber replays by this many.
NOTABLE_PLAIN_CALLS = 24
COMPILED = 'it runs code from torch.compile. Give that mode="reduce-overhead" instead'

# A step within another is part of the outer one's graph.
is_within_step = contextvars.ContextVar("is_within_step", default=False)


def graphed(step: Step, *examples: Any) -> "Graphed":
    """Gives a callable that does what `step` does, by replaying a CUDA graph.

    `step` takes and returns tensors, or tuples, lists and dicts of them. It may hold `zero_grad`,
    autocast, `backward`, and the calls of optimisers, loss scalers and schedulers.

    The first three calls run `step` itself. The fourth captures it, and holds the graph against
    the plain step before it uses it. No call does more than the plain step would have done.

    A call with other shapes, or after a change to a variable that the step reads, runs the plain
    step. If such calls recur, they get a graph of their own. With `examples`, only calls whose
    tensors have the shapes of those get one. An autocast that is on now stays on for every call.

    It cannot see a change to a file, the clock, a C extension's state or a NumPy array of over
    64 KiB. Checking the step's other values takes 0.1 to 0.7 ms for 1000 to 6000 of them.

    Raises:
        CheckError: From one of the first calls, if the step cannot be replayed. That call has
            then done nothing. Once any graph is in use, calls that can have none run plainly.
            The causes are `.item()`, work or random numbers on the host, a Python variable that the
            step changes, collectives, sparse tensors, a second GPU, a `torch.Generator`, an LSTM's
            own dropout, and code from `torch.compile`.
    """
    if not callable(step):
        raise InputError("step: give a function, such as `graphed(train_step)`")
    return Graphed(step, examples)


class Graphed:
    """What `graphed` returns. Call it from one thread at a time."""

    #: How many calls were replayed, and how many ran the plain step.
    replays: int
    plain_calls: int

    def __init__(self, step: Step, examples: tuple[Any, ...]) -> None:
        functools.update_wrapper(self, step, updated=())
        self.replays = self.plain_calls = 0
        self._step, self._code = step, Code()
        self._shapes = shapes_in(examples) if examples else None
        self._autocast = Autocast.now(_gpu.current().device.type)
        # The one that was used last comes first.
        self._variants: list[Variant] = []
        self._variants_begun = 0
        self._signatures: deque[Signature] = deque(maxlen=REMEMBERED_SIGNATURES)
        self._memory: dict[Gpu, tuple[Stream, Pool]] = {}
        self._last_stream: Stream | None = None
        self._refusal: str | None = None
        self._why_plain = "another profiler is following the program's Python"
        self._warned: set[str] = set()

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        gpu = _gpu.current()
        with self._autocast.entered():
            if is_within_step.get() or gpu.is_capturing():
                return self._step(*args, **kwargs)
            entered = is_within_step.set(True)
            try:
                return self._answer(gpu, Call(args, kwargs, gpu.device))
            finally:
                is_within_step.reset(entered)

    def __repr__(self) -> str:
        return f"<graphed step: {self.replays} calls replayed, {self.plain_calls} run plainly>"

    def _answer(self, gpu: Gpu, call: Call) -> Any:
        variant = self._variant_for(call)
        if variant and variant.stage is Stage.STEADY and variant.graph.accepts(call):
            variant.capture(call, *self._memory_on(gpu))
            self._take_verdict(variant)
        if self._refusal:
            raise CheckError(f"graphed: the step cannot be replayed, as {self._refusal}.")
        if variant and variant.stage is Stage.TRUSTED and variant.graph.accepts(call):
            self._follow_last_replay(gpu)
            self.replays += 1
            return variant.graph.replay(call)

        if variant and variant.stage in (Stage.STEADY, Stage.TRUSTED):
            self._why_plain = "it writes to an argument that shares its memory. Pass a clone"
        self.plain_calls += 1
        if self.plain_calls - self.replays == NOTABLE_PLAIN_CALLS:
            self._warn(f"Most calls of the graphed step are not replayed, as {self._why_plain}.")
        return with_sealed_results(self._run_plainly(gpu, call, variant))

    def _variant_for(self, call: Call) -> Variant | None:
        changes = []
        for variant in self._variants:
            if variant.stage is not Stage.VOID and variant.is_like(call):
                changes.append(variant.surroundings.changed())
                if changes[-1] is None:
                    self._variants.remove(variant)
                    self._variants.insert(0, variant)
                    return variant
        if changes:
            self._why_plain = (
                f"`{changes[0]}` changes between calls. Keep it in a tensor on the GPU and change "
                "that in place, or keep it out of the step's reach"
            )
        return None

    def _run_plainly(self, gpu: Gpu, call: Call, variant: Variant | None) -> Any:
        if sys.getprofile() is not None or self._code.is_compiled:
            return call.made(self._step)
        if not self._code.functions:
            self._signatures.append(call.signature)
            with self._code.followed():
                results = call.made(self._step)
        elif variant and variant.stage is Stage.SEEN_ONCE:
            results = variant.rehearse_again(call)
            self._take_verdict(variant)
        elif variant is None and (variant := self._new_variant(gpu, call)):
            results = variant.rehearse(call)
            self._take_verdict(variant)
        else:
            results = call.made(self._step)
        if self._code.is_compiled:
            self._refuse(COMPILED)
        return results

    def _new_variant(self, gpu: Gpu, call: Call) -> Variant | None:
        if not self._deserves_graph(gpu, call):
            return None
        self._variants_begun += 1
        try:
            variant = Variant(gpu, self._step, call, self._code)
        except Refusal as refusal:
            self._refuse(str(refusal))
            return None
        kept = [each for each in self._variants if each.stage is not Stage.VOID]
        surplus = [each for each in kept if each.is_like(call)][MOST_ALIKE - 1 :]
        self._variants = [variant, *(each for each in kept if each not in surplus)][:MOST_VARIANTS]
        return variant

    def _deserves_graph(self, gpu: Gpu, call: Call) -> bool:
        if self._shapes is not None and shapes_in(call.tensors) != self._shapes:
            self._why_plain = "its tensors do not have the shapes of the examples"
            return False
        if call.signature not in self._signatures:
            self._why_plain = call.difference_from(self._signatures[-1])
            self._signatures.append(call.signature)
            return False
        calls = self.replays + self.plain_calls
        if self._variants_begun >= FREE_VARIANTS + calls // CALLS_PER_VARIANT:
            return False
        if self.replays and gpu.free_bytes() < SPARE_MEMORY * gpu.memory:
            self._why_plain = "the GPU has no room for a further graph"
            return False
        return True

    def _memory_on(self, gpu: Gpu) -> tuple[Stream, Pool]:
        """The stream to capture on, and the pool that lasts as long as any graph uses it."""
        if not any(each.stage is Stage.TRUSTED and each.gpu is gpu for each in self._variants):
            self._memory[gpu] = (gpu.stream(), gpu.new_pool())
        return self._memory[gpu]

    def _follow_last_replay(self, gpu: Gpu) -> None:
        """Replays share their memory, so two must not overlap."""
        stream = gpu.current_stream()
        if self._last_stream is not None and self._last_stream != stream:
            stream.wait_stream(self._last_stream)
        self._last_stream = stream

    def _take_verdict(self, variant: Variant) -> None:
        self._code.include(variant.code)
        if variant.stage is Stage.REFUSED:
            self._refuse(variant.cause)
        elif variant.stage is Stage.VOID:
            self._why_plain = "it reaches other parameters or optimisers in each call"

    def _refuse(self, cause: str) -> None:
        """To raise in the middle of a long run would lose more than the graph could save."""
        self._why_plain = cause
        if self.replays:
            self._warn(f"Some calls of the graphed step are not replayed, as {cause}.")
        else:
            self._refusal = cause

    def _warn(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            warn(message)


def shapes_in(values: Any) -> list[torch.Size]:
    return [leaf.shape for leaf in pytree.tree_leaves(values) if isinstance(leaf, Tensor)]
