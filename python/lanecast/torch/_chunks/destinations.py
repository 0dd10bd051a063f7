"""A destination puts one part of a result together, from what each chunk of one run gives."""

from collections.abc import Callable
from typing import Protocol

import torch
from torch import Tensor

from lanecast.torch._chunks.result import Combine, Part
from lanecast.torch._rows import layout_of

COMBINE: dict[str, Combine] = {"sum": torch.add, "max": torch.maximum, "min": torch.minimum}


class OnHost:
    """Has room for each chunk's rows, in order. If they are more than expected, it takes more."""

    def __init__(self, make: Callable[[int], Tensor], expected_rows: int) -> None:
        self.make, self.expected_rows = make, expected_rows
        self.full: list[Tensor] = []
        self.block: Tensor | None = None
        self.used = 0

    def place(self, rows: int) -> Tensor:
        if self.block is not None and self.used + rows > len(self.block):
            self.full.append(self.block[: self.used])
            self.expected_rows = 2 * len(self.block)
            self.block, self.used = None, 0
        if self.block is None:
            self.block = self.make(max(self.expected_rows, rows))
        self.used += rows
        return self.block[self.used - rows : self.used]

    def finish(self) -> Tensor:
        block = self.make(0) if self.block is None else self.block
        if self.full:
            return torch.cat([*self.full, block[: self.used]])
        if self.used == len(block):
            return block
        # Saving a view saves all of its memory, so that must hold nothing from before.
        block[self.used :].zero_()
        return block[: self.used]


class OnGpu(Protocol):
    def add(self, result: Tensor) -> None:
        """On the function's stream. The result is the function's own, and may soon change."""

    def finish(self) -> Tensor: ...


class KeptRows:
    def __init__(self, part: Part, rows: int, device: torch.device) -> None:
        shape, layout = (rows, *part.like.shape[1:]), layout_of(part.like)
        self.all = torch.empty(shape, dtype=part.like.dtype, memory_format=layout, device=device)
        self.used = 0

    def add(self, result: Tensor) -> None:
        self.all[self.used : self.used + len(result)].copy_(result)
        self.used += len(result)

    def finish(self) -> Tensor:
        return self.all


class KeptJoined:
    def __init__(self, part: Part, device: torch.device) -> None:
        self.pieces = [KeptRows(part, 0, device).finish()]

    def add(self, result: Tensor) -> None:
        self.pieces.append(result.clone())

    def finish(self) -> Tensor:
        return torch.cat(self.pieces)


class Reduced:
    """Chunks are combined in order on the GPU, and the whole comes to the host at the end."""

    def __init__(self, part: Part) -> None:
        self.part = part
        self.combine = COMBINE[part.joining] if isinstance(part.joining, str) else part.joining
        self.total: Tensor | None = None

    def add(self, result: Tensor) -> None:
        # PyTorch too adds up narrow numbers as float32.
        is_narrow_sum = (
            self.part.joining == "sum" and result.is_floating_point() and result.itemsize < 4
        )
        own = result.to(torch.float32 if is_narrow_sum else result.dtype, copy=True)
        self.total = own if self.total is None else self.combine(self.total, own)

    def finish(self) -> Tensor:
        assert self.total is not None
        total = self.total.to(self.part.like.dtype)
        return total if self.part.stays_on_gpu else total.cpu()


Destination = OnHost | OnGpu


def on_gpu(part: Part, rows: int, device: torch.device) -> OnGpu:
    if part.is_reduced:
        return Reduced(part)
    return KeptRows(part, rows, device) if part.joining == "rows" else KeptJoined(part, device)
