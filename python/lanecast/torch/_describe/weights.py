"""Lends modules weights on the meta device for a step, and leaves the real ones untouched."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest.mock import patch

from torch import Tensor, nn
from torch.optim import Optimizer
from torch.optim.optimizer import register_optimizer_step_pre_hook
from torch.utils._python_dispatch import _disable_current_modes

from lanecast._errors import InputError, warn
from lanecast.torch._describe.recorder import REAL_WEIGHTS, Recorder

# The host's microseconds to call a module, beside its operators.
MODULE_CALL = 4.0
# The same for each weight in an optimiser's step.
EACH_WEIGHT = 10.0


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

    def after_lending(method: Callable[..., Any]) -> Callable[..., Any]:
        def call(module: nn.Module, /, *args: Any, **kwargs: Any) -> Any:
            recorder.writer.spend(MODULE_CALL)
            if module not in seen:
                lend_to_all_of(module)
            return method(module, *args, **kwargs)

        return call

    def lend_to_all_of(module: nn.Module) -> None:
        parts = [part for part in module.modules() if part not in seen]
        seen.update(parts)
        if any("_orig_mod" in part._modules for part in parts):
            warn("A compiled module is described as it runs without `torch.compile`.")
        is_real = not all(each.is_meta for each in (*module.parameters(), *module.buffers()))
        with _disable_current_modes():
            for part in parts:
                lend(part, is_real)

    def before_step(optimiser: Optimizer, *_: Any) -> None:
        weights = [each for group in optimiser.param_groups for each in group["params"]]
        if not all(each.is_meta for each in weights):
            raise InputError(REAL_WEIGHTS)
        recorder.writer.spend(EACH_WEIGHT * len(weights))

    with ExitStack() as undo:
        # The second is behind `model.cuda()`, which would otherwise throw the real weights away.
        for name in "_call_impl", "_apply":
            method = after_lending(getattr(nn.Module, name))
            undo.enter_context(patch.object(nn.Module, name, method))
        undo.enter_context(register_optimizer_step_pre_hook(before_step))
        yield


def restore(attributes: dict[str, Any], saved: dict[str, Any]) -> None:
    attributes.clear()
    attributes.update(saved)
