"""What a history holds. docs/watching.md states the format."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Literal

from pydantic import Field

from bumpbench.images.cache import digest
from bumpbench.study.answers import Change
from bumpbench.study.model import Output, Verdict
from bumpbench.study.results.answer import Standing

Ratio = Annotated[float, Field(gt=0, allow_inf_nan=False)]
# slower: a slowdown. output: another result. broken: it does not install, or the benchmark fails.
# blocked: the newest release cannot be installed, and an older one was measured.
# leak: memory leaks. memory: peak memory rises by half. overall: the benchmarks are slower only together.
Kind = Literal["slower", "output", "broken", "blocked", "leak", "memory", "overall"]
# A finding's kind, row, benchmark and metric. It is raised once for as long as it lasts.
Key = tuple[Kind, str, str, str]
LARGE_SLOWDOWN = 1.1


@dataclass(frozen=True, slots=True)
class Point:
    """The newest versions against the pinned ones, for one metric of one benchmark."""

    benchmark: str
    metric: str
    # The values of the axes that are not watched, such as "python 3.12". Empty if there are none.
    row: str
    ratio: Ratio
    low: Ratio | None
    high: Ratio | None
    verdict: Verdict
    output: Output
    threshold: float
    accepted: bool = False
    # Whether it passes --strict, as the gate says of its comparison. None in the nights of an earlier release.
    ruled_out: bool | None = None

    @property
    def rules_out_slowdown(self) -> bool:
        if self.ruled_out is not None:
            return self.ruled_out and not self.accepted
        return self.verdict in ("same", "faster") or (self.high is not None and self.high <= 1 + self.threshold)

    @property
    def is_evidence(self) -> bool:
        """Whether it rules out a slowdown, or at least a large one."""
        return self.rules_out_slowdown or (self.high is not None and self.high <= LARGE_SLOWDOWN)

    @property
    def looks_slower(self) -> bool:
        return self.verdict == "inconclusive" and self.ratio > 1 + self.threshold


@dataclass(frozen=True)
class Finding:
    kind: Kind
    row: str = ""
    benchmark: str = ""
    metric: str = ""  # for `blocked`, the package
    # The release of each package at fault. Unless `certain`, the fault lies with one of them.
    releases: Mapping[str, str] = field(default_factory=dict)
    certain: bool = True
    ratio: Ratio | None = None
    low: Ratio | None = None
    high: Ratio | None = None
    detail: str | None = None
    since: str = ""
    # The pinned and the newest versions on the night when it was last raised, and pins that install those newest.
    versions: Mapping[str, Change] = field(default_factory=dict)
    pins: Mapping[str, str] = field(default_factory=dict)

    @property
    def key(self) -> Key:
        return self.kind, self.row, self.benchmark, self.metric


@dataclass(frozen=True)
class Event:
    # `closed` ends a finding without a fix, as when the pin has moved to the slow release.
    what: Literal["new", "grew", "fixed", "closed"]
    finding: Finding
    # For `grew`, the releases that added to it; for `fixed`, those with which it is gone.
    releases: Mapping[str, str] = field(default_factory=dict)
    # For `grew`, the cost against the versions that were last raised.
    ratio: Ratio | None = None
    detail: str | None = None

    @property
    def is_alert(self) -> bool:
        return self.what in ("new", "grew")


@dataclass(frozen=True)
class Night:
    day: str
    started: str
    title: str
    # Stand for all that was measured, and for the benchmarks' code alone.
    key: str
    edition: str
    # Whether it has an earlier night's `key`, and so repeats that night's outcome without measuring.
    repeats: bool = False
    # Whether measuring the same again would add nothing.
    settled: bool = True
    # Whether every slowdown was ruled out, or is known.
    ruled_out: bool = True
    machine: str = ""
    # By row and package: the pinned and the newest version.
    versions: Mapping[str, Mapping[str, Change]] = field(default_factory=dict)
    points: tuple[Point, ...] = ()
    events: tuple[Event, ...] = ()
    # The packages whose newest version did no harm.
    cleared: tuple[str, ...] = ()
    # Those whose newest version no benchmark ran.
    unexercised: tuple[str, ...] = ()
    # What could not be judged.
    problems: tuple[str, ...] = ()
    # What was judged, but keeps the night from green.
    unbounded: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    # Stands for the findings that were open after it. Empty in the nights of an earlier release.
    listed: str = ""


def open_findings(nights: Iterable[Night]) -> dict[Key, Finding]:
    """They follow from the events alone, so two copies of a history merge by putting their files together."""
    found: dict[Key, Finding] = {}
    for event in (event for night in nights for event in night.events):
        if event.is_alert:
            found[event.finding.key] = event.finding
        else:
            found.pop(event.finding.key, None)
    return found


def listing(nights: Iterable[Night]) -> str:
    return digest([(key, dict(each.releases), dict(each.pins)) for key, each in sorted(open_findings(nights).items())])


def is_intact(nights: Sequence[Night]) -> bool:
    """False if the last night counted on a finding, or on its end, that a deleted night held."""
    return not nights or nights[-1].listed in ("", listing(nights))


def exit_status(night: Night, check: bool, strict: bool) -> int:
    alerts = [event for event in night.events if event.is_alert]
    went_wrong = bool(night.problems) or any(event.finding.kind == "blocked" for event in alerts)
    return Standing(bool(alerts), went_wrong, not night.unbounded, night.ruled_out).exit_status(check, strict)
