"""The keyword arguments of each command. `lanecast COMMAND --help` describes them."""

import os
from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Any, Literal, TypeAlias, TypedDict

from lanecast._record import Record

File: TypeAlias = str | os.PathLike[str]
# A file, or what it would hold.
Document: TypeAlias = File | Mapping[str, Any] | Record
# Bytes, or text like "8MiB".
Size: TypeAlias = int | str
# Text like "5ms".
Time: TypeAlias = str | timedelta
Value: TypeAlias = File | float | timedelta
Order: TypeAlias = Literal["depth", "breadth", "stages"]
Buffering: TypeAlias = Literal["pinned", "pageable", "staged", "zero-copy"]


class Machine(TypedDict, total=False):
    profile: Document | None
    set: Mapping[str, Value] | Sequence[str]


class Target(Machine, total=False):
    keep_kernel_times: bool


class Page(TypedDict, total=False):
    html: File | None


class Pictures(Page, total=False):
    perfetto: File | None
    timeline: bool


class TracePart(TypedDict, total=False):
    device: int
    step: int
    range: str
    time_range: tuple[Time | None, Time | None] | str
    as_recorded: bool


class Tracing(TracePart, total=False):
    wall_time: Time | None


class Rewriting(TypedDict, total=False):
    rewrite: Sequence[str]


class Job(TypedDict, total=False):
    pipeline: Document
    trace: Document
    input: Size
    output: Size
    kernel_time: Time
    sample: Mapping[Any, Time] | Sequence[str]
    recorded_on: Document
    issue_time: Time
    halo: Size
    kernel_fixed: Time
    kernels: int
    blocks: int
    threads: int
    host_time: Time
    resident: Size
    align: Size
    prefer: Order
    device_memory: Size
    pinned_memory: Size


class Search(TypedDict, total=False):
    chunks: int | Sequence[int]
    chunk_size: Size | Sequence[Size]
    streams: int | Sequence[int]
    order: Order | Sequence[Order]
    memory: Buffering | Sequence[Buffering]
    graph: bool | Sequence[bool]
    gpus: int | Sequence[int]
    all: bool


class Measure(TypedDict, total=False):
    rounds: int
    runs: int
    operations: bool


class Simulate(Rewriting, Tracing, Target, Pictures, total=False):
    exact: bool


class Advice(Rewriting, Target, Pictures, total=False):
    fail_on: Sequence[str]
    budget: Time


class Explain(Advice, Tracing):
    pass


class Tune(Job, Search, Tracing, Target, Pictures, total=False):
    emit: File
    verify: bool


class Compare(TracePart, Target, Page, total=False):
    wall_time: tuple[Time, Time] | str
    max_slowdown: float


class Whatif(Rewriting, Job, Search, Tracing, Target, Page, total=False):
    vary: Mapping[str, Sequence[Value]] | Sequence[str]


class Import(Tracing, total=False):
    save_profile: File


class Calibrate(TypedDict, total=False):
    default: bool
    from_: Document | Sequence[Document]
    nvbandwidth: Document
    base: Document
    save_set: File
    name: str


class Validate(Machine, Measure, Page, total=False):
    from_: Document
    max_error: float
    seed: int
    save_set: File
