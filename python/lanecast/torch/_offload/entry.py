"""Samples a model, plans its weights under a cap, and installs that plan."""

import functools
import gc
import json
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import nn

from lanecast import _native, results
from lanecast._errors import InputError, warn
from lanecast._values import Document, File, Size, in_bytes
from lanecast.torch import _gpu
from lanecast.torch._offload.blocks import outside
from lanecast.torch._offload.example import Example, flatten_recurrent_layers
from lanecast.torch._offload.footprint import Footprint, footprint_of
from lanecast.torch._offload.hooks import Hook
from lanecast.torch._offload.packs import Pack
from lanecast.torch._offload.planning import Planner
from lanecast.torch._offload.ring import Arrangement
from lanecast.torch._offload.room import Room
from lanecast.torch._offload.runtime import TRAINING, Runtime
from lanecast.torch._offload.timing import timings_of
from lanecast.torch._offload.watching import safe_groups
from lanecast.torch._offload.weights import Weight, weights_of

# Without a cap, this share of the free memory is left for what libraries load later.
SPARE_SHARE = 0.03


class Offloaded:
    """The plan that a model follows. It stays installed if this is dropped."""

    def __init__(
        self, offloading: results.Offloading, layers: dict[str, Any], undo: ExitStack
    ) -> None:
        # What `lanecast.offload` answers for `layers`, which is the content of a layer file.
        self.offloading, self.layers = offloading, layers
        self.best = offloading.best
        self._undo = undo

    def save(self, file: File) -> None:
        """Writes the layer file, for `lanecast offload` and `lanecast whatif`."""
        _native.save_layers(json.dumps(self.layers), os.fsdecode(file))

    def remove(self) -> None:
        """Puts the model back as it was, with its weights on their first devices."""
        with torch.inference_mode(False), torch.no_grad():
            self._undo.close()

    def to_text(self, verbose: bool = False) -> str:
        """What `lanecast offload` prints for this plan."""
        return self.offloading.to_text(verbose)

    def __repr__(self) -> str:
        return repr(self.offloading)


def offload(
    model: nn.Module,
    /,
    *example: Any,
    device_memory: Size | None = None,
    profile: Document | None = None,
    **named_example: Any,
) -> Offloaded:
    """Makes `model` run on the GPU within `device_memory`, by streaming some of its weights.

    plan = offload(model.eval(), x, device_memory="12GiB")
    y = model(x)
    plan.remove()

    Sampling calls the model about a dozen times, and then undoes what those calls did to its
    buffers, its attributes and the random seeds. It resets PyTorch's peak statistics, and so do
    later calls with new arguments. The first of those streams every layer, to learn how much room
    it needs.

    Inputs that are all on the host are moved to the GPU, and their outputs come back. Blocks may be
    skipped, repeated or reordered, and several threads take turns. Between calls you may read or
    change weights, and use `state_dict` and `load_state_dict`. A weight stays on the GPU if it is
    tied, or if the example changes it or uses it outside its layer. A write through `.data` inside
    a layer is noticed only in the example.

    Args:
        model: It may be on the host or on the GPU. It is called several times to sample it.
        example: The arguments of a usual call.
        device_memory: The cap for its weights and a call's tensors. By default, what is free.
        profile: The machine to plan for. By default it is this one, with its link as timed.

    Raises:
        InputError: If the model is in training mode, is compiled, calls its parts on threads of its
            own, or has weights that are sparse, on the meta device or of a tensor subclass.
        CheckError: Later, for `backward`, a call after `train()`, compiling, tracing, a CUDA graph,
            or copying, moving or converting the model. Also for a layer that changes its weights or
            lets a view of them out, if the example did not show that.
    """
    refuse_unfit(model)
    cap = None if device_memory is None else in_bytes("device_memory", device_memory)
    weights, gpu = weights_of(model), _gpu.current()
    if lacking := next((weight for weight in weights if weight.host.is_meta), None):
        raise InputError(
            f"model: `{lacking.name}` has no values. Load it on the CPU, with no `device_map`"
        )
    with ExitStack() as undo, torch.inference_mode(False), gpu.borrowed():
        take_to_host(model, weights, gpu, undo)
        cap = min(gpu.free_bytes(), cap) if cap is not None else default_cap(gpu)
        sample = Example(model, (example, named_example), gpu)
        with out_of_memory_explained():
            packs, footprint, planner = sampled(sample, weights, cap, profile, undo)
        activations = footprint.within(cap, Arrangement.smallest(packs).size)
        offloading = planner.plan(activations)
        room = Room(planner, packs, planner.arrangement_of(offloading.best), footprint)

        gpu.release_cached()
        for weight in kept_beside(packs, weights):
            weight.keep_on(gpu)
        flatten_recurrent_layers(model)
        Runtime(gpu, packs, room).install(model, undo)
        for warning in offloading.warnings:
            warn(warning)
        return Offloaded(offloading, planner.layers(activations), undo.pop_all())


def refuse_unfit(model: nn.Module) -> None:
    if not isinstance(model, nn.Module):
        raise InputError(f"model: give a torch.nn.Module, not a {type(model).__name__}")
    if model.training:
        raise InputError(f"model: {TRAINING}; call `eval()` on it first")
    for module in model.modules():
        is_compiled = "_orig_mod" in module._modules or vars(module).get("_compiled_call_impl")
        if is_compiled or isinstance(module, torch.jit.ScriptModule):
            raise InputError("model: it is compiled, so its blocks cannot be told apart")
        if isinstance(vars(module).get("_apply"), Hook):
            raise InputError("model: it is offloaded already; call `remove()` on its plan first")


def default_cap(gpu: _gpu.Gpu) -> int:
    return int(gpu.free_bytes() * (1 - SPARE_SHARE))


def take_to_host(model: nn.Module, weights: list[Weight], gpu: _gpu.Gpu, undo: ExitStack) -> None:
    undo.callback(flatten_recurrent_layers, model)
    for weight in weights:
        undo.callback(weight.put_back)
        weight.move_to_host(weight.host.cpu())
    # Garbage that went during sampling would hide what the model takes.
    gc.collect()
    gpu.release_cached()


@contextmanager
def out_of_memory_explained() -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError as lack:
        raise InputError(
            "the GPU has no room for one block and the activations; give a smaller example"
        ) from lack


def sampled(
    example: Example, weights: list[Weight], cap: int, profile: Document | None, undo: ExitStack
) -> tuple[list[Pack], Footprint, Planner]:
    gpu = example.gpu
    at_first = gpu.allocated_bytes(), gpu.reserved_bytes()
    packs = []
    for group in safe_groups(example, weights):
        pack = Pack(group, gpu, functools.partial(before_use, gpu))
        undo.callback(pack.unpin)
        for block, stand_ins in pack.stand_ins.items():
            block.stand_in(stand_ins, undo)
        packs.append(pack)
    gpu.release_cached()
    kept = kept_beside(packs, weights)
    with example.without_a_trace(kept):
        footprint = footprint_of(example, packs, kept, cap, at_first)
        return packs, footprint, Planner(timings_of(example, packs), packs, gpu, cap, profile)


def kept_beside(packs: list[Pack], weights: list[Weight]) -> list[Weight]:
    return outside([block for pack in packs for block in pack.group.blocks], weights)


def before_use(gpu: _gpu.Gpu, changes: bool) -> None:
    # The copies for earlier calls may not have read the old values yet.
    if changes:
        gpu.synchronize()
