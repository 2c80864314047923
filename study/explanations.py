"""What `explain` finds: where the time or the memory of one benchmark went."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar, Literal

from bumpbench.study.stats.growth import Growth

from .answers import Change

# Time that belongs to no package.
WAITING, COLLECTOR = "(waiting)", "(collector)"


@dataclass(frozen=True)
class Function:
    """Seconds and calls for one call of the benchmark, old and new, under the profiler."""

    name: str
    own: tuple[float, float]
    total: tuple[float, float]
    calls: tuple[float, float]

    @property
    def gain(self) -> float:
        return self.own[1] - self.own[0]


@dataclass(frozen=True)
class Kernel:
    """A GPU kernel, or a kind of copy. Its count and seconds are for one call of the benchmark, old and new."""

    name: str
    copy: bool
    count: tuple[float, float]
    seconds: tuple[float, float]

    @property
    def gain(self) -> float:
        return self.seconds[1] - self.seconds[0]


@dataclass(frozen=True)
class GpuWork:
    # By the time that they gained, most first.
    kernels: tuple[Kernel, ...] = ()
    # Seconds of one call, old and new, in which the GPU ran anything, and the gaps in between.
    busy: tuple[float, float] = (0.0, 0.0)
    idle: tuple[float, float] = (0.0, 0.0)
    problem: str | None = None


@dataclass(frozen=True)
class Site:
    """A function in a profile."""

    name: str
    # A package, "python", a native library, or "" for the user's own code.
    package: str
    file: str = ""
    line: int = 0
    native: bool = False

    @property
    def module(self) -> str | None:
        """If it is the code that runs when that module is imported."""
        is_module = self.name.endswith(": <module>") and self.file.endswith(".py")
        return self.file.removesuffix(".py").removesuffix("/__init__").replace("/", ".") if is_module else None


@dataclass(frozen=True)
class Cause:
    """The function that accounts for a slowdown, or for more memory."""

    site: Site
    how: Literal["new", "called_more", "slower"]
    share: float
    # Whether its package is another version on the two sides.
    changed: bool = True
    # The callers that account for the difference too, outermost first.
    callers: tuple[Site, ...] = ()
    calls: tuple[float, float] | None = None
    # Most of what it gained is waiting.
    waits: bool = False
    # By a function's name: its source on the two sides, as a unified diff.
    diffs: Mapping[str, str] = field(default_factory=dict)
    # For a new function: the names of the Python functions through which it is reached most, outermost first.
    path: tuple[str, ...] = ()
    # The user's own function below it that has most of the gain because it runs more often, with its calls.
    repeats: tuple[Site, float, float] | None = None


@dataclass(frozen=True)
class Spent:
    """The seconds in one package, old and new."""

    # As a site's package, or WAITING or COLLECTOR.
    owner: str
    seconds: tuple[float, float]
    changed: bool = False
    # Those that gained most, each with its own seconds gained.
    functions: tuple[tuple[Site, float], ...] = ()

    @property
    def gain(self) -> float:
        return self.seconds[1] - self.seconds[0]


@dataclass(frozen=True)
class Imports:
    """Top-level modules that only the new side imports, the slowest first."""

    modules: tuple[str, ...]
    # The nearest caller in a changed package.
    by: Site
    seconds: float
    share: float


@dataclass(frozen=True)
class Starts:
    """The threads or processes that one call of the benchmark starts, old and new."""

    what: Literal["thread", "process"]
    count: tuple[float, float]
    # The nearest caller in a changed package, and the function that it called for that.
    by: Site | None = None
    through: str | None = None


@dataclass(frozen=True)
class Allocations:
    """The memory in use at the peak."""

    # A stack's names, joined by semicolons: its own bytes, old and new.
    stacks: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    cause: Cause | None = None
    problem: str | None = None
    # Only the start of a long call was traced.
    is_partial: bool = False
    # Where no changed package allocates it: the functions by which such packages are entered, most called first.
    holders: tuple[str, ...] = ()


@dataclass(frozen=True)
class Accumulation:
    """Growth from call to call, and what the calls leave behind."""

    growth: Growth
    # The names of the containers that keep growing, each with the type of its latest item.
    containers: tuple[tuple[str, str], ...] = ()
    # The function of a changed package that makes what is left behind.
    site: Site | None = None
    # The types of the objects that stay behind, each with how many a call adds.
    kept: tuple[tuple[str, float], ...] = ()


@dataclass(frozen=True)
class Collector:
    """Garbage collection in one call of the benchmark, old and new."""

    share: float
    seconds: tuple[float, float]
    collections: tuple[float, float]
    # Those that changed.
    settings: Mapping[str, Change] = field(default_factory=dict)
    # Where `gc.collect` is called more often than before.
    caller: Site | None = None


@dataclass(frozen=True)
class Wait:
    """The wait that grew most: for "a lock", "a sleep" or "I/O"."""

    what: str
    site: Site
    # Of the slowdown: how much is not CPU time.
    share: float
    # For a lock: the function that `site` calls, and in which others wait for something else.
    meanwhile: str | None = None


@dataclass(frozen=True)
class Build:
    """What the file of a native library shows."""

    file: str
    compilers: tuple[str, ...]
    # Such as -O2, where the compiler recorded them.
    levels: tuple[str, ...]
    assertions: bool
    code_bytes: int
    # Estimates from byte patterns, on x86-64: loads from the stack in a byte of code, and sets of instructions.
    reloads: float | None
    vectors: tuple[str, ...]


@dataclass(frozen=True)
class Builds:
    """The library that gained the time, on both sides."""

    package: str
    old: Build
    new: Build
    # Only the new one looks unoptimised.
    unoptimised: bool
    # The package's other libraries that only the old side loads, and only the new.
    gone: tuple[str, ...] = ()
    added: tuple[str, ...] = ()


@dataclass(frozen=True)
class Explanation:
    kind: ClassVar[str] = "explanation"
    benchmark: str
    # By the time that they gained, most first.
    functions: tuple[Function, ...] = ()
    # A stack's names, joined by semicolons: its own seconds, old and new.
    stacks: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    settings: Mapping[str, Change] = field(default_factory=dict)
    problem: str | None = None
    gpu_work: GpuWork | None = None
    baseline: str = "old"
    candidate: str = "new"
    # Those that `stacks` comes from. Empty in older run folders, where no cause was looked for.
    profilers: tuple[str, ...] = ()
    # By a profiler's name: why it could not be used.
    unavailable: Mapping[str, str] = field(default_factory=dict)
    cause: Cause | None = None
    starts: tuple[Starts, ...] = ()
    allocations: Allocations | None = None
    accumulation: Accumulation | None = None
    collector: Collector | None = None
    wait: Wait | None = None
    builds: Builds | None = None
    # The kinds of cause for which the budget left no time.
    unasked: tuple[str, ...] = ()
    spent: tuple[Spent, ...] = ()
    imports: Imports | None = None
    # It was made on the way to a culprit, and has no reproducer of its own.
    is_searched: bool = False
    # How many of a project's tests were profiled, where those are not just the ones that the benchmark stands for.
    tests: int = 0
    is_suite: bool = False

    @property
    def suspects(self) -> set[str]:
        """The packages that it points at."""
        sites = [self.cause and self.cause.site, self.wait and self.wait.site, self.imports and self.imports.by]
        named = {site.package for site in (*sites, self.collector and self.collector.caller) if site and site.package}
        return named or {each.owner for each in self.spent[:1] if each.changed}

    @property
    def has_other_cause(self) -> bool:
        """Whether something that is no function accounts for most of the slowdown."""
        return bool(
            self.wait
            or (self.imports and self.imports.share >= 0.5)
            or (self.accumulation and self.accumulation.growth.metric == "time")
            or (self.collector and self.collector.share >= 0.5)
            or (self.builds and self.builds.unoptimised)
        )
