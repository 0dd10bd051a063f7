"""Captures a step as CUDA graphs, with the calls of its optimisers between them.

Nothing of the caller's lives in a graph's memory from one call to the next. Arguments and gradients
are copied in, and results and gradients out. So the caller may keep any of them, and all graphs of
a step can share one pool of memory.
"""

import contextlib
import gc
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor
from torch.utils import _pytree as pytree

from lanecast.torch._gpu import CudaGraph, Gpu, Pool, Stream
from lanecast.torch._graphs.calls import Call, Step, has_history, sealed
from lanecast.torch._graphs.gradients import Gradients, assign, copy_all, gradients_of
from lanecast.torch._graphs.rehearsal import Rehearsal
from lanecast.torch._graphs.updates import Update, diverted, replaced
from lanecast.torch._lanes import captured_lanes, usual_lanes
from lanecast.torch._storages import Key, key_of
from lanecast.torch._transfers import prefetched


@dataclass(frozen=True)
class Piece:
    graph: CudaGraph
    # By the parameter's number, the gradients that the step has set or dropped up to here.
    gradients: dict[int, Tensor | None]
    # The call that follows. The last piece has none.
    update: Update | None


class Graph:
    def __init__(self, gpu: Gpu, call: Call, rehearsal: Rehearsal, written: set[Key]) -> None:
        """`call` is that of the rehearsal, which changed the blocks in `written`."""
        self.gpu, self.parameters, self.updaters = gpu, rehearsal.parameters, rehearsal.updaters
        work = rehearsal.work
        # The graph has their addresses, so they must never be freed.
        self.lasting = work.lasting
        self.written = written & work.lasting.keys()
        self.written_arguments = [
            index for index, tensor in enumerate(call.tensors) if key_of(tensor) in written
        ]
        self.summed = sorted(work.used_gradients)
        self.uses_host_memory, self.reads_back = work.uses_host_memory, work.reads_back

        self.inputs: list[Tensor] = []
        # They stand in for the gradients that the step adds to.
        self.sums: list[Tensor] = []
        self.pieces: list[Piece] = []
        self.results: list[tuple[Any, bool]] = []
        self.layout = pytree.tree_structure(None)

    def accepts(self, call: Call) -> bool:
        """Whether the step would see no write through one name that it makes through another."""
        keys = [key_of(tensor) for tensor in call.tensors]
        written = (keys[index] for index in self.written_arguments)
        is_shared = any(keys.count(key) > 1 or key in self.lasting for key in written)
        return not is_shared and self.written.isdisjoint(keys)

    def capture(self, step: Step, call: Call, stream: Stream, pool: Pool) -> None:
        """Runs the step's Python, and none of its work."""
        gpu, original = self.gpu, gradients_of(self.parameters)
        self.inputs = [tensor.to(gpu.device, copy=True) for tensor in call.tensors]
        self.sums = [gradient.detach().clone() for gradient in self.summed_among(original)]
        capture = Capture(gpu, pool, self.parameters, original)
        try:
            assign([self.parameters[index] for index in self.summed], [*self.sums])
            with gpu.using(stream), fit_for_capture(hide_it=not self.reads_back):
                with capture, diverted(self.updaters, gpu.device.type, capture.cut):
                    results = call.with_tensors(self.inputs, gpu.device).made(step)
        finally:
            assign(self.parameters, original)
        self.pieces = capture.pieces
        leaves, self.layout = pytree.tree_flatten(results)
        self.results = [
            (leaf.detach(), True) if has_history(leaf) else (leaf, False) for leaf in leaves
        ]

    def replay(self, call: Call, handle: Callable[[Update], object] = Update.run) -> Any:
        gpu, original = self.gpu, gradients_of(self.parameters)
        sources = call.tensors
        if any(map(gpu.is_on_host, sources)):
            sources = prefetched(*sources)
        copy_all(self.inputs, sources)
        copy_all(self.sums, self.summed_among(original))
        if self.uses_host_memory:
            gpu.current_stream().wait_stream(usual_lanes(gpu).sending)

        for piece in self.pieces:
            piece.graph.replay()
            if piece.update is not None:
                assign(self.parameters, overlaid(original, piece.gradients))
                handle(piece.update)

        self.hand_over_gradients(original)
        for index in self.written_arguments:
            call.tensors[index].copy_(self.inputs[index])
        results = [self.handed_over(*result) for result in self.results]
        if self.uses_host_memory:
            gpu.current_stream().synchronize()
        return pytree.tree_unflatten(results, self.layout)

    def summed_among(self, gradients: Gradients) -> list[Tensor]:
        return [each for each in (gradients[index] for index in self.summed) if each is not None]

    def hand_over_gradients(self, original: Gradients) -> None:
        """A gradient that was added to stays the same tensor, and a new one is a new tensor."""
        targets, sources = self.summed_among(original), [*self.sums]
        added_to = dict(zip(map(id, sources), targets))
        final = [*original]
        for index, own in self.pieces[-1].gradients.items():
            if own is None or id(own) in added_to:
                final[index] = added_to.get(id(own))
            else:
                final[index] = copy = torch.empty_like(own)
                targets.append(copy)
                sources.append(own)
        copy_all(targets, sources)
        assign(self.parameters, final)

    def handed_over(self, result: Any, has_gradient: bool) -> Any:
        if not isinstance(result, Tensor):
            return result
        own = result if key_of(result) in self.lasting else result.clone()
        return sealed(own) if has_gradient else own


class Capture:
    """Captures the current stream's work from its entry to its exit, in pieces."""

    def __init__(self, gpu: Gpu, pool: Pool, parameters: list[Tensor], original: Gradients) -> None:
        self.gpu, self.pool, self.parameters, self.original = gpu, pool, parameters, original
        self.pieces: list[Piece] = []
        self.open: CudaGraph | None = None

    def __enter__(self) -> None:
        self.open = self.gpu.begin_capture(self.pool)
        captured_lanes(self.gpu).fork()

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        # After a failure, CUDA's complaint about the capture would only hide the cause.
        with contextlib.suppress(RuntimeError) if failure else contextlib.nullcontext():
            self.end(None)

    def cut(self, update: Update) -> None:
        args, kwargs = pytree.tree_map_only(Tensor, Tensor.detach, (update.args, update.kwargs))
        self.end(replace(update, args=args, kwargs=kwargs))
        self.__enter__()

    def end(self, update: Update | None) -> None:
        graph, self.open = self.open, None
        if graph is None:
            return
        try:
            captured_lanes(self.gpu).join()
        finally:
            self.gpu.end_capture(graph, self.pool)
        pairs = enumerate(zip(gradients_of(self.parameters), self.original))
        changed = {index: now for index, (now, before) in pairs if now is not before}
        self.pieces.append(Piece(graph, changed, update))


@contextlib.contextmanager
def fit_for_capture(hide_it: bool) -> Iterator[None]:
    """Libraries that see a capture take a way without reads of the GPU, which rounds otherwise and
    draws other random numbers. If the plain step makes no reads, they need not see it."""
    with contextlib.ExitStack() as undo:
        if hide_it:
            undo.enter_context(replaced(torch.cuda, "is_current_stream_capturing", lambda: False))
        # The libraries have their plans ready on the thread that rehearsed.
        undo.enter_context(torch.autograd.set_multithreading_enabled(False))
        # To collect an old graph now would break the capture.
        if gc.isenabled():
            gc.disable()
            undo.callback(gc.enable)
        yield


def overlaid(gradients: Gradients, changes: dict[int, Tensor | None]) -> Gradients:
    return [changes.get(index, gradient) for index, gradient in enumerate(gradients)]
