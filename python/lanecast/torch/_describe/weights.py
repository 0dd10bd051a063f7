"""Puts modules' weights on the meta device while a step runs, and leaves the real ones untouched."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from torch import Tensor, nn
from torch.nn.modules.module import register_module_forward_pre_hook
from torch.optim import Optimizer
from torch.optim.optimizer import register_optimizer_step_pre_hook
from torch.utils._python_dispatch import _disable_current_modes

from lanecast._errors import InputError
from lanecast.torch._describe.recorder import REAL_WEIGHTS, Recorder

# The host's microseconds to call a module, beside its operators.
MODULE_CALL = 4.0


@contextmanager
def meta_weights(recorder: Recorder) -> Iterator[None]:
    seen: set[nn.Module] = set()
    # By the identity of the real tensor, so that tied weights stay tied.
    twins: dict[int, Tensor] = {}

    def twin_of(tensor: Tensor | None) -> Tensor | None:
        if tensor is not None and id(tensor) not in twins:
            twin = recorder.place(tensor)
            is_new_weight = isinstance(tensor, nn.Parameter) and twin is not tensor
            twins[id(tensor)] = nn.Parameter(twin, twin.requires_grad) if is_new_weight else twin
        return None if tensor is None else twins[id(tensor)]

    def lend(module: nn.Module, is_real: bool) -> None:
        own = vars(module)
        if is_real:
            # What it caches meanwhile has no values either, and must go too.
            undo.callback(restore, own, dict(own))
        for table in ("_parameters", "_buffers"):
            lent = {name: twin_of(each) for name, each in own[table].items()}
            if is_real:
                own[table] = lent

    def before_module(module: nn.Module, _: Any) -> None:
        recorder.spend(MODULE_CALL)
        if module in seen:
            return
        parts = [part for part in module.modules() if part not in seen]
        seen.update(parts)
        is_real = not all(each.is_meta for each in (*module.parameters(), *module.buffers()))
        with _disable_current_modes():
            for part in parts:
                lend(part, is_real)

    with ExitStack() as undo:
        undo.enter_context(register_module_forward_pre_hook(before_module))
        undo.enter_context(register_optimizer_step_pre_hook(refuse_real_weights))
        yield


def restore(attributes: dict[str, Any], saved: dict[str, Any]) -> None:
    attributes.clear()
    attributes.update(saved)


def refuse_real_weights(optimiser: Optimizer, *_: Any) -> None:
    if not all(each.is_meta for group in optimiser.param_groups for each in group["params"]):
        raise InputError(REAL_WEIGHTS)
