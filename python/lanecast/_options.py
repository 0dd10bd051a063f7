# python/generate.py writes this file from the library's types.
"""Each command takes these keywords, and `lanecast COMMAND --help` describes them."""

from collections.abc import Sequence
from typing import Literal, TypeAlias, TypedDict

from lanecast._values import Assignments, Document, File, Size, Time, TimeRange

Order: TypeAlias = Literal["depth", "breadth", "stages", "skewed"]
Buffering: TypeAlias = Literal["pinned", "pageable", "staged", "zero-copy", "registered"]


class Machine(TypedDict, total=False):
    profile: Document | None
    set: Assignments | None
    keep_kernel_times: bool | None


class Tracing(TypedDict, total=False):
    rank: int | None
    device: int | None
    step: int | None
    range: str | None
    time_range: TimeRange | None
    wall_time: Time | Sequence[Time] | None
    as_recorded: bool | None


class Job(TypedDict, total=False):
    pipeline: Document | None
    trace: Document | None
    input: Size | None
    output: Size | None
    kernel_time: Time | None
    sample: Assignments | None
    recorded_on: Document | None
    issue_time: Time | None
    halo: Size | None
    kernel_fixed: Time | None
    kernels: int | None
    blocks: int | None
    threads: int | None
    host_time: Time | None
    resident: Size | None
    align: Size | None
    prefer: Order | None
    runs: int | None
    device_memory: Size | None
    pinned_memory: Size | None


class Search(TypedDict, total=False):
    chunks: int | Sequence[int] | None
    chunk_size: Size | Sequence[Size] | None
    streams: int | Sequence[int] | None
    order: Order | Sequence[Order] | None
    memory: Buffering | Sequence[Buffering] | None
    graph: bool | Sequence[bool] | None
    gpus: int | Sequence[int] | None
    all: bool | None


class Pictures(TypedDict, total=False):
    html: File | None
    perfetto: File | None
    timeline: bool | None


class Simulate(Machine, Tracing, Pictures, total=False):
    exact: bool | None
    rewrite: str | Sequence[str] | None


class Explain(Machine, Tracing, Pictures, total=False):
    fail_on: str | Sequence[str] | None
    budget: Time | None
    rewrite: str | Sequence[str] | None


class Tune(Machine, Tracing, Job, Search, Pictures, total=False):
    emit: File | None
    save_plan: File | None
    verify: bool | None


class Offload(Machine, Pictures, total=False):
    device_memory: Size | None
    resident: str | Sequence[int] | None
    buffers: int | None
    emit: File | None


class Compare(Machine, Tracing, total=False):
    max_slowdown: float | None
    html: File | None


class Whatif(Machine, Tracing, Job, Search, total=False):
    vary: Assignments | None
    price: Assignments | None
    html: File | None
    rewrite: str | Sequence[str] | None


class Import(Tracing, total=False):
    save_profile: File | None


class Measure(TypedDict, total=False):
    rounds: int | None
    runs: int | None
    operations: bool | None


class Calibrate(TypedDict, total=False):
    default: bool | None
    from_: Document | Sequence[Document] | None
    nvbandwidth: Document | None
    base: Document | None
    save_set: File | None
    name: str | None


class Validate(Machine, total=False):
    from_: Document | None
    max_error: float | None
    seed: int | None
    case: str | None
    save_set: File | None
    html: File | None
    rounds: int | None
    runs: int | None
    operations: bool | None


class Advice(Machine, Pictures, total=False):
    fail_on: str | Sequence[str] | None
    budget: Time | None
    rewrite: str | Sequence[str] | None
