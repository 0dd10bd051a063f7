"""A GPU on the CPU. Work runs at once, and vector clocks tell what CUDA would have ordered."""

import contextlib
import weakref
from collections import Counter, defaultdict

import torch
from lanecast.torch._rows import layout_of
from torch.utils._python_dispatch import TorchDispatchMode

LINK_BYTES_PER_SECOND = 50e9


class Stream:
    def __init__(self, gpu):
        self.gpu, self.clock = gpu, Counter()

    def synchronize(self):
        self.gpu.host.clock |= self.clock


class Event:
    def __init__(self, gpu):
        self.gpu, self.clock = gpu, Counter()

    def record(self, stream):
        self.clock = stream.clock.copy()

    def wait(self, stream):
        stream.clock |= self.clock

    def synchronize(self):
        self.gpu.host.clock |= self.clock


class FakeGpu:
    device, model, sms = torch.device("cpu"), "NVIDIA H100 80GB HBM3", 132

    def __init__(self):
        self.host = Stream(self)
        self.current = self.callers = Stream(self)
        self.pinned_addresses = set()
        self.can_pin, self.free = True, 1 << 30
        # A function adds its kernels' seconds, and sets what it needs.
        self.busy, self.peak = 0.0, 0

    def stream(self):
        return Stream(self)

    def event(self):
        return Event(self)

    def use(self, stream):
        self.current = stream

    @contextlib.contextmanager
    def borrowed(self):
        try:
            yield
        finally:
            self.current = self.callers

    def pinned(self, shape, like):
        tensor = torch.empty(shape, dtype=like.dtype, memory_format=layout_of(like))
        self.pinned_addresses.add(tensor.data_ptr())
        weakref.finalize(tensor.untyped_storage(), self.pinned_addresses.discard, tensor.data_ptr())
        return tensor

    def pinned_bytes(self, *shape):
        return self.pinned(shape, torch.empty(0, dtype=torch.uint8))

    def is_pinned(self, tensor):
        return tensor.untyped_storage().data_ptr() in self.pinned_addresses

    def pin(self, address, size):
        if self.can_pin:
            self.pinned_addresses.add(address)
        return self.can_pin

    def unpin(self, address):
        self.pinned_addresses.remove(address)

    def free_bytes(self):
        return self.free

    def peak_bytes(self, work):
        work()
        return self.peak

    def time(self, work, hold=0):
        self.busy = 0.0
        work()
        return self.busy or (32 << 20) / LINK_BYTES_PER_SECOND, 1e-5


class RaceCheck(TorchDispatchMode):
    """Notes unordered uses of one place, and memory that is freed too early."""

    def __init__(self, gpu):
        super().__init__()
        self.gpu, self.faults, self.uses = gpu, [], defaultdict(list)

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        result = op(*args, **kwargs or {})
        is_copy = op is torch.ops.aten.copy_.default
        is_on_host = is_copy and not args[2:]
        if is_copy and not is_on_host and not any(map(self.gpu.is_pinned, args[:2])):
            self.faults.append("a copy of pageable memory")
        if op.is_view:
            return result

        stream = self.gpu.host if is_on_host else self.gpu.current
        stream.clock |= self.gpu.host.clock
        stream.clock[stream] += 1
        storage = result.untyped_storage()
        if not op._schema.is_mutable:
            weakref.finalize(storage, self.free, storage.data_ptr(), stream)
        if "empty" not in str(op):
            for argument in filter(torch.is_tensor, args):
                self.use(argument, stream, writes=False)
            self.use(result, stream, writes=True)
        return result

    def use(self, tensor, stream, writes):
        start = tensor.data_ptr()
        end = start + tensor.nbytes
        uses = self.uses[tensor.untyped_storage().data_ptr()]
        for other, tick, wrote, other_start, other_end in uses:
            overlaps = start < other_end and other_start < end
            if overlaps and (writes or wrote) and stream.clock[other] < tick:
                self.faults.append("a race")
        uses.append((stream, stream.clock[stream], writes, start, end))

    def free(self, address, owner):
        known = owner.clock | self.gpu.host.clock
        if any(known[stream] < tick for stream, tick, *_ in self.uses.pop(address, [])):
            self.faults.append("freed while in use")
