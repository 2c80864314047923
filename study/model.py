"""What a study finds. Reports are made from these and from nothing else."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from bumpbench.matrix.model import Status

from .answers import Blame, History
from .explanations import Explanation
from .stats.growth import Growth
from .stats.sequential import Verdict as Verdict
from .suite_count import SuiteCount as SuiteCount

Basis = Literal["clock", "code"]
Output = Literal["same", "differs", "unchecked"]
# What a comparison is of. All but the first belong to a project's tests: `suite` is the whole, and the rest its parts.
Scope = Literal["benchmark", "suite", "startup", "file", "test"]

# Exact counts of a project's tests. They can be `slower`, and never keep an answer open.
COUNTS = ("queries", "connections")
MEMORY = ("peak_memory", "gpu_memory")
# The reason of a benchmark that could have run.
NO_TIME = "the budget ran out first"


class Machine(TypedDict):
    """A mapping, because users' templates read it as one."""

    host: str
    cpu: str
    cores: int
    memory_gib: int
    system: str
    gpus: list[str]
    driver: str | None


class Description(TypedDict):
    """A call's result, as `harness/outputs.py` describes it."""

    type: str
    exact: NotRequired[str]
    hash: NotRequired[str]
    values: NotRequired[list[float]]
    sums: NotRequired[list[float]]
    peaks: NotRequired[list[float]]
    precision: NotRequired[int]
    # The bits after the point, for a type with fewer than float16 has.
    mantissa: NotRequired[int]
    # An object's attributes, by name.
    fields: NotRequired[dict[str, "Description"]]
    items: NotRequired[list["Description"]]
    opaque: NotRequired[bool]


@dataclass(frozen=True)
class Metric:
    name: str
    unit: str
    higher_is_better: bool = False
    # A part of the time of a call. It explains the verdict on the whole, and decides nothing.
    part: bool = False


TIME = Metric("time", "s")
FIRST_CALL = Metric("first_call", "s")
PARTS = tuple(
    Metric(name, "s", part=True) for name in ("forward", "backward", "device_time", "device_span", "host_time")
)


@dataclass(frozen=True)
class Sample:
    """One metric of one cell in one round: a value for each turn."""

    cell: str
    benchmark: str
    metric: str
    round: int
    values: tuple[float, ...]


@dataclass(frozen=True)
class CellState:
    id: str
    axes: Mapping[str, str]
    status: Status
    reason: str | None = None
    # Versions as the running process gave them, and those that a workload, not only the probe, loaded.
    loaded: Mapping[str, str] = field(default_factory=dict)
    used: tuple[str, ...] = ()
    packages: Mapping[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    environment: str | None = None
    log: str | None = None
    # The address of each package's changelog, where its metadata has one.
    changelogs: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Result:
    cell: str
    benchmark: str
    metric: str
    status: Status
    reason: str | None = None
    value: float | None = None
    unit: str = "s"
    higher_is_better: bool = False
    # Samples a call, for a model; or whatever else `rate_unit` counts.
    items: float | None = None
    settings: Mapping[str, object] = field(default_factory=dict)
    log: str | None = None
    rate_unit: str = "samples/s"
    part: bool = False
    # Turns that were set aside because the GPU was throttled.
    throttled: int = 0
    # Skipped although it could have run: the measuring ended first, or every turn was set aside.
    unreached: bool = False


@dataclass(frozen=True)
class Comparison:
    benchmark: str
    metric: str
    baseline: str
    candidate: str
    cost_ratio: float
    low: float | None
    high: float | None
    rounds: int
    verdict: Verdict
    output: Output
    # From the estimator that decided, so that their quotient is the ratio.
    baseline_value: float
    candidate_value: float
    estimator: str
    schedule: str
    output_detail: str | None = None
    # For an inconclusive one: about how much more measuring would take it out of green's way, or else settle it.
    seconds_to_settle: float | None = None
    notes: tuple[str, ...] = ()
    part: bool = False
    threshold: float | None = None
    # A known slowdown, which passes --check.
    accepted: bool = False
    # Where its rounds were measured, in a run that had several nodes or GPUs.
    nodes: tuple[str, ...] = ()
    # A slowdown beyond the threshold is ruled out. That holds for `same` and `faster`, and for some `inconclusive`.
    # None in a report of an earlier release, where the interval alone says so.
    not_slower: bool | None = None
    # `code` is for a `same` that rests on both sides running the same code. The figures are always the clock's.
    basis: Basis = "clock"
    # The candidate's time or memory rises from call to call, and the baseline's does not.
    growth: Growth | None = None
    scope: Scope = "benchmark"
    # The cost ratio that a rule accepts, if one names it.
    limit: float | None = None
    # The ratio beyond which both estimators and the control rule a slowdown out. None where that is `high`.
    ceiling: float | None = None
    # False while it has had no control, or shows a change in shared processes only. Then it rules nothing out.
    confirmed: bool = True

    @property
    def at_most(self) -> float | None:
        return self.ceiling or self.high

    @property
    def word(self) -> str:
        """The verdict as tables give it."""
        if self.verdict == "same" and self.basis == "code":
            return "same (code)"
        return "not slower" if self.verdict == "inconclusive" and self.not_slower else self.verdict

    @property
    def decisive(self) -> bool:
        """Whether it counts in the conclusion and for --check."""
        return not self.part and self.metric not in MEMORY


@dataclass(frozen=True)
class Overall:
    """The geometric mean of the benchmarks' cost ratios in two cells. Its fields mean what a comparison's do."""

    baseline: str
    candidate: str
    # How many it is of. One that ran the same code counts as unchanged, and one that a rule accepts is left out.
    benchmarks: int
    cost_ratio: float
    low: float | None
    high: float | None
    ceiling: float | None
    threshold: float
    verdict: Verdict
    not_slower: bool
    seconds_to_settle: float | None = None

    @property
    def at_most(self) -> float | None:
        return self.ceiling or self.high

    @property
    def word(self) -> str:
        return "not slower" if self.verdict == "inconclusive" and self.not_slower else self.verdict


@dataclass(frozen=True)
class Effect:
    """The change between two neighbouring values of an axis that is not the compared one. It decides no gate."""

    benchmark: str
    metric: str
    axis: str
    before: str
    after: str
    cost_ratio: float
    # The two cells, and the values of the other axes, which they share.
    baseline: str
    candidate: str
    where: Mapping[str, str]
    threshold: float
    low: float | None = None
    high: float | None = None
    verdict: Verdict = "inconclusive"
    # A ratio of imported figures, which was never meant to get a verdict.
    plain: bool = True


@dataclass(frozen=True)
class Findings:
    title: str
    command: str
    backend: str
    # Empty for imported results.
    machine: Machine | Annotated[Mapping[str, Any], Field(max_length=0)]
    started: str
    axes: tuple[str, ...]
    compare_axis: str | None
    groups: tuple[tuple[str, ...], ...]
    threshold: float
    memory_threshold: float
    cells: tuple[CellState, ...]
    results: tuple[Result, ...]
    comparisons: tuple[Comparison, ...]
    measuring_seconds: float
    notes: tuple[str, ...] = ()
    interrupted: bool = False
    histories: tuple[History, ...] = ()
    blames: tuple[Blame, ...] = ()
    explanations: tuple[Explanation, ...] = ()
    effects: tuple[Effect, ...] = ()
    # For each package that changed, the benchmarks that ran its code. None where traces cannot tell: there are none,
    # or something besides the Python packages changed too.
    exercised: Mapping[str, tuple[str, ...]] | None = None
    # Of a project's ordinary tests, where they were the workload.
    tests: SuiteCount | None = None
    # Where there were rounds to pool. `results/overall.py` gives one for every pair of cells.
    overall: tuple[Overall, ...] = ()
    # The seconds that the run's latest start could measure for, and the names that `skip` left out.
    budget: float | None = None
    skip: tuple[str, ...] = ()


def differing(old: Mapping[str, object], new: Mapping[str, object]) -> list[str]:
    """The keys whose values differ. A missing key counts as None."""
    return [key for key in {**old, **new} if old.get(key) != new.get(key)]
