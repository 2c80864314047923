"""The records of a run folder, each parsed once into a frozen type. docs/run-folder.md has the format."""
# ruff: noqa: RUF009  # `stored` is a `field`

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Final, Literal

from pydantic import ConfigDict, Field, StrictBool, StrictInt, StrictStr, with_config
from typing_extensions import TypedDict

from bumpbench.matrix.model import BasisChoice, Status
from bumpbench.study.answers import Blame, History
from bumpbench.study.explanations import Explanation
from bumpbench.study.model import Description, Machine, Metric

from .stored import Stored, stored
from .stored import as_json as as_json
from .stored import parse_as as parse_as
from .suite_records import SuitePass
from .traces import Trace

Positive = Annotated[float, Field(strict=True, gt=1e-100, lt=1e100)]
Seconds = Annotated[float, Field(strict=True, ge=0, lt=1e100)]
Count = Annotated[int, Field(strict=True, ge=0, lt=10**18)]
Texts = dict[StrictStr, StrictStr]
Settings = dict[StrictStr, object]
ExecutorName = Literal["gpus", "slurm"]
# Of new runs.
METHOD: Final = 4
# Where the user gives none: the threshold of a suite of tests, and that of each of its parts.
TESTS_THRESHOLDS = (0.05, 0.10)


@with_config(ConfigDict(extra="allow"))
class Definition(TypedDict):
    """The fields that make a cell what it is; `matrix/identity.py` lists them. Only these three are read by name."""

    pins: Texts
    packages: list[StrictStr]
    params: Settings


@dataclass(frozen=True, kw_only=True)
class Session(Stored):
    """Written each time a command starts or continues the run."""

    kind = "session"
    fresh: StrictBool
    # How rounds are timed and judged. A run keeps the method that it began with.
    method: Literal[1, 2, 3, 4] = 1
    executor: ExecutorName | None = None
    # A hash of what there is to measure, and a number that rises whenever finished jobs must run again.
    work: StrictStr | None = None
    batch: StrictInt = 0
    title: StrictStr
    command: StrictStr
    started: StrictStr
    backend: StrictStr
    machine: Machine
    axes: tuple[StrictStr, ...]
    compare_axis: StrictStr | None
    cells: dict[StrictStr, Texts]
    groups: tuple[Annotated[tuple[StrictStr, ...], Field(min_length=1)], ...]
    threshold: Positive
    memory_threshold: Positive
    # By the name of the [[benchmark]] entry.
    tolerances: dict[StrictStr, Seconds | None]
    entry_thresholds: dict[StrictStr, Positive] = stored({}, "source_thresholds")
    fingerprints: Texts
    # Hashes of the code that the benchmarks may import.
    code: Texts = stored({}, optional=True)
    # By a benchmark's name or a glob.
    thresholds: dict[StrictStr, Positive] = stored({})
    accept: dict[StrictStr, Annotated[float, Field(strict=True, gt=0)]] = stored({})
    # What may clear a comparison, if the user chose that.
    basis: BasisChoice | None = stored(None, optional=True)
    # The seconds that this start may measure for, and the names that `skip` leaves out.
    budget: Positive | None = stored(None, optional=True)
    skip: tuple[StrictStr, ...] = stored((), optional=True)
    # The names of its suites of tests, and whether the user left their thresholds to us.
    suites: tuple[StrictStr, ...] = stored((), optional=True)
    has_default_threshold: StrictBool = stored(False, optional=True)
    notes: tuple[StrictStr, ...]
    has_search: StrictBool = stored(False, "inquiry")

    def check_consistent(self) -> None:
        if any(axes.keys() != set(self.axes) for axes in self.cells.values()):
            raise ValueError("its cells and its axes disagree")
        if self.compare_axis not in (None, *self.axes):
            raise ValueError("it compares along an unknown axis")
        if self.compare_axis is None and any(len(group) > 1 for group in self.groups):
            raise ValueError("a group is compared along no axis")
        if any(cell not in self.cells for group in self.groups for cell in group):
            raise ValueError("a group has an unknown cell")


@dataclass(frozen=True, kw_only=True)
class CellRecord(Stored):
    """A cell after it was built and verified, or the reason why it was not."""

    kind = "cell"
    id: StrictStr
    status: Status
    definition: Definition
    lock: StrictStr | None = None
    packages: Texts
    environment: StrictStr | None = None
    loaded: Texts = stored({})
    changelogs: Texts = stored({}, optional=True)
    notes: tuple[StrictStr, ...]
    reason: StrictStr | None = stored(None, optional=True)
    log: StrictStr | None = stored(None, optional=True)


@dataclass(frozen=True, kw_only=True)
class Check(Stored):
    """Whether a benchmark runs in a cell. Where it ran, this is a `Trial`."""

    kind = "check"
    cell: StrictStr = ""
    benchmark: StrictStr = ""
    status: Status = "ok"
    reason: StrictStr | None = stored(None, optional=True)
    log: StrictStr | None = stored(None, optional=True)


@dataclass(frozen=True, kw_only=True)
class Trial(Check):
    """What a benchmark's first run in a cell showed about it."""

    # One call, once warm; the first call; and importing and setting up.
    seconds: Seconds
    first_call: Seconds
    start_seconds: Seconds
    elapsed: Seconds = 0.0
    warm_calls: Count
    threaded: StrictBool
    gpu: StrictBool
    # Whether a turn must be a single call or, if the benchmark fixes their number, `calls` of them.
    single: StrictBool
    calls: Count | None = None
    # Whether the time of a call is one of its metrics.
    timed: StrictBool = True
    # For a call that times itself in a new process: the seconds that it takes with that process's start.
    cost: Seconds = 0.0
    metrics: tuple[Metric, ...] = ()
    outputs: tuple[Description, ...] = ()
    tolerance: Seconds | None = None
    items: Positive | None = None
    rate_unit: StrictStr = "samples/s"
    settings: Settings = stored({})
    effective: Settings | None = None
    peak_memory: Count
    gpu_memory: Count | None = None
    available_memory: Count
    # What the process imported or mapped, and the versions. Unknown for a command, which has its own processes.
    used: tuple[StrictStr, ...] | None = stored(None, optional=True)
    loaded: Texts = stored({}, optional=True)
    # Untimed work before each call.
    setup_seconds: Seconds = stored(0.0, optional=True)
    # Whether that work is an asv benchmark's `setup`.
    repeats_setup: StrictBool = stored(False, optional=True)
    cores: Count = 1
    # Whether its time may be taken from outside, which timing in slices needs.
    sliceable: StrictBool = False
    # Whether its calls ever sleep or block.
    waits: StrictBool = True
    # Whether its process had run another benchmark before.
    shared_process: StrictBool = stored(False, optional=True)
    # The resident bytes of mapped files, which `peak_memory` leaves out.
    mapped_memory: Count = stored(0, optional=True)
    # Why two sides' calls must not overlap, and why their processes must not even be alive together.
    why_no_overlap: StrictStr | None = stored(None, optional=True)
    why_exclusive: StrictStr | None = stored(None, optional=True)
    trace: Trace | None = stored(None, optional=True)
    # The name of the [[benchmark]] entry that it comes from.
    entry: StrictStr = stored("", "source")


@dataclass(frozen=True)
class Activity:
    """Looks at a benchmark's processes during its calls: how many, in how many all slept, and the running threads."""

    looks: Count = 0
    idle: Count = 0
    running: Count = 0
    gpu: StrictBool = False

    def __add__(self, other: "Activity") -> "Activity":
        looks, idle, running = self.looks + other.looks, self.idle + other.idle, self.running + other.running
        return Activity(looks, idle, running, self.gpu or other.gpu)


@dataclass(frozen=True, kw_only=True)
class RoundSide(Stored):
    """One cell's part of a round."""

    calls: Annotated[int, Field(strict=True, gt=0, lt=10**12)]
    # For each turn: its wall time, and how much of that other processes held the core.
    seconds: Annotated[tuple[Seconds, ...], Field(min_length=1)]
    waited: tuple[Seconds, ...]
    # For each turn, the figures that the benchmark reported.
    metrics: dict[StrictStr, tuple[Annotated[tuple[Positive, ...], Field(min_length=1)], ...]]
    first_call: Seconds | None = stored(None, optional=True)
    outputs: tuple[Description, ...] = stored((), optional=True)
    warm_calls: Count | None = stored(None, optional=True)
    # For each part of a call, pairs of a turn's number and seconds.
    parts: dict[StrictStr, tuple[tuple[Count, Seconds], ...]] = stored({}, optional=True)
    # The numbers of the turns in which the GPU was throttled.
    throttled: tuple[Count, ...] = stored((), optional=True)
    peak_memory: Seconds | None = stored(None, optional=True)
    gpu_memory: Seconds | None = stored(None, optional=True)
    other_gpu_processes: Count = stored(0, optional=True)
    activity: Activity | None = stored(None, optional=True)
    # Clocks, power and the like, by name.
    gpu_state: dict[StrictStr, float] = stored({}, optional=True)
    # In a control: the calls before its first turn, and the bytes held after each turn.
    calls_before: Count = stored(0, optional=True)
    resident: tuple[Count, ...] = stored((), optional=True)


@dataclass(frozen=True, kw_only=True)
class Round(Stored):
    """One benchmark measured once in each of some cells, in fresh processes."""

    kind = "round"
    benchmark: StrictStr
    at: float = 0.0
    elapsed: Seconds
    # The part of that which went into starting and ending its processes, without their imports.
    start_seconds: Seconds = stored(0.0, optional=True)
    # Whether a side's process had run another benchmark before.
    shared_process: StrictBool = stored(False, optional=True)
    # `turns`, `slices` or `processes`.
    schedule: StrictStr
    # Why whole processes ran one after the other, if they did.
    why_processes: StrictStr | None = stored(None, "why")
    pinned: StrictBool = False
    cells: dict[StrictStr, RoundSide]
    # A quick round chooses a search's next step, and counts for no verdict.
    quick: StrictBool = stored(False, "glance", optional=True)
    # The node or GPU, in a run that has several.
    place: StrictStr | None = stored(None, optional=True)
    # The same for all rounds of one pass.
    pass_number: Count | None = stored(None, "pass", optional=True)

    def __post_init__(self) -> None:
        sides = self.cells.values()
        if len({len(series) for side in sides for series in (side.seconds, side.waited, *side.metrics.values())}) > 1:
            raise ValueError("its sides have different numbers of turns")
        for name in {name for side in sides for name in side.parts}:
            if len({tuple(turn for turn, _ in side.parts[name]) for side in sides if name in side.parts}) > 1:
                raise ValueError(f"its sides timed '{name}' in different turns")


@dataclass(frozen=True, kw_only=True)
class Control(Round):
    """A round in which each side ran for long and uninterrupted, in a process that was not forked."""

    kind = "control"


@dataclass(frozen=True, kw_only=True)
class SuiteRecord(Stored):
    """Only in format 3: the survey that chose which tests to time. `SuiteCount` explains the counts."""

    kind = "suite"
    entry: StrictStr
    old: StrictStr
    new: StrictStr
    elapsed: Seconds
    collected: Count
    reached: Count
    exposed: Count
    # By a test's name: why it fails.
    broken: Texts
    failing: Texts
    # For each changed package, the tests that ran it. None where more than Python packages changed.
    exercised: dict[StrictStr, tuple[StrictStr, ...]] | None
    # The tests whose calls rose.
    suspects: tuple[StrictStr, ...]
    glaring: tuple[StrictStr, ...] = ()
    unseen: tuple[StrictStr, ...] = ()
    # The tests that are timed, each with what the harness needs to run it.
    timed: dict[StrictStr, list[object]]


@dataclass(frozen=True)
class MoreCells(Stored):
    """Cells that a search added: their ids and axes."""

    kind = "more"
    cells: dict[StrictStr, Texts]


@dataclass(frozen=True)
class Pair(Stored):
    """A comparison that a search asked for."""

    kind = "pair"
    old: StrictStr
    new: StrictStr
    benchmark: StrictStr


@dataclass(frozen=True)
class JobList(Stored):
    kind = "jobs"
    jobs: tuple[StrictStr, ...]


@dataclass(frozen=True)
class JobStart(Stored):
    kind = "job"
    job: StrictStr
    machine: Machine
    code: Texts = stored({}, optional=True)


@dataclass(frozen=True)
class JobDone(Stored):
    kind = "done"
    job: StrictStr
    batch: StrictInt
    notes: tuple[StrictStr, ...]


@dataclass(frozen=True)
class JobStopped(Stored):
    kind = "stopped"
    job: StrictStr
    reason: StrictStr


@dataclass(frozen=True)
class End(Stored):
    kind = "end"
    interrupted: StrictBool
    notes: tuple[StrictStr, ...]
    # How long the measuring took, and the CPU time that bumpbench itself used meanwhile.
    wall_seconds: Seconds | None = stored(None, optional=True)
    own_cpu_seconds: Seconds | None = stored(None, optional=True)


Answer = History | Blame | Explanation
JobRecord = JobList | JobStart | JobDone | JobStopped
Record = Session | CellRecord | Check | Round | SuitePass | SuiteRecord | MoreCells | Pair | JobRecord | End | Answer
KINDS: dict[str, type[Record]] = {
    each.kind: each
    for each in (
        *(Session, CellRecord, Check, Round, Control, SuitePass, SuiteRecord, MoreCells, Pair, End),
        *(JobList, JobStart, JobDone, JobStopped, History, Blame, Explanation),
    )
}


def parse_record(data: Mapping[str, object]) -> Record | None:
    """None for a kind of record that is not known here. Raises ValueError."""
    kind = data.get("kind")
    if not isinstance(kind, str) or kind not in KINDS:
        return None
    if kind == Check.kind and not {"cell", "benchmark", "status"} <= data.keys():
        raise ValueError("a check needs a cell, a benchmark and a status")
    ran = kind == Check.kind and (data["status"] == "ok" or "seconds" in data)
    record = parse_as(Trial if ran else KINDS[kind], data)
    if isinstance(record, Session):
        record.check_consistent()
    return record
