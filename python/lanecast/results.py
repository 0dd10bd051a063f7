"""What the commands return. Times are in microseconds, and sizes in bytes.

docs/commands.md describes the fields. Make none of these yourself.
"""

from typing import Any

from lanecast._record import Record, Result, Section


class Interval(Record):
    """It holds the measured time nine times in ten."""

    low_us: float
    high_us: float


class Timed(Interval):
    total_us: float


class Provenance(Record):
    kind: str
    note: str
    guessed: list[str] | None


class Basis(Record):
    """The profile that a prediction rests on."""

    name: str
    source: Provenance


class Replay(Record):
    """The span of the GPU's work in a trace, and in its replay as recorded."""

    recorded_us: float
    replayed_us: float


class Grounded(Record):
    profile: Basis
    replay: Replay | None


class Usage(Record):
    resource: str
    busy_percent: float


class Simulation(Result, Timed, Grounded):
    issued_us: float
    syncs_us: list[float]
    device_span_us: float
    operations: int


class Plan(Record):
    """One way to run a pipeline."""

    chunks: int
    chunk_bytes: int
    streams: int
    buffers: int
    order: str
    memory: str
    graph: bool
    gpus: int


class Memory(Record):
    device_bytes: int
    pinned_bytes: int


class Candidate(Plan, Timed, Memory):
    measured_us: float | None


class Tuning(Result, Interval, Grounded):
    best: Candidate
    serial_us: float
    lower_bound_us: float
    good_chunks: list[int]
    usage: list[Usage]
    curve: list[Candidate]
    candidates: list[Candidate]
    pruned: int
    assumptions: list[str]
    next_sample_bytes: int | None
    call: str


class Source(Record):
    """Where in the program a finding's operations come from."""

    operator: str | None
    range: str | None
    function: str | None
    file: str | None
    count: int


class Finding(Record):
    kind: str
    saving_us: float
    operations: list[str]
    operation_count: int
    sources: list[Source]
    cause: str
    change: str
    code: str | None
    check: str | None
    rewrite: str | None


class Step(Finding):
    """A finding, with the program's time after its change and those before it."""

    total_us: float


class Steps(Timed):
    steps: list[Step]


class MinorSaving(Record):
    """A change that saves too little to be a finding."""

    rewrite: str
    saving_us: float


class Wait(Record):
    waited_for: str
    time_us: float


class HostWork(Record):
    name: str
    time_us: float


class Explanation(Result, Timed, Grounded):
    findings: list[Finding]
    minor_savings: list[MinorSaving]
    plan: Steps
    critical_path: list[Wait]
    host: list[HostWork]
    usage: list[Usage]
    memory: Memory
    sampled: bool


class Change(Record):
    by: str
    name: str
    before_us: float
    after_us: float


class Comparison(Result):
    before_us: float
    after_us: float
    before_interval: Interval
    after_interval: Interval
    changes: list[Change]
    before: Grounded
    after: Grounded


class Variant(Timed):
    """A machine with these values, and the time on it."""

    values: dict[str, str]


class Point(Variant):
    fits: bool | None
    # With `vary`:
    rank: int | None
    current: bool | None
    best: Plan | None
    # Without:
    upgrade: str | None
    saving_us: float | None
    limit: str | None
    steps: list[Variant] | None


class Axis(Record):
    key: str
    values: list[str]


class MemoryNeed(Record):
    least_bytes: int
    most_bytes: int | None


class Study(Result, Grounded):
    points: list[Point]
    # With `vary`:
    axes: list[Axis] | None
    base: Point | None
    memory: MemoryNeed | None
    # Without:
    base_us: float | None
    low_us: float | None
    high_us: float | None
    fits: bool | None

    def to_csv(self) -> str:
        """What `--csv` prints."""
        return str(self._views["csv"])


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
    """It can be given as `from_`."""

    version: int
    device: Section
    method: str
    cases: list[MeasuredCase]


class ProfileSummary(Basis):
    description: str


class Profile(ProfileSummary, Section):
    """A machine, with the sections of docs/profiles.md. It can be given as `profile`."""


class ProfileList(Result):
    profiles: list[ProfileSummary]


class Calibration(Result):
    """From nvbandwidth it has only the profile."""

    profile: Profile
    cases: int | None
    fit_median_error_percent: float | None
    fit_p90_error_percent: float | None
    undetermined: list[str] | None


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
    error_percent: float
    operations: list[OperationTimes] | None


class Validation(Result, Errors):
    device: str
    coverage_percent: float
    repeatability: Errors | None
    families: list[Family]
    cases: list[ScoredCase]
    profile: Basis
