"""Runs models under caps on their memory, with lanecast, accelerate and diffusers.

    python benches/offload/compare.py [MODEL...]

It needs a GPU with 40 GB, and transformers, timm, accelerate and diffusers.
"""

import copy
import functools
import gc
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any, NamedTuple
from unittest import mock

import accelerate
import lanecast.torch
import torch
from diffusers.hooks import apply_group_offloading
from models import MODELS, Case
from torch import nn
from torch.utils._pytree import tree_leaves

SHARES = (1 / 4, 1 / 2)
ROUNDS, PASSES = 3, 6
LINK_TRIAL_BYTES = 256 << 20


class Run(NamedTuple):
    ms: float
    # The most that PyTorch's allocator held beyond what it had before.
    reserved: int


def reserved_at_rest() -> int:
    gc.collect()
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    return int(torch.cuda.memory_reserved())


def pass_ms(call: Callable[[], object], rounds: int = ROUNDS, passes: int = PASSES) -> float:
    """One of several in a row, by the GPU's own clock."""
    times = []
    call()
    for _ in range(rounds):
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        call()
        start.record()
        for _ in range(passes):
            call()
        end.record()
        end.synchronize()
        times.append(start.elapsed_time(end) / passes)
    return float(statistics.median(times))


def link_bytes_per_ms() -> float:
    source = torch.empty(LINK_TRIAL_BYTES, dtype=torch.uint8, pin_memory=True)
    target = source.cuda()
    return LINK_TRIAL_BYTES / pass_ms(lambda: target.copy_(source, non_blocking=True))


def on_host(result: Any) -> list[torch.Tensor]:
    return [leaf.cpu() for leaf in tree_leaves(result) if isinstance(leaf, torch.Tensor)]


def with_accelerate(model: nn.Module, cap: int) -> None:
    """It gets all of the cap for weights, and its activations on top."""
    whole = list(getattr(model, "_no_split_modules", None) or ["ConvNeXtBlock"])
    places = accelerate.infer_auto_device_map(model, {0: cap, "cpu": 1 << 40}, whole)
    accelerate.dispatch_model(model, places, main_device=0)


def with_diffusers(model: nn.Module, level: str) -> None:
    """It cannot keep layers resident, whatever the memory."""
    blocks = {"num_blocks_per_group": 1} if level == "block_level" else {}
    # It looks for blocks only among a module's own children.
    inner = getattr(model, "model", model) if blocks else model
    apply_group_offloading(
        inner, torch.device("cuda"), offload_type=level, use_stream=True, **blocks
    )
    if inner is not model:
        model.get_submodule("lm_head").cuda()


def rival(case: Case, install: Callable[[nn.Module], None]) -> Run:
    model, args, kwargs = copy.deepcopy(case[0]), case[1], case[2]
    before = reserved_at_rest()
    install(model)
    ms = pass_ms(lambda: model(*args, **kwargs), rounds=1, passes=2)
    return Run(ms, torch.cuda.max_memory_reserved() - before)


def ours(case: Case, cap: int, expected: list[torch.Tensor]) -> tuple[Run, Any, float]:
    """Also the plan, and the seconds that it took to make."""
    model, args, kwargs = case
    before, start = reserved_at_rest(), time.perf_counter()
    peaks, reset = [], torch.cuda.reset_peak_memory_stats

    def noting_reset(device: torch.device) -> None:
        peaks.append(torch.cuda.max_memory_allocated() - allocated)
        reset(device)

    allocated = torch.cuda.memory_allocated()
    # Sampling resets the peak, which would hide its own.
    with mock.patch("torch.cuda.reset_peak_memory_stats", noting_reset):
        plan = lanecast.torch.offload(model, *args, device_memory=cap, **kwargs)
        seconds = time.perf_counter() - start
        noting_reset(torch.device("cuda"))
    ms = pass_ms(lambda: model(*args, **kwargs))
    torch.testing.assert_close(on_host(model(*args, **kwargs)), expected, rtol=0, atol=0)
    run = Run(ms, torch.cuda.max_memory_reserved() - before)
    noting_reset(torch.device("cuda"))
    if max(peaks) > cap:
        raise SystemExit(f"{max(peaks)} bytes were allocated, and the cap is {cap}")
    plan.remove()
    return run, plan.best, seconds


def compare(name: str, make: Callable[[], Case], has_rivals: bool = True) -> None:
    with torch.device("cuda"):
        case = model, args, kwargs = make()
    model.eval()
    resident = pass_ms(lambda: model(*args, **kwargs))
    expected = on_host(model(*args, **kwargs))
    weights = sum(each.nbytes for each in model.cpu().parameters())
    print(f"{name}: {weights / 2**20:.0f} MiB of weights, {resident:.1f} ms when all are resident")

    def show(who: str, run: Run, more: str = "") -> None:
        print(f"    {who:24} {run.ms:7.1f} ms {run.reserved / 2**20:7.0f} MiB  {more}", flush=True)

    for share in SHARES:
        cap = int(weights * share)
        print(f"  a cap of {cap / 2**20:.0f} MiB")
        run, best, seconds = ours(case, cap, expected)
        link = link_bytes_per_ms()
        limit = max(resident, best.streamed_bytes / link)
        against = f"{run.ms / limit - 1:+.1%} over {limit:.1f}, predicted {best.pass_us / 1e3:.1f}"
        show("lanecast", run, f"{against}; {link / 1e6:.1f} GB/s, set up in {seconds:.0f} s")
        if has_rivals:
            show("accelerate", rival(case, functools.partial(with_accelerate, cap=cap)))
    for level in ("block_level", "leaf_level") if has_rivals else ():
        show(f"diffusers, {level}", rival(case, functools.partial(with_diffusers, level=level)))


if __name__ == "__main__":
    torch.set_grad_enabled(False)
    print(torch.cuda.get_device_name())
    for chosen in sys.argv[1:] or MODELS:
        compare(chosen, MODELS[chosen])
