"""A GPU on the CPU. Work runs at once, and vector clocks tell what CUDA would have ordered."""

import contextlib
import math
import threading
import weakref
from collections import Counter, defaultdict

import torch
from lanecast.torch._gpu import Lap
from lanecast.torch._rows import layout_of
from lanecast.torch._storages import dense, key_of, whole
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode

LINK_BYTES_PER_SECOND = 50e9


class Stream:
    def __init__(self, gpu):
        self.gpu, self.clock = gpu, Counter()

    def synchronize(self):
        self.gpu.host.clock |= self.clock

    def wait_stream(self, other):
        self.clock |= other.clock


class Event:
    def __init__(self, gpu):
        self.gpu, self.clock, self.is_asked = gpu, Counter(), False

    def record(self, stream):
        self.clock = stream.clock.copy()

    def wait(self, stream):
        stream.clock |= self.clock

    def query(self):
        return self.clock <= self.gpu.host.clock

    def synchronize(self):
        self.gpu.host.clock |= self.clock


class Graph(TorchDispatchMode):
    """As in CUDA, a capture changes nothing, and a replay repeats its work on the same memory."""

    def __init__(self):
        super().__init__()
        self.operators, self.blocks = [], {}
        self.random_state = torch.get_rng_state()

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if op in (torch.ops.aten._local_scalar_dense.default, torch.ops.aten.nonzero.default):
            raise RuntimeError("CUDA error: operation not permitted when stream is capturing")
        given = dense(pytree.tree_leaves((args, kwargs)))
        for tensor in given:
            if key_of(tensor) not in self.blocks:
                self.blocks[key_of(tensor)] = whole(tensor), whole(tensor).clone()
        fixed = pytree.tree_map_only(torch.Tensor, torch.Tensor.detach, (args, kwargs))
        result = op(*args, **kwargs)
        if op.namespace != "profiler":
            known = set(map(key_of, given))
            results = enumerate(dense(pytree.tree_leaves(result)))
            made = {at: each.detach() for at, each in results if key_of(each) not in known}
            self.operators.append((op, *fixed, made, torch.is_grad_enabled()))
        return result

    def end(self):
        self.__exit__(None, None, None)
        for block, before in self.blocks.values():
            block.copy_(before)
        torch.set_rng_state(self.random_state)

    def replay(self):
        for op, args, kwargs, made, has_gradients in self.operators:
            with torch.autocast("cpu", enabled=False), torch.set_grad_enabled(has_gradients):
                if torch.Tag.inplace_view not in op.tags:
                    results = dense(pytree.tree_leaves(op(*args, **kwargs)))
                    for at, fixed in made.items():
                        fixed.data.copy_(results[at])


class FakeGpu:
    """Pinned tensors are on its host, and all others count as its own."""

    device, model, sms, memory = torch.device("cpu"), "NVIDIA H100 80GB HBM3", 132, 1 << 30

    def __init__(self):
        self.host = Stream(self)
        self.callers, self.of_thread = Stream(self), threading.local()
        self.streams = [self.callers]
        self.pinned_addresses = set()
        # As in PyTorch, a pinned block is a power of two, and stays pinned when it is freed.
        self.cached_blocks, self.pinned_bytes, self.most_pinned_bytes = [], 0, 0
        self.free, self.reserved, self.limit = self.memory, 0, None
        self.capture = None
        # A function adds its kernels' seconds, and sets what it needs.
        self.busy, self.peak, self.is_awaited = 0.0, 0, False

    @property
    def current(self):
        return getattr(self.of_thread, "stream", self.callers)

    @current.setter
    def current(self, stream):
        self.of_thread.stream = stream

    def stream(self):
        self.streams.append(Stream(self))
        return self.streams[-1]

    def event(self):
        return Event(self)

    def has_reached(self, event):
        """At the second time of asking."""
        if event.is_asked:
            event.synchronize()
        event.is_asked = True
        return event.query()

    def current_stream(self):
        return self.current

    def use(self, stream):
        self.current = stream

    @contextlib.contextmanager
    def using(self, stream):
        before, self.current = self.current, stream
        try:
            yield
        finally:
            self.current = before

    @contextlib.contextmanager
    def borrowed(self):
        self.current.synchronize()
        with self.using(self.current), torch.no_grad():
            yield

    def synchronize(self):
        for stream in self.streams:
            stream.synchronize()

    def pinned(self, shape, like):
        tensor = torch.empty(shape, dtype=like.dtype, memory_format=layout_of(like))
        block = 2 ** math.ceil(math.log2(max(1, tensor.nbytes)))
        if block in self.cached_blocks:
            self.cached_blocks.remove(block)
        else:
            self.pinned_bytes += block
            self.most_pinned_bytes = max(self.most_pinned_bytes, self.pinned_bytes)
        self.pinned_addresses.add(tensor.data_ptr())
        weakref.finalize(tensor.untyped_storage(), self.unpin, tensor.data_ptr(), block)
        return tensor

    def pin(self, tensor):
        return self.pinned(tensor.shape, tensor).copy_(tensor)

    def unpin(self, address, block):
        self.pinned_addresses.discard(address)
        self.cached_blocks.append(block)

    def register(self, memory):
        self.pinned_addresses.add(memory.untyped_storage().data_ptr())

    def unregister(self, memory):
        self.pinned_addresses.remove(memory.untyped_storage().data_ptr())

    def release_pinned(self):
        self.pinned_bytes -= sum(self.cached_blocks)
        self.cached_blocks.clear()

    def is_pinned(self, tensor):
        return tensor.untyped_storage().data_ptr() in self.pinned_addresses

    is_on_host = is_pinned

    def holds(self, tensor):
        return tensor.is_cpu and not self.is_on_host(tensor)

    def allocated_bytes(self):
        return 0

    def reserved_bytes(self):
        return self.reserved

    def release_cached(self):
        self.reserved = 0

    @contextlib.contextmanager
    def limited(self, reserved_bytes):
        self.limit = reserved_bytes
        try:
            yield
        finally:
            self.limit = None

    def random_state(self):
        return torch.get_rng_state()

    def set_random_state(self, state):
        torch.set_rng_state(state)

    def is_capturing(self):
        return self.capture is not None

    def new_pool(self):
        return object()

    def begin_capture(self, pool):
        self.capture = Graph().__enter__()
        return self.capture

    def end_capture(self, graph, pool):
        self.capture = None
        graph.end()

    def free_bytes(self):
        return self.free

    def peak_bytes(self, work):
        work()
        return self.peak

    def is_awaited_by(self, work, host_seconds):
        return self.is_awaited

    def stopwatch(self, hold=0):
        self.busy = 0.0
        return lambda: Lap(self.busy + 2e-6, 1e-5, self.is_awaited)

    def time(self, work, hold=0):
        self.busy = 0.0
        work()
        return self.busy or (32 << 20) / LINK_BYTES_PER_SECOND, 1e-5


class RaceCheck(TorchDispatchMode):
    """Notes unordered uses of one place, and memory that is freed too early."""

    def __init__(self, gpu):
        super().__init__()
        self.gpu, self.faults, self.uses = gpu, [], defaultdict(list)
        self.made = set()

    def is_on_gpu(self, tensor):
        """Those that were made before the check began are the host's."""
        return tensor.untyped_storage().data_ptr() in self.made and not self.gpu.is_pinned(tensor)

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        result = op(*args, **kwargs or {})
        is_copy = op is torch.ops.aten.copy_.default
        is_blocking = is_copy and not args[2:]
        is_on_host = is_blocking and not all(map(self.is_on_gpu, args[:2]))
        if is_copy and not is_blocking and not any(map(self.gpu.is_pinned, args[:2])):
            self.faults.append("a copy of pageable memory")
        if op.is_view:
            return result

        stream = self.gpu.host if is_on_host else self.gpu.current
        stream.clock |= self.gpu.host.clock
        stream.clock[stream] += 1
        storage = result.untyped_storage()
        if not op._schema.is_mutable:
            self.made.add(storage.data_ptr())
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
        self.made.discard(address)
        known = owner.clock | self.gpu.host.clock
        if any(known[stream] < tick for stream, tick, *_ in self.uses.pop(address, [])):
            self.faults.append("freed while in use")
