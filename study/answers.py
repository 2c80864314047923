"""What `bisect` and `blame` find. Each answer is about one metric of one benchmark."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

# A name's two values; None where a side does not have it.
Change = tuple[str | None, str | None]


@dataclass(frozen=True)
class Commit:
    hash: str
    subject: str
    date: str
    link: str | None = None


@dataclass(frozen=True)
class Step:
    """A confirmed change between two releases, or between two commits."""

    benchmark: str
    metric: str
    package: str
    before: str
    after: str
    cost_ratio: float
    low: float | None
    high: float | None
    verdict: str
    output: str
    # The releases in between, which could not be measured.
    between: tuple[str, ...] = ()
    # Other packages that these two releases do not share.
    moved_too: tuple[str, ...] = ()
    fixed_in: str | None = None
    partly_fixed_in: str | None = None
    # Describes `after`, in a search over commits.
    commit: Commit | None = None


@dataclass(frozen=True)
class Lead:
    """The range that an unfinished search had left, from its quick rounds."""

    package: str
    before: str
    after: str
    # How many releases or commits in it may be at fault.
    suspects: int
    repository: str | None = None


@dataclass(frozen=True)
class Recipe:
    """What someone else needs to measure the same benchmark."""

    # The options of `compare`, as words.
    options: tuple[str, ...]
    file: str | None = None
    code: str | None = None


@dataclass(frozen=True)
class Level:
    release: str
    # Against the first release, from the search's few rounds.
    cost_ratio: float | None
    yanked: bool = False
    # Why it could not be measured. Without this or a ratio, the search had no need of it.
    reason: str | None = None


@dataclass(frozen=True)
class History:
    kind: ClassVar[str] = "history"
    benchmark: str
    metric: str
    package: str
    on: str
    levels: tuple[Level, ...]
    steps: tuple[Step, ...] = ()
    drifts: tuple[Step, ...] = ()
    # The newest measured release that is as fast as any, where that is not the last.
    pin: str | None = None
    # Why the answer is incomplete.
    problem: str | None = None
    lead: Lead | None = None
    # In a search over commits. `levels` then has only those that were tried, by their hashes.
    repository: str | None = None
    recipe: Recipe | None = None
    # The change came on FIRST's own branch, so LAST does not have that commit.
    on_branch: bool = False


@dataclass(frozen=True)
class Culprit:
    """Changes that bring a slowdown by themselves. Several are slow only together, or `bound`."""

    benchmark: str
    metric: str
    packages: tuple[str, ...]
    cost_ratio: float
    low: float | None
    high: float | None
    # Of the time that NEW takes more than OLD.
    share: float
    changes: Mapping[str, Change]
    # Their requirements let none of them move without the others.
    bound: bool = False
    # Packages that had to change with them, but are not slow without them.
    brings: tuple[str, ...] = ()
    steps: tuple[Step, ...] = ()


@dataclass(frozen=True)
class Fix:
    """NEW with some pins, measured against OLD."""

    pins: tuple[str, ...]
    cost_ratio: float
    low: float | None
    high: float | None
    verdict: str
    # Other packages that had to go back with the pins.
    followers: tuple[str, ...] = ()


@dataclass(frozen=True)
class Origin:
    """What --deep found for one of a culprit's steps between releases."""

    step: Step
    recipe: Recipe
    commits: History | None = None
    # Why there was no search over commits.
    problem: str | None = None
    # The candidate of the Explanation that names its function.
    profiled: str | None = None


@dataclass(frozen=True)
class Blame:
    kind: ClassVar[str] = "blame"
    benchmark: str
    metric: str
    cost_ratio: float
    changed: tuple[str, ...]
    candidate: str = "new"
    culprits: tuple[Culprit, ...] = ()
    fix: Fix | None = None
    # The share of the slowdown that the fix leaves.
    unexplained: float = 1.0
    problem: str | None = None
    # Of an unfinished search: the smallest set of changes that looked slow, and then the range of releases left.
    suspects: tuple[str, ...] = ()
    lead: Lead | None = None
    origins: tuple[Origin, ...] = ()
