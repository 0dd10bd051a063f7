"""Makes one plain call of a step for the user, and watches it on the way."""

import contextlib
import pickle
import random
import sys
from typing import Any

import torch
from torch import Tensor
from torch.optim.optimizer import register_optimizer_step_pre_hook
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import _disable_current_modes, _get_current_dispatch_mode

from lanecast.torch._gpu import Gpu
from lanecast.torch._graphs.calls import Call, Step
from lanecast.torch._graphs.code import Code, unfollowed
from lanecast.torch._graphs.gradients import gradients_of, numbers_by_block, present
from lanecast.torch._graphs.surroundings import Surroundings
from lanecast.torch._graphs.updates import Update, diverted
from lanecast.torch._graphs.watches import is_same
from lanecast.torch._graphs.work import Work
from lanecast.torch._storages import dense, has_memory, key_of, whole

NO_BACKWARD_PASS = -1


class Rehearsal:
    def __init__(self, gpu: Gpu, call: Call, surroundings: Surroundings) -> None:
        self.gpu, self.updaters = gpu, surroundings.updaters
        self.parameters = surroundings.parameters
        gradients = gradients_of(self.parameters)
        # Which parameters have a gradient at the start, for `backward` then adds to it.
        self.had_gradients = present(gradients)
        self.work = Work(gpu, call.tensors, numbers_by_block(gradients))
        self.note_shared_memory(surroundings.tensors)
        # The results that are no tensors, and where they are among those that are.
        self.constants: list[object] = []

    def note_shared_memory(self, reachable: list[Tensor]) -> None:
        """A replay works on copies of the arguments and gradients, which no other name leads to."""
        work, tensors = self.work, {key_of(each): each for each in filter(has_memory, reachable)}
        work.lasting |= {key: whole(tensors[key]) for key in work.arguments & tensors.keys()}
        if work.gradients.keys() & (work.arguments | tensors.keys()):
            self.obstruct(
                "it reaches its gradients through another tensor too", "Use each parameter's .grad"
            )

    def run(self, step: Step, call: Call, code: Code | None) -> Any:
        """`code` is told of the Python that runs, which takes several times as long."""
        work, random_states = self.work, host_random_states()
        hook = register_optimizer_step_pre_hook(self.note_optimiser)
        # With no thread of its own, the backward pass is followed like the rest.
        one_thread = torch.autograd.set_multithreading_enabled(False)
        with hook, one_thread, diverted(self.updaters, self.gpu.device.type, self.update), work:
            with code.followed(work.note_read) if code else contextlib.nullcontext():
                results = call.made(step)

        leaves, layout = pytree.tree_flatten(results)
        self.constants = [
            str(layout),
            *(None if torch.is_tensor(each) else each for each in leaves),
        ]
        if any(before != now for before, now in zip(random_states, host_random_states())):
            self.obstruct("it draws random numbers in Python or NumPy", "Draw them on the GPU")
        if call.was_rearranged():
            self.obstruct(
                "it changes a list or a dict that it is given", "Do that outside the step"
            )
        if any(tensor.requires_grad for tensor in call.tensors):
            self.obstruct(
                "one of its arguments requires a gradient",
                "Detach it, or call requires_grad_() inside the step and return the gradient",
            )
        known = set(map(id, self.parameters))
        if any(each.grad is not None and key not in known for key, each in work.leaves.items()):
            self.obstruct(
                "it gives a gradient to a tensor that no variable of its own leads to",
                "Call the optimiser of that tensor inside the step",
            )
        if any(self.gpu.is_on_host(tensor) for tensor in dense(leaves)):
            self.obstruct("it returns a tensor on the host", "Return tensors on the GPU")
        return results

    def difference_from(self, earlier: "Rehearsal") -> str | None:
        """What this call did otherwise, though nothing that it can be seen to read had changed."""
        own, other = self.work.operators, earlier.work.operators
        # Work that follows a value from the GPU may differ. Its capture then fails or does without.
        if own != other and not self.work.reads_back:
            first = next((a for a, b in zip(own, other) if a != b), max(own, other, key=len)[-1])
            return (
                f"its work differs from call to call, first at {first[0]}. Pass what varies as an "
                "argument, in a tensor on the GPU"
            )
        if len(self.constants) != len(earlier.constants):
            return "it returns other things from call to call. Return the same tensors each time"
        for one, another in zip(self.constants, earlier.constants):
            if not is_same(one, another):
                return (
                    f"it returns a new {type(one).__name__} from each call. Return tensors, or "
                    "tuples, lists and dicts of them, and call .item() outside the step"
                )
        return None

    def update(self, update: Update) -> object:
        with unfollowed(), _disable_current_modes():
            return self.checked(update)

    def checked(self, update: Update) -> object:
        work, before = self.work, gradients_of(self.parameters)
        given = pytree.tree_leaves((update.args, update.kwargs))
        work.operators.append((str(update), *map(work.described, given)))
        answer = update.run()

        outside = "Call it outside the step"
        if torch._C._current_graph_task_id() != NO_BACKWARD_PASS:
            work.obstruct(f"it calls {update} during the backward pass", "Call it afterwards")
        elif answer is not None or any(map(callable, given)):
            work.obstruct(f"its {update} takes a closure or returns a value", outside)
        elif any(a is not b for a, b in zip(before, gradients_of(self.parameters))):
            work.obstruct(f"its {update} replaces the gradients", outside)
        elif keeps_any([update.owner, *given], dense(before)):
            work.obstruct(f"its {update} keeps the gradients without a copy", outside)
        return answer

    def note_optimiser(self, optimiser: torch.optim.Optimizer, *_: object) -> None:
        """An optimiser whose call was diverted runs unwatched."""
        if _get_current_dispatch_mode() is self.work:
            self.work.obstruct(
                f"it steps a {type(optimiser).__name__} by a way that cannot be followed",
                "Write optimiser.step() in the step, or call it outside",
            )

    def obstruct(self, what: str, remedy: str) -> None:
        self.work.obstacle = self.work.obstacle or f"{what}. {remedy}"


def keeps_any(owners: list[object], gradients: list[Tensor]) -> bool:
    states = [
        list(each.state.values()) for each in owners if isinstance(each, torch.optim.Optimizer)
    ]
    kept = {key_of(tensor) for tensor in dense(pytree.tree_leaves(states))}
    return any(key_of(gradient) in kept for gradient in gradients)


def host_random_states() -> list[object]:
    """Python's, and NumPy's once that has been imported."""
    numpy_random = sys.modules.get("numpy.random")
    return [random.getstate(), *([pickle.dumps(numpy_random.get_state())] if numpy_random else [])]
