"""Checks what `pipeline` is given, and makes the pipeline that suits it."""

import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal, TypeGuard, overload

import torch
from torch import Tensor
from torch.utils.data import DataLoader, IterableDataset

from lanecast._errors import InputError, warn
from lanecast._options import Order
from lanecast._values import Document, Size, in_bytes
from lanecast.torch import _gpu
from lanecast.torch._chunks.checking import Tolerance
from lanecast.torch._chunks.memory import DeviceMemory, PinnedMemory
from lanecast.torch._chunks.pipeline import Pipeline
from lanecast.torch._chunks.planning import Planner
from lanecast.torch._chunks.result import Flags, Joinings
from lanecast.torch._chunks.sampling import Sampler
from lanecast.torch._chunks.stream_pipeline import StreamPipeline
from lanecast.torch._chunks.streaming import Streamer
from lanecast.torch._chunks.task import Function, Task
from lanecast.torch._chunks.trees import as_tensor, children

Source = DataLoader[Any] | IterableDataset[Any] | Iterator[Any]


@overload
def pipeline(function: Function, source: Source, /, **options: Any) -> StreamPipeline: ...
@overload
def pipeline(function: Function, /, *args: Any, **kwargs: Any) -> Pipeline: ...


def pipeline(
    function: Function,
    /,
    *args: Any,
    outputs: Joinings = "rows",
    on_gpu: Flags = False,
    align: int = 1,
    profile: Document | None = None,
    chunks: int | Sequence[int] | None = None,
    streams: int | Sequence[int] | None = None,
    order: Order | Sequence[Order] | None = None,
    memory: Literal["pinned", "staged"] = "pinned",
    device_memory: Size | None = None,
    pinned_memory: Size = "8GiB",
    sampling_seconds: float = 1.8,
    tolerance: Tolerance | None = "auto",
    **kwargs: Any,
) -> Pipeline | StreamPipeline:
    """Tunes `function(*args, **kwargs)` for data on the host, and gives a callable that runs it.

    Every tensor or NumPy array among the arguments, also inside tuples, lists and dicts, is cut
    along its first dimension. `function` gets those chunks on the current GPU, and the rest as it
    is. It returns tensors, in any such form or as a `ModelOutput`. It runs without gradients, on
    the current stream and for one chunk at a time, so it may keep buffers or a graph between calls.

    In place of the arguments may stand one source, such as a `DataLoader` or a generator. The
    function then gets each of its items whole, and the callable yields their results.

    Args:
        outputs: How the chunks' results are put together. With "rows", each row of input gives one.
            "joined" ones have any number of rows. "sum", "max", "min" or a function of two results
            reduces them to one. A dict or a tuple chooses for each part of the result.
        on_gpu: Whether the result stays on the GPU, likewise for all of it or for each part.
        align: Every chunk but the last is a multiple of this many rows.
        profile: The machine. Without it, this machine's default is used, or else the built-in
            profile of the GPU with the link's rates as timed.
        chunks, streams, order: The choices, as for `lanecast.tune`.
        memory: "pinned" copies straight from an input that is pinned, and stages any other
            through pinned buffers of the pipeline's own. "staged" stages every input.
        device_memory: The most that PyTorch may reserve on the GPU for this. By default, what is
            free.
        pinned_memory: The most to pin, for those buffers and for outputs. Further outputs are in
            ordinary memory.
        sampling_seconds: The time to sample chunks, and then to time the plans that are
            predicted to be close. Warming up does not count.
        tolerance: On the first run, the share by which a row may differ from that of an uncut run.
            "auto" is what rounding explains, in the types that the function computes in. None
            leaves out the check.
    """
    start = time.perf_counter()
    refuse_unfit(function)
    if not isinstance(memory, str) or memory not in ("pinned", "staged"):
        raise InputError(
            "memory: it is 'pinned' or 'staged'. Pass a function's own `memory` by position"
        )
    if not isinstance(align, int) or align < 1:
        raise InputError(f"align: it is a number of rows from 1, not {align!r}")
    if not (tolerance in (None, "auto") or (isinstance(tolerance, int | float) and tolerance >= 0)):
        raise InputError(f"tolerance: it is a share from 0, 'auto' or None, not {tolerance!r}")
    device_bytes = None if device_memory is None else in_bytes("device_memory", device_memory)
    pinned_bytes = in_bytes("pinned_memory", pinned_memory)
    search = {"chunks": chunks, "streams": streams, "order": order}

    gpu = _gpu.current()
    device, pinned = DeviceMemory(gpu, device_bytes), PinnedMemory(gpu, pinned_bytes)
    made: Pipeline | StreamPipeline
    if len(args) == 1 and is_source(args[0]):
        if kwargs or outputs != "rows" or align != 1 or any(search.values()):
            raise InputError(
                "source: each item is the function's one argument, and gives one result. So "
                "`outputs`, `align`, `chunks`, `streams`, `order` and other arguments do not apply"
            )
        streamer = Streamer(pinned, device, on_gpu, pinned.stager.copy_for(args[0]))
        with device.capped():
            made = StreamPipeline(function, args[0], streamer, profile, sampling_seconds)
    else:
        task = Task(function, args, kwargs)
        if task.common_rows() == 0 or task.row_bytes() == 0:
            raise InputError("the inputs are empty, so there is nothing to sample")
        with device.capped():
            planner = Planner(
                Sampler(pinned, outputs, on_gpu), task, align, profile, device_bytes, search
            )
            made = Pipeline(planner, task, device, memory, tolerance, sampling_seconds)
    made.sampling_us = (time.perf_counter() - start) * 1e6
    for warning in made.tuning.warnings:
        warn(warning)
    return made


def is_source(value: object) -> TypeGuard[Iterable[Any]]:
    is_data = isinstance(as_tensor(value), Tensor | str | bytes) or children(value) is not None
    return isinstance(value, Iterable) and not is_data


def refuse_unfit(function: Function) -> None:
    if not callable(function):
        raise InputError("function: give a model, or a function of tensors")
    if isinstance(function, torch.nn.Module):
        for layer in function.modules():
            if layer.training and getattr(layer, "track_running_stats", False):
                raise InputError(
                    f"function: its {type(layer).__name__} is training, so it would mix the rows "
                    "and sampling would change its statistics; call eval() first"
                )
