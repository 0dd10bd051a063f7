"""Stands in a module for a weight while its block is not running."""

from collections.abc import Callable
from typing import Any, NoReturn

import torch
from torch import Tensor
from torch._ops import OpOverload
from torch.utils._pytree import tree_map_only

from lanecast._errors import CheckError
from lanecast.torch._observer import in_parts, is_made_of_others
from lanecast.torch._storages import copy_on, whole, written_by

aten = torch.ops.aten
# It is called before each use, and told whether that changes the values.
OnUse = Callable[[bool], None]


class StandIn(Tensor):
    """It is on the GPU by all that a program can ask, and its values are on the host.

    An operator gets a copy of its own, so any use is right, though slow.
    """

    host: Tensor
    on_use: OnUse

    @staticmethod
    def __new__(cls, host: Tensor, device: torch.device, on_use: OnUse) -> "StandIn":
        # A view of an ordinary tensor must be ordinary too.
        with torch.inference_mode(False):
            made: StandIn = Tensor._make_wrapper_subclass(
                cls,
                host.shape,
                strides=host.stride(),
                storage_offset=host.storage_offset(),
                dtype=host.dtype,
                device=device,
            )
        made.host, made.on_use = host, on_use
        return made

    @classmethod
    def __torch_dispatch__(  # type: ignore[override]
        cls, op: OpOverload, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if is_made_of_others(op):
            return in_parts(op, args, kwargs)
        if torch.Tag.inplace_view in op.tags:
            raise CheckError(reshaped(op))
        if op.is_view:
            return args[0].viewed_by(op, args[1:], kwargs)

        written = [each for each in written_by(op, args, kwargs) if isinstance(each, StandIn)]
        for each in written:
            each.on_use(True)
        if op in (aten.copy_.default, aten._to_copy.default):
            return copied(op, args, kwargs)
        copies: dict[int, Tensor] = {}

        def copy_of(stand_in: StandIn) -> Tensor:
            if id(stand_in) not in copies:
                copies[id(stand_in)] = stand_in.fetched()
            return copies[id(stand_in)]

        real_args, real_kwargs = tree_map_only(StandIn, copy_of, (args, kwargs))
        result = op(*real_args, **real_kwargs)
        for each in written:
            each.host.copy_(copy_of(each))
        originals = {id(copy_of(each)): each for each in written}
        return tree_map_only(Tensor, lambda each: originals.get(id(each), each), result)

    def viewed_by(self, op: OpOverload, args: Any, kwargs: Any) -> Any:
        views = op(self.host, *args, **kwargs)
        return tree_map_only(Tensor, lambda view: StandIn(view, self.device, self.on_use), views)

    def fetched(self) -> Tensor:
        """With the layout and the alignment that it would have in a model on the GPU."""
        self.on_use(False)
        copy = copy_on(self.device, whole(self.host))
        return copy.as_strided(self.shape, self.stride(), self.storage_offset())

    @property
    def data(self) -> Tensor:
        return self.detach()

    @data.setter
    def data(self, values: Tensor) -> None:
        if (values.shape, values.dtype) != (self.shape, self.dtype):
            raise CheckError(reshaped("another shape or type"))
        self.detach().copy_(values.detach())

    def data_ptr(self) -> NoReturn:
        self.on_use(False)
        raise CheckError("an offloaded weight has no address while its block is not running")

    def tolist(self) -> Any:
        return self.host.tolist()

    def __repr__(self) -> str:  # type: ignore[override]
        return f"offloaded {self.host!r}"

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self.host.__reduce_ex__(protocol)

    def __deepcopy__(self, memo: object) -> Tensor:
        return self.detach().clone()


def copied(op: OpOverload, args: Any, kwargs: dict[str, Any]) -> Any:
    """A copy needs no room on the GPU besides its target."""
    source = args[1] if op is aten.copy_.default else args[0]
    if isinstance(source, StandIn):
        source.on_use(False)
    target, *rest = tree_map_only(StandIn, lambda each: each.host, args)
    if op is aten.copy_.default:
        # It blocks, as the host's values may change after it.
        target.copy_(rest[0])
        return args[0]
    return op(target, **{"device": source.device} | kwargs | {"non_blocking": False})


def reshaped(how: object) -> str:
    return f"an offloaded weight cannot be given {how}; call `remove()` on its plan first"
