"""Keeps the resident blocks on the GPU, and copies the others ahead through a ring of buffers."""

import functools
import weakref
from collections import deque
from dataclasses import dataclass

import torch
from torch import Tensor

from lanecast.torch._gpu import Gpu
from lanecast.torch._offload.order import Order, Turn
from lanecast.torch._offload.packs import Loan, Pack


@dataclass(frozen=True)
class Arrangement:
    resident: frozenset[Pack]
    buffers: int
    buffer_bytes: int

    @functools.cached_property
    def size(self) -> int:
        return sum(len(pack.bytes) for pack in self.resident) + self.buffers * self.buffer_bytes

    @staticmethod
    def smallest(packs: list[Pack]) -> "Arrangement":
        return Arrangement(frozenset(), 1, max((len(pack.bytes) for pack in packs), default=0))


class Buffer:
    def __init__(self, gpu: Gpu, memory: Tensor, packs: list[Pack]) -> None:
        self.filled, self.freed = gpu.event(), gpu.event()
        self.loans = {pack: Loan(pack, memory) for pack in packs}


class Ring:
    """All of its memory is one allocation, which makes its size exact."""

    def __init__(
        self, gpu: Gpu, packs: list[Pack], arrangement: Arrangement, usual: list[Pack]
    ) -> None:
        self.gpu, self.arrangement, self.stream = gpu, arrangement, gpu.stream()
        self.memory = torch.empty(arrangement.size, dtype=torch.uint8, device=gpu.device)
        # A copy may still be under way when the model is dropped.
        weakref.finalize(self, lambda _: gpu.synchronize(), self.memory)
        resident = [pack for pack in packs if pack in arrangement.resident]
        streamed = [pack for pack in packs if pack not in arrangement.resident]
        sizes = [len(pack.bytes) for pack in resident]
        parts = self.memory.split(sizes + [arrangement.buffer_bytes] * arrangement.buffers or [0])
        self.resident = {pack: Loan(pack, part) for pack, part in zip(resident, parts)}
        self.buffers = [
            Buffer(gpu, parts[len(resident) + index], streamed)
            for index in range(arrangement.buffers)
        ]
        self.order = Order(streamed, [pack for pack in usual if pack not in self.resident])
        # The copies that have been issued, in the order in which they should be needed.
        self.ahead: deque[tuple[Turn, Buffer]] = deque()
        self.free: deque[Buffer] = deque()
        # That of the block which has a loan. PyTorch is slow to tell it.
        self.callers = gpu.current_stream()
        self.start_afresh()

    @staticmethod
    def empty(gpu: Gpu) -> "Ring":
        return Ring(gpu, [], Arrangement(frozenset(), 0, 0), [])

    def start_afresh(self) -> None:
        """Trusts nothing that is on the GPU, as after new values or an interrupted call."""
        self.gpu.synchronize()
        self.ahead, self.free = deque(), deque(self.buffers)
        for pack, loan in self.resident.items():
            loan.bytes.copy_(pack.bytes, non_blocking=True)
        self.gpu.synchronize()

    def lend(self, pack: Pack) -> Loan:
        """The current stream may use its tensors, until `take_back`."""
        if loan := self.resident.get(pack):
            return loan
        turn, ahead = self.order.note(pack), self.ahead
        self.callers = self.gpu.current_stream()
        while ahead and ahead[0][0][0] is not pack:
            self.free.append(ahead.popleft()[1])
        if self.free:
            self.fill(self.order.after(ahead[-1][0]) if ahead else turn)
        buffer = ahead[0][1]
        buffer.filled.wait(self.callers)
        return buffer.loans[pack]

    def take_back(self, pack: Pack) -> None:
        if pack in self.resident:
            return
        buffer = self.ahead[0][1]
        buffer.freed.record(self.callers)
        if not self.order.will_run_again():
            following = self.order.after(self.ahead[-1][0])
            self.ahead.popleft()
            self.free.append(buffer)
            self.fill(following)

    def fill(self, turn: Turn) -> None:
        """Issues copies into all free buffers, from this turn on."""
        gpu, stream, callers = self.gpu, self.stream, self.callers
        try:
            gpu.use(stream)
            while self.free:
                buffer, pack = self.free.popleft(), turn[0]
                buffer.freed.wait(stream)
                buffer.loans[pack].bytes.copy_(pack.bytes, non_blocking=True)
                buffer.filled.record(stream)
                self.ahead.append((turn, buffer))
                turn = self.order.after(turn)
        finally:
            gpu.use(callers)
