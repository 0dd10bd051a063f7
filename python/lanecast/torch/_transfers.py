"""Makes the copies between host and GPU that the findings of `explain` call for."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch.utils import _pytree as pytree

from lanecast._errors import InputError
from lanecast.torch import _gpu
from lanecast.torch._lanes import lanes_of

Device = torch.device | str | int
Result = TypeVar("Result")


def prefetched(*values: Any, device: Device | None = None, non_blocking: bool = False) -> list[Any]:
    """Gives each value on the GPU, as `.to(device)` does, while earlier kernels are still running.

    A value is a tensor, or tuples, lists and dicts of them. Only pinned tensors gain from it.

    Args:
        device: The GPU. By default it is the one that is current at this call.
        non_blocking: As for `.to()`, it returns before the sources have been read, so the host
            must not write to them again. By default it waits for its own copy, and they are free.
    """
    if torch.compiler.is_compiling():
        return uncompiled(prefetched)(*values, device=device, non_blocking=non_blocking)
    gpu = gpu_named(device)
    leaves, layout = pytree.tree_flatten(list(values))
    on_host = [
        index
        for index, leaf in enumerate(leaves)
        if isinstance(leaf, Tensor) and leaf.layout == torch.strided and gpu.is_on_host(leaf)
    ]
    if on_host and (lanes := lanes_of(gpu)):
        copies = lanes.fetch([leaves[index] for index in on_host], non_blocking)
        for index, copy in zip(on_host, copies):
            leaves[index] = copy
    # What is left is there already, or has a way of its own to get there.
    moved = [
        leaf.to(gpu.device, non_blocking=non_blocking) if hasattr(leaf, "to") else leaf
        for leaf in leaves
    ]
    return list(pytree.tree_unflatten(moved, layout))


def send_back(result: Tensor, out: Tensor) -> None:
    """Does `out.copy_(result)` while later kernels run. `result` may be changed at once.

    `out` is on the host, and should be pinned. Call `torch.cuda.synchronize()` before you use it.
    Only `prefetched` and `send_back` may take it sooner, as they wait for it by themselves.
    """
    if torch.compiler.is_compiling():
        return uncompiled(send_back)(result, out)
    if not isinstance(result, Tensor) or not isinstance(out, Tensor) or not out.is_cpu:
        raise InputError("send_back: give a tensor on the GPU, and then one on the host to fill")
    gpu = _gpu.holding(result)
    if gpu is not None and (lanes := lanes_of(gpu)):
        lanes.send(result, out)
    else:
        out.copy_(result, non_blocking=True)


def copied_together(tensors: Iterable[Tensor], device: Device) -> list[Tensor]:
    """Gives `[tensor.to(device) for tensor in tensors]`, with one copy for each type of data.

    The results of one type are contiguous parts of one block of memory.
    """
    results = list(tensors)
    alike: dict[tuple[torch.dtype, torch.device], list[int]] = defaultdict(list)
    for index, tensor in enumerate(results):
        if not isinstance(tensor, Tensor) or tensor.layout != torch.strided:
            raise InputError(f"copied_together: item {index} is not a dense tensor")
        alike[tensor.dtype, tensor.device].append(index)
    for indices in alike.values():
        group = [results[index] for index in indices]
        joined = torch._utils._flatten_dense_tensors(group)
        moved = joined.to(device)
        if moved is not joined:
            for index, part in zip(indices, torch._utils._unflatten_dense_tensors(moved, group)):
                results[index] = part
    return results


def uncompiled(function: Callable[..., Result]) -> Callable[..., Result]:
    """The compiler would reorder work across streams. As a decorator, this would import it."""
    disabled: Callable[..., Result] = torch.compiler.disable(function)
    return disabled


def gpu_named(device: Device | None) -> _gpu.Gpu:
    if device is None:
        return _gpu.current()
    named = torch.device(device)
    if named.type != "cuda":
        raise InputError(f"device: give a GPU, not {named}")
    index: int | None = named.index
    return _gpu.current() if index is None else _gpu.numbered(index)
