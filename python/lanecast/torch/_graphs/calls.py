"""Takes a step's arguments and results apart into tensors and all else."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn

import torch
from torch import Tensor
from torch.utils import _pytree as pytree

from lanecast._errors import CheckError
from lanecast.torch._graphs.autocast import Autocast
from lanecast.torch._graphs.watches import CONSTANTS
from lanecast.torch._rounding import cudnn_precision, product_precision

Step = Callable[..., Any]


class Call:
    def __init__(self, args: tuple[Any, ...], kwargs: dict[str, Any], device: torch.device) -> None:
        self.args, self.kwargs = args, kwargs
        self.leaves, self.layout = pytree.tree_flatten((args, kwargs))
        self.tensors = [leaf for leaf in self.leaves if isinstance(leaf, Tensor)]
        # Calls can share a graph only if this is equal.
        self.signature = ([*map(described, self.leaves)], settings(device), self.layout)

    def made(self, step: Step) -> Any:
        # Casts that an outer autocast has cached would be stale after the next update.
        torch.clear_autocast_cache()
        try:
            return step(*self.args, **self.kwargs)
        finally:
            torch.clear_autocast_cache()

    def with_tensors(self, tensors: Sequence[Tensor], device: torch.device) -> "Call":
        others = iter(tensors)
        leaves = [next(others) if isinstance(leaf, Tensor) else leaf for leaf in self.leaves]
        args, kwargs = pytree.tree_unflatten(leaves, self.layout)
        return Call(args, kwargs, device)

    def objects(self) -> Iterator[tuple[str, object]]:
        """The arguments that are no tensors, with a name for each."""
        others = (leaf for leaf in self.leaves if not isinstance(leaf, Tensor))
        return ((f"the given {type(leaf).__name__}", leaf) for leaf in others)

    def was_rearranged(self) -> bool:
        """Whether a list or a dict among the arguments holds other things by now."""
        leaves, layout = pytree.tree_flatten((self.args, self.kwargs))
        return layout != self.layout or any(a is not b for a, b in zip(leaves, self.leaves))

    def difference_from(self, earlier: "Signature") -> str:
        for leaf, now, before in zip(self.leaves, self.signature[0], earlier[0]):
            if now != before and isinstance(leaf, Tensor):
                return "the shapes of its arguments keep changing. Pad them to a few sizes"
            if now != before:
                return (
                    f"it is given another {type(leaf).__name__} in each call. Give it tensors on "
                    "the GPU, or tuples, lists and dicts of them"
                )
        return "its calls keep differing in their arguments or in PyTorch's settings"


Signature = tuple[list[object], tuple[object, ...], pytree.TreeSpec]


def described(leaf: object) -> object:
    if isinstance(leaf, Tensor):
        strides = leaf.stride() if leaf.layout == torch.strided else None
        return (leaf.shape, strides, leaf.dtype, leaf.device, leaf.requires_grad)
    return (type(leaf), leaf if isinstance(leaf, CONSTANTS) else id(leaf))


def settings(device: torch.device) -> tuple[object, ...]:
    """Those of PyTorch's that change what an operator does."""
    return (
        device,
        torch.is_grad_enabled(),
        torch.is_inference_mode_enabled(),
        Autocast.now(device.type),
        torch.get_default_dtype(),
        torch.are_deterministic_algorithms_enabled(),
        product_precision(),
        cudnn_precision(),
        torch.backends.cudnn.enabled,
        torch.backends.cudnn.deterministic,
        torch.backends.cuda.flash_sdp_enabled(),
        torch.backends.cuda.mem_efficient_sdp_enabled(),
        torch.backends.cuda.cudnn_sdp_enabled(),
    )


class Sealed(torch.autograd.Function):
    """A result that has a gradient in the plain step. A replay keeps nothing to compute that from,
    and a result that was merely detached would let a model stop learning in silence."""

    @staticmethod
    def forward(context: object, result: Tensor) -> Tensor:
        return result.detach()

    @staticmethod
    def backward(context: object, *gradients: Tensor) -> NoReturn:
        raise CheckError(
            "graphed: backward() reached a result of the step. Put the loss and backward() inside "
            "the step, or give a part of a model to torch.cuda.make_graphed_callables"
        )


def sealed(result: Tensor) -> Tensor:
    with torch.enable_grad():
        made: Tensor = Sealed.apply(result.detach().requires_grad_())  # type: ignore[no-untyped-call]
    return made


def has_history(leaf: object) -> bool:
    return isinstance(leaf, Tensor) and leaf.grad_fn is not None


def with_sealed_results(results: Any) -> Any:
    if not pytree.tree_any(has_history, results):
        return results
    return pytree.tree_map(lambda leaf: sealed(leaf) if has_history(leaf) else leaf, results)
