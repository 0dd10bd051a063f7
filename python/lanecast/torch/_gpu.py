"""The package asks only these things of a GPU. Tests put one in its place that checks for races."""

import contextlib
import functools
import time
import warnings
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor

from lanecast._errors import GpuError
from lanecast.torch._rows import layout_of

Stream = torch.cuda.Stream
Event = torch.cuda.Event
CudaGraph = torch.cuda.CUDAGraph
Pool = tuple[int, int]
# For what PyTorch has no public call for. Its stubs lack some of these.
PRIVATE: Any = torch._C
# No GPU's clock is faster, so a wait of this many cycles for each second is long enough.
CYCLES_PER_SECOND = 3e9
LEAST_HOLD_SECONDS = 5e-4


class Lap(NamedTuple):
    """The seconds of some work on the GPU and on the host."""

    gpu: float
    host: float
    # Whether the host went on only after the GPU's hold had ended.
    has_waited: bool


def require_gpu() -> None:
    if not torch.cuda.is_available():
        raise GpuError("PyTorch sees no GPU; check `nvidia-smi` and `torch.version.cuda`")


def wait_for_all() -> None:
    """For every GPU that this process has used. To ask another would take memory on it."""
    for index in range(torch.cuda.device_count()):
        if PRIVATE._cuda_hasPrimaryContext(index):
            torch.cuda.synchronize(index)


def current() -> "Gpu":
    """The GPU that is current now, which `torch.cuda.set_device` may have changed."""
    if not torch.cuda.is_initialized():
        require_gpu()
    return numbered(torch.cuda.current_device())


def holding(tensor: Tensor) -> "Gpu | None":
    return numbered(tensor.device.index) if tensor.is_cuda else None


@functools.cache
def numbered(index: int) -> "Gpu":
    require_gpu()
    return Gpu(index)


class Gpu:
    def __init__(self, index: int) -> None:
        self.device = torch.device("cuda", index)
        properties = torch.cuda.get_device_properties(self.device)
        self.model: str = properties.name
        self.sms: int = properties.multi_processor_count
        self.memory: int = properties.total_memory

    def stream(self) -> Stream:
        return Stream(self.device)

    def event(self) -> Event:
        return Event()

    def has_reached(self, event: Event) -> bool:
        return bool(event.query())

    def current_stream(self) -> Stream:
        return torch.cuda.current_stream(self.device.index)

    def use(self, stream: Stream) -> None:
        torch.cuda.set_stream(stream)

    def using(self, stream: Stream) -> contextlib.AbstractContextManager[object]:
        return torch.cuda.stream(stream)

    def holds(self, tensor: Tensor) -> bool:
        return tensor.device == self.device

    def is_on_host(self, tensor: Tensor) -> bool:
        return tensor.is_cpu

    @contextlib.contextmanager
    def borrowed(self) -> Iterator[None]:
        """Runs without gradients after the caller's stream, and leaves that current and idle."""
        with torch.cuda.device(self.device.index), torch.no_grad():
            callers = torch.cuda.current_stream()
            callers.synchronize()
            try:
                yield
            finally:
                self.use(callers)
                callers.synchronize()
                # Under the caller's autocast, its own training would find casts without gradients.
                torch.clear_autocast_cache()

    def pinned(self, shape: tuple[int, ...], like: Tensor) -> Tensor:
        layout = layout_of(like)
        return torch.empty(
            shape, dtype=like.dtype, memory_format=layout, pin_memory=True, device="cpu"
        )

    def is_pinned(self, tensor: Tensor) -> bool:
        return tensor.is_pinned()

    def register(self, memory: Tensor) -> None:
        """Pins it where it lies."""
        runtime: Any = torch.cuda.cudart()  # type: ignore[no-untyped-call, unused-ignore]
        if status := int(runtime.cudaHostRegister(memory.data_ptr(), memory.nbytes, 0)):
            # CUDA would report it again after the next launch.
            with contextlib.suppress(RuntimeError):
                torch.zeros(1, device=self.device)
            reason = runtime.cudaGetErrorString(runtime.cudaError(status))
            raise GpuError(f"cannot pin {memory.nbytes} more bytes of host memory: {reason}")

    def unregister(self, memory: Tensor) -> None:
        self.synchronize()
        runtime: Any = torch.cuda.cudart()  # type: ignore[no-untyped-call, unused-ignore]
        runtime.cudaHostUnregister(memory.data_ptr())

    def release_pinned(self) -> None:
        """Gives the system the pinned memory that PyTorch has cached."""
        PRIVATE._host_emptyCache()

    def allocated_bytes(self) -> int:
        return torch.cuda.memory_allocated(self.device)

    def reserved_bytes(self) -> int:
        """What PyTorch has taken from the driver, whether it is in use or cached."""
        statistics = torch.cuda.memory_stats_as_nested_dict(self.device)
        return int(statistics["reserved_bytes"]["all"]["current"])

    @contextlib.contextmanager
    def limited(self, reserved_bytes: int) -> Iterator[None]:
        """Beyond this, the allocator first gives up its cache, and then runs out of memory."""
        usual = torch.cuda.get_per_process_memory_fraction(self.device)
        share = min(usual, reserved_bytes / self.memory)
        torch.cuda.set_per_process_memory_fraction(share, self.device)
        try:
            yield
        finally:
            torch.cuda.set_per_process_memory_fraction(usual, self.device)

    def free_bytes(self) -> int:
        """With what the allocator has cached, as it gives that up when it must."""
        cached = torch.cuda.memory_reserved(self.device) - torch.cuda.memory_allocated(self.device)
        return torch.cuda.mem_get_info(self.device)[0] + cached

    def peak_bytes(self, work: Callable[[], object]) -> int:
        """The most that `work` has allocated at once."""
        before = torch.cuda.memory_allocated(self.device)
        torch.cuda.reset_peak_memory_stats(self.device)
        work()
        return torch.cuda.max_memory_allocated(self.device) - before

    def stopwatch(self, hold: float = 0) -> Callable[[], Lap]:
        """Starts now, and gives the function that stops it.

        The GPU starts `hold` seconds late, so that it need not wait for the host.
        """
        start, end = Event(enable_timing=True), Event(enable_timing=True)
        torch.cuda._sleep(int(hold * CYCLES_PER_SECOND))
        start.record()
        started = time.perf_counter()

        def stop() -> Lap:
            on_host = time.perf_counter() - started
            end.record()
            has_waited = start.query()
            end.synchronize()
            return Lap(start.elapsed_time(end) / 1e3, on_host, has_waited)

        return stop

    def time(self, work: Callable[[], object], hold: float = 0) -> tuple[float, float]:
        """The seconds of `work` on the GPU and on the host."""
        stop = self.stopwatch(hold)
        work()
        return stop()[:2]

    def is_awaited_by(self, work: Callable[[], object], host_seconds: float) -> bool:
        """Whether `work`, which usually takes the host that long, waits for the current stream."""
        # The host may also just have lost its core for a while, so it must do so twice.
        for _ in range(2):
            released = Event()
            torch.cuda._sleep(int((2 * host_seconds + LEAST_HOLD_SECONDS) * CYCLES_PER_SECOND))
            released.record()
            work()
            has_waited = released.query()
            self.current_stream().synchronize()
            if not has_waited:
                return False
        return True

    def synchronize(self) -> None:
        torch.cuda.synchronize(self.device)

    def release_cached(self) -> None:
        """Gives the driver the device memory that PyTorch has cached."""
        torch.cuda.empty_cache()

    def random_state(self) -> Tensor:
        return torch.cuda.get_rng_state(self.device)

    def set_random_state(self, state: Tensor) -> None:
        """Through a second handle, or else cuDNN's dropout would be seeded anew."""
        torch.cuda.default_generators[self.device.index].graphsafe_get_state().set_state(state)

    def is_capturing(self) -> bool:
        return torch.cuda.graphs.is_current_stream_capturing()

    def new_pool(self) -> Pool:
        return torch.cuda.graph_pool_handle()

    def begin_capture(self, pool: Pool) -> CudaGraph:
        """Of the current stream. Other threads, such as a loader's, may go on using CUDA."""
        graph = CudaGraph()
        # The generator makes tensors here, which it later changes outside inference mode.
        with torch.inference_mode(False):
            graph.capture_begin(torch.cuda._POOL_HANDLE(pool), capture_error_mode="thread_local")
        return graph

    def end_capture(self, graph: CudaGraph, pool: Pool) -> None:
        """If CUDA rejects the capture, this raises, and PyTorch is left fit for other work."""
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The CUDA Graph is empty")
            try:
                graph.capture_end()
            except RuntimeError:
                # Later versions of PyTorch end the first of these by themselves.
                with contextlib.suppress(RuntimeError):
                    PRIVATE._cuda_endAllocateToPool(self.device.index, pool)
                PRIVATE._cuda_releasePool(self.device.index, pool)
                # Only a capture that ends well lets the generator draw numbers again.
                self.begin_capture(self.new_pool()).capture_end()
                raise
