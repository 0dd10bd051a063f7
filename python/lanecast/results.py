# python/generate.py writes this file from the library's types.
"""The commands return these. Times are in microseconds, and sizes in bytes.

They are the fields of `--json`. Make none of these yourself.
"""

from typing import Any

from lanecast._record import Record, Result, Section, Table


class Provenance(Record):
    kind: str
    note: str
    guessed: list[str] | None


class Basis(Record):
    name: str
    source: Provenance


class Profile(Basis, Section):
    description: str


class Replay(Record):
    recorded_us: float
    replayed_us: float


class Interval(Record):
    low_us: float
    high_us: float
    least_certain: str | None


class Timed(Interval):
    total_us: float


class Grounded(Record):
    profile: Basis
    replay: Replay | None


class Simulation(Timed, Grounded, Result):
    issued_us: float
    syncs_us: list[float]
    device_span_us: float
    operations: int


class Plan(Record):
    chunks: int
    chunk_bytes: int
    streams: int
    buffers: int
    order: str
    memory: str
    graph: bool
    gpus: int
    threads: int


class Memory(Record):
    device_bytes: int
    pinned_bytes: int


class Candidate(Timed, Plan, Memory):
    measured_us: float | None


class Flow(Record):
    bytes_per_second: float
    items_per_second: float
    latency_us: float
    plain_loop_us: float


class Registering(Record):
    total_us: float
    setup_us: float
    pays_from_runs: int


class Usage(Record):
    resource: str
    busy_percent: float


class Tuning(Interval, Grounded, Result):
    best: Candidate
    serial_us: float
    plain_is_as_good: bool
    setup_us: float
    runs: int | None
    flow: Flow | None
    registering: Registering | None
    lower_bound_us: float
    good_chunks: list[int]
    usage: list[Usage]
    curve: list[Candidate]
    candidates: list[Candidate]
    pruned: int
    assumptions: list[str]
    next_sample_bytes: int | None
    call: str


class Placement(Interval, Memory):
    resident: list[int]
    buffers: int
    buffer_bytes: int
    pass_us: float
    streamed_bytes: int
    bound: str


class Offloading(Grounded, Result):
    best: Placement
    enough: Placement | None
    curve: list[Placement]
    all_resident_us: float
    lower_bound_us: float
    cap_bytes: int
    layers: int
    passes: int


class Source(Record):
    operator: str | None
    range: str | None
    library: str | None
    library_function: str | None
    function: str | None
    file: str | None
    first_use: bool | None
    compiled: bool | None
    own_work: bool | None
    loop_code: bool | None
    role: str | None
    count: int


class Finding(Record):
    kind: str
    saving_us: float
    operations: list[str]
    operation_count: int
    sources: list[Source]
    ranks: list[int] | None
    cause: str
    change: str
    code: str | None
    check: str | None
    rewrite: str | None


class MinorSaving(Record):
    rewrite: str
    saving_us: float


class LeftOut(Record):
    kind: str
    rewrite: str
    saving_us: float
    reason: str


class Step(Finding):
    total_us: float


class Steps(Timed):
    steps: list[Step]


class StreamedWeights(Record):
    copies: int
    bytes: int
    change: str


class WayTime(Record):
    way: str
    time_us: float


class BestWay(Record):
    from_bytes: int
    way: str


class BlockMove(Record):
    direction: str
    memory: str
    count: int
    block_bytes: int
    way: str
    alone: list[WayTime]
    best_by_size: list[BestWay]


class Blocks(Record):
    program: list[WayTime]
    moves: list[BlockMove]


class Wait(Record):
    waited_for: str
    time_us: float


class HostWork(Record):
    name: str
    time_us: float


class RankTime(Record):
    rank: int
    waiting_us: float
    moving_us: float
    exposed_us: float


class OneOff(Record):
    role: str
    time_us: float


class Explanation(Timed, Grounded, Result):
    findings: list[Finding]
    minor_savings: list[MinorSaving]
    left_out: list[LeftOut]
    plan: Steps
    streamed_weights: StreamedWeights | None
    blocks: Blocks | None
    critical_path: list[Wait]
    host: list[HostWork]
    ranks: list[RankTime]
    one_offs: list[OneOff]
    usage: list[Usage]
    memory: Memory
    sampled: bool


class Change(Record):
    by: str
    name: str
    before_us: float
    after_us: float


class ComparedVersion(Grounded):
    steps: int | None


class Comparison(Result):
    before_us: float
    after_us: float
    before_interval: Interval
    after_interval: Interval
    changes: list[Change]
    before: ComparedVersion
    after: ComparedVersion


class Variant(Timed):
    values: dict[str, str]


class Point(Record):
    upgrade: str | None
    values: dict[str, str]
    total_us: float | None
    low_us: float | None
    high_us: float | None
    least_certain: str | None
    saving_us: float | None
    fits: bool | None
    limit: str | None
    steps: list[Variant] | None
    cannot_run: str | None
    rank: int | None
    current: bool | None
    best: Plan | None
    placement: Placement | None
    price_per_hour: float | None
    cost: float | None


class Axis(Record):
    key: str
    values: list[str]


class MemoryNeed(Record):
    least_bytes: int
    most_bytes: int | None
    pinned_bytes: int


class Study(Grounded, Table):
    base_us: float | None
    low_us: float | None
    high_us: float | None
    least_certain: str | None
    fits: bool | None
    host_percent: float | None
    points: list[Point]
    axes: list[Axis] | None
    base: Point | None
    memory: MemoryNeed | None
    cheapest: dict[str, str] | None


class Import(Result):
    operations: int
    recorded_span_us: float
    replay: Replay


class MeasuredCase(Record):
    name: str
    schedule: dict[str, Any]
    total_us: list[list[float]]
    issued_us: float
    syncs_us: list[float]
    operations_us: list[list[float]] | None


class MeasurementSet(Result):
    version: int
    device: Section
    method: str
    cases: list[MeasuredCase]


class ProfileSummary(Basis):
    description: str


class ProfileList(Result):
    profiles: list[ProfileSummary]


class CollectiveFit(Record):
    times: int
    median_error_percent: float


class Calibration(Result):
    profile: Profile
    cases: int | None
    fit_median_error_percent: float | None
    fit_p90_error_percent: float | None
    undetermined: list[str] | None
    collectives: CollectiveFit | None


class Errors(Record):
    median_error_percent: float
    median_interval_percent: list[float]
    p90_error_percent: float
    max_error_percent: float


class Family(Errors):
    name: str
    cases: int


class OperationTimes(Record):
    label: str
    stream: int
    predicted_us: list[float]
    measured_us: list[float]
    diverges: bool


class ScoredCase(Interval):
    name: str
    predicted_us: float
    measured_us: float
    measured_interval_us: list[float]
    measured_spread_us: list[float]
    error_percent: float
    operations: list[OperationTimes] | None


class Validation(Errors, Result):
    device: str
    coverage_percent: float
    repeatability: Errors | None
    families: list[Family]
    cases: list[ScoredCase]
    profile: Basis
