"""Stands between the user's calls and an offloaded model."""

import functools
import threading
from contextlib import ExitStack
from typing import Any, NoReturn

import torch
from torch import Tensor, nn
from torch.autograd.graph import saved_tensors_hooks
from torch.utils._pytree import tree_map_only

from lanecast._errors import CheckError
from lanecast.torch._gpu import PRIVATE, Gpu
from lanecast.torch._offload.footprint import start_with_segment
from lanecast.torch._offload.hooks import Method, wrap, wrap_calls
from lanecast.torch._offload.inputs import Extent, on_gpu, to_be_moved
from lanecast.torch._offload.lender import Lender
from lanecast.torch._offload.packs import Pack
from lanecast.torch._offload.ring import Arrangement, Ring
from lanecast.torch._offload.room import Room
from lanecast.torch._offload.stand_in import StandIn
from lanecast.torch._transfers import uncompiled

TRAINING = "an offloaded model is for inference, and cannot be trained"


class Runtime:
    def __init__(self, gpu: Gpu, packs: list[Pack], room: Room) -> None:
        self.gpu, self.packs, self.room = gpu, packs, room
        self.blocks = {block.module: (pack, block) for pack in packs for block in pack.group.blocks}
        self.hosts = [weight.host for pack in packs for weight in pack.weights]
        self.lender = Lender(Ring.empty(gpu))
        self.arrange(room.usual)
        self.versions = self.host_versions()
        # There is one ring, so threads take turns.
        self.lock = threading.RLock()
        self.caller: int | None = None
        # Ctrl-C can come anywhere, so the ring is trusted only after a call that ended well.
        self.is_sound = True

    def install(self, model: nn.Module, undo: ExitStack) -> None:
        undo.callback(self.close)
        for module in model.modules():
            # Methods such as `generate` may enter the model at any of these.
            if module is model or any(part in self.blocks for part in module.modules()):
                wrap_calls(module, functools.partial(self.call, module), undo)
            wrap(module, "_apply", functools.partial(refuse_to_move, module), undo)
            wrap(module, "_save_to_state_dict", functools.partial(self.save, module), undo)

    def close(self) -> None:
        with self.lock:
            self.lender.end_loan()
            self.lender.ring = Ring.empty(self.gpu)
            for pack in self.packs:
                pack.follow_stand_ins()

    def arrange(self, arrangement: Arrangement) -> None:
        gpu, room = self.gpu, self.room
        with torch.inference_mode(False), torch.no_grad():
            # The old ring goes first, as there is no room for both.
            self.lender.ring = Ring.empty(gpu)
            gpu.release_cached()
            self.lender.ring = Ring(gpu, self.packs, arrangement, room.planner.usual)
            start_with_segment(gpu, room.segment if arrangement == room.usual else 0)

    def host_versions(self) -> int:
        return sum(host._version for host in self.hosts)

    def call(self, module: nn.Module, method: Method, args: Any, kwargs: Any) -> Any:
        if torch.compiler.is_compiling():
            uncompiled(refuse_compiling)()
        if self.caller != threading.get_ident():
            return self.outermost(module, method, args, kwargs)
        if module not in self.blocks:
            return method(*args, **kwargs)
        return self.lender.call(*self.blocks[module], method, args, kwargs)

    def outermost(self, module: nn.Module, method: Method, args: Any, kwargs: Any) -> Any:
        gpu = self.gpu
        with self.lock:
            self.refuse_unsafe(module)
            is_from_host = bool(to_be_moved((args, kwargs), gpu))
            extent, stream = Extent.of(module, (args, kwargs), gpu), gpu.current_stream()
            arrangement, should_measure = self.room.arrangement_for(extent)
            results = []

            def run() -> None:
                # With gradients, the model takes the same kernels as ever, and keeps nothing.
                with saved_tensors_hooks(forget, refuse_backward):
                    results.append(self.call(module, method, args, kwargs))

            try:
                self.caller = threading.get_ident()
                self.prepare(arrangement)
                # Only now is there room for them.
                if is_from_host:
                    args, kwargs = on_gpu((args, kwargs), gpu)
                if should_measure:
                    self.room.learn(extent, gpu.peak_bytes(run))
                else:
                    run()
                self.is_sound = True
            finally:
                self.caller = None
                if not self.is_sound:
                    gpu.use(stream)
                    self.lender.end_loan()
        return tree_map_only(Tensor, Tensor.cpu, results[0]) if is_from_host else results[0]

    def prepare(self, arrangement: Arrangement) -> None:
        was_sound, self.is_sound = self.is_sound, False
        self.lender.end_loan()
        versions = self.host_versions()
        refrozen = [pack for pack in self.packs if pack.follow_stand_ins()]
        if refrozen or arrangement != self.lender.ring.arrangement:
            self.arrange(arrangement)
        elif versions != self.versions or not was_sound:
            self.lender.ring.start_afresh()
        self.versions = versions
        self.lender.ring.order.begin_call()

    def refuse_unsafe(self, module: nn.Module) -> None:
        if self.lender.refusal:
            raise CheckError(self.lender.refusal)
        if module.training:
            raise CheckError(f"{TRAINING}; call `eval()` on it, or `remove()` on its plan")
        if self.gpu.is_capturing() or PRIVATE._is_tracing():
            raise CheckError("an offloaded model cannot be traced, or captured in a CUDA graph")

    def save(self, module: nn.Module, method: Method, args: Any, kwargs: Any) -> None:
        """A state dict gets the host's plain tensors."""
        # The caller may write to them, and a copy may not have read them yet.
        self.lender.ring.stream.synchronize()
        method(*args, **kwargs)
        state, prefix, keeps_variables = args
        for name in (*module._parameters, *module._buffers):
            if isinstance(stand_in := state.get(prefix + name), StandIn) and not keeps_variables:
                state[prefix + name] = stand_in.host.detach()


def forget(_: Tensor) -> None:
    return None


def refuse_backward(_: None) -> NoReturn:
    raise CheckError(f"{TRAINING}. To train what comes after it, call it under `torch.no_grad()`")


def refuse_compiling() -> NoReturn:
    raise CheckError("an offloaded model cannot be compiled, as its weights move between calls")


def refuse_to_move(module: nn.Module, _: Method, args: Any, kwargs: Any) -> nn.Module:
    """Lets `to()` and its like pass where they change nothing, as in a pipeline's set-up."""
    kinds = {(each.dtype, each.device) for each in (*module.parameters(), *module.buffers())}
    for dtype, device in kinds:
        # A layout shows only in four dimensions.
        probe = torch.empty((1, 2, 2, 2), dtype=dtype, device=device)
        if args[0](probe) is not probe:
            raise CheckError(
                "an offloaded model cannot be moved or converted; call `remove()` on its plan first"
            )
    return module
