"""All that the package asks of a GPU. Tests put one in its place that checks for races."""

import contextlib
import time
from collections.abc import Callable, Iterator

import torch
from torch import Tensor

from lanecast._errors import GpuError
from lanecast.torch._rows import layout_of

Stream = torch.cuda.Stream
Event = torch.cuda.Event
# No GPU's clock is faster, so a wait of this many cycles for each second is long enough.
CYCLES_PER_SECOND = 3e9
REGISTER_FOR_ALL_GPUS = 1


def require_gpu() -> None:
    if not torch.cuda.is_available():
        raise GpuError("PyTorch sees no GPU; check `nvidia-smi` and `torch.version.cuda`")


class Gpu:
    """The GPU that is current when this is made."""

    def __init__(self) -> None:
        require_gpu()
        self.device = torch.device("cuda", torch.cuda.current_device())
        properties = torch.cuda.get_device_properties(self.device)
        self.model: str = properties.name
        self.sms: int = properties.multi_processor_count
        self.memory: int = properties.total_memory

    def stream(self) -> Stream:
        return Stream(self.device)

    def event(self) -> Event:
        return Event()

    def use(self, stream: Stream) -> None:
        torch.cuda.set_stream(stream)

    @contextlib.contextmanager
    def borrowed(self) -> Iterator[None]:
        """Waits for the caller's stream, and makes it current again in the end."""
        with torch.cuda.device(self.device.index):
            callers = torch.cuda.current_stream()
            callers.synchronize()
            try:
                yield
            finally:
                self.use(callers)

    def pinned(self, shape: tuple[int, ...], like: Tensor) -> Tensor:
        layout = layout_of(like)
        return torch.empty(
            shape, dtype=like.dtype, memory_format=layout, pin_memory=True, device="cpu"
        )

    def pinned_bytes(self, *shape: int) -> Tensor:
        return self.pinned(shape, torch.empty(0, dtype=torch.uint8))

    def is_pinned(self, tensor: Tensor) -> bool:
        return tensor.is_pinned()

    def pin(self, address: int, size: int) -> bool:
        """False if the driver refuses, as it does for most mapped files."""
        if int(torch.cuda.cudart().cudaHostRegister(address, size, REGISTER_FOR_ALL_GPUS)) == 0:
            return True
        # The next launch reports that error once more, and it must not be one of the caller's.
        with contextlib.suppress(RuntimeError):
            torch.ones(1, device=self.device)
        return False

    def unpin(self, address: int) -> None:
        torch.cuda.cudart().cudaHostUnregister(address)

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

    def time(self, work: Callable[[], object], hold: float = 0) -> tuple[float, float]:
        """The seconds of `work` on the GPU and on the host.

        The GPU starts `hold` seconds late, so that it need not wait for the host.
        """
        start, end = Event(enable_timing=True), Event(enable_timing=True)
        torch.cuda._sleep(int(hold * CYCLES_PER_SECOND))
        start.record()
        issued = time.perf_counter()
        work()
        issued = time.perf_counter() - issued
        end.record()
        end.synchronize()
        return start.elapsed_time(end) / 1e3, issued
