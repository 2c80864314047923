"""One night's decisions: what to measure again, what is new, and what has ended. Nothing here starts a process.

Nothing is raised on one measurement. A run may err 5% of the time, which over a year would be 18 false alerts. So a
suspect must show again in a second run, with fresh processes.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

from bumpbench.study.answers import Change

from .model import Event, Finding, Key, Night, Point, is_intact, listing, open_findings

Versions = Mapping[str, Change]


@dataclass(frozen=True)
class Outcome:
    """One run."""

    points: Sequence[Point] = ()
    # A slowdown has its `releases` if the run blamed it. For the other kinds they hold the packages that were loaded.
    suspects: Mapping[Key, Finding] = field(default_factory=dict)
    problems: Sequence[str] = ()
    # The rows that were built on both sides, and every benchmark that was found.
    rows: Collection[str] = ()
    benchmarks: Collection[str] = ()
    # For each package that changed, the benchmarks that ran it. Where that is not known, any of them may have.
    exercised: Mapping[str, Collection[str]] = field(default_factory=dict)
    ran_the_change: bool = True
    # What keeps it from green, in words, by the finding that each would become.
    unbounded: Mapping[Key, str] = field(default_factory=dict)
    # The findings that it shows not to hold, of the kinds that no point speaks for.
    absent: Collection[Key] = ()

    def shows_end(self, key: Key) -> bool:
        return key not in self.suspects and (key in self.absent or any(_shows_end(key, p) for p in self.points))

    def has_run(self, benchmark: str, package: str) -> bool:
        return self.ran_the_change and (package not in self.exercised or benchmark in self.exercised[package])


class Runs(Protocol):
    def run(
        self,
        only: Collection[str] = (),
        blame: bool = False,
        row: str | None = None,
        pins: Mapping[str, str] | None = None,
    ) -> Outcome:
        """Measure `only` these benchmarks, or all. With `row`, measure that alone, against the newest with `pins`."""


@dataclass(frozen=True)
class Tonight:
    """What is known before anything is built."""

    day: str
    # By row.
    versions: Mapping[str, Versions]
    pins: Mapping[str, Mapping[str, str]]
    blocked: Sequence[Finding] = ()
    # The rows whose newest versions are the pinned ones.
    alike: Collection[str] = ()
    # Whether only some of the benchmarks were asked for.
    is_partial: bool = False


class Watcher:
    def __init__(self, earlier: Sequence[Night], tonight: Tonight, runs: Runs) -> None:
        self.earlier, self.tonight, self.runs = earlier, tonight, runs
        self.known = open_findings(earlier)
        # The known slowdowns that may have grown, and what the runs after the first could not judge.
        self.doubts: list[Key] = []
        self.problems: list[str] = []
        self.refuted: set[Key] = set()

    def night(self, blank: Night) -> Night:
        tonight = self.tonight
        first = Outcome() if tonight.versions.keys() <= set(tonight.alike) else self.runs.run()
        events = [*self._new(first), *self._grown(first)]
        events += [*self._taken_over(first, {event.finding.key for event in events}), *self._ended(first)]
        nights = [*self.earlier, replace(blank, events=tuple(events))]
        findings = open_findings(nights)
        broken = [each for key, each in first.suspects.items() if each.kind == "broken" and key not in self.refuted]
        problems = [*first.problems, *self.problems]
        problems += [f"{each.benchmark or 'Nothing'} {_lack(each)}" for each in broken]
        unexplained = [p for p in first.points if not p.accepted and _key(p) not in findings]
        is_open = any(p.looks_slower for p in unexplained) or bool(self.doubts or self.problems or first.problems)
        clears = not (is_open or problems or tonight.is_partial)
        is_flaky = any(kind == "broken" for kind, *_ in self.refuted)
        unbounded = [words for key, words in first.unbounded.items() if key not in findings]
        return replace(
            blank,
            versions=tonight.versions,
            points=tuple(first.points),
            events=tuple(events),
            settled=not (is_open or is_flaky or unbounded),
            unbounded=tuple(unbounded),
            ruled_out=first.ran_the_change
            and all(p.rules_out_slowdown or _key(p) in self.refuted for p in unexplained)
            and not any(p.accepted and p.ruled_out is False for p in first.points),
            listed=listing(nights),
            cleared=tuple(self._cleared(first, findings)) if clears else (),
            unexercised=tuple(name for name in self._changed() if not first.exercised.get(name, first.ran_the_change)),
            problems=tuple(dict.fromkeys(problems)),
            notes=(
                *blank.notes,
                *(f"{name} looked changed, and is measured again next time." for _, _, name, _ in self.doubts),
            ),
        )

    def _confirmed(
        self, suspects: Collection[Key], row: str | None = None, pins: Mapping[str, str] | None = None
    ) -> list[Finding]:
        if not suspects:
            return []
        names = {benchmark for _, _, benchmark, _ in suspects}
        again = self.runs.run(() if "" in names else sorted(names), True, row, pins)
        for key in (key for key in suspects if key not in again.suspects):
            if again.shows_end(key):
                self.refuted.add(key)
            else:
                self._unjudged(key, again, "looked changed, and a second run neither confirmed nor cleared it")
        return [again.suspects[key] for key in suspects if key in again.suspects]

    def _unjudged(self, key: Key, run: Outcome, what: str) -> None:
        why = next(filter(None, (*run.problems, *(each.detail for each in run.suspects.values()))), None)
        self.problems.append(f"{key[2] or 'The newest versions'} {what}{f' ({why})' if why else ''}")

    def _new(self, first: Outcome) -> Iterator[Event]:
        fresh = self._confirmed([key for key in first.suspects if key not in self.known])
        for finding in (*fresh, *(each for each in self.tonight.blocked if each.key not in self.known)):
            yield Event("new", replace(self._attributed(finding), since=self.tonight.day))

    def _attributed(self, finding: Finding, reference: Versions | None = None) -> Finding:
        """Where no search named a package, the suspects are those that moved since the last good night."""
        row = finding.row
        versions = self.tonight.versions[row]
        finding = replace(finding, versions=versions, pins=self.tonight.pins[row])
        if finding.releases and finding.certain:
            return finding
        reference = reference or self._last_good(finding.key)
        differ = {name: new for name, (old, new) in versions.items() if new and new != old}
        moved = {name: new for name, new in differ.items() if new != reference.get(name, (None, None))[1]} or differ
        named = {name: new for name, new in moved.items() if name in finding.releases} or moved
        return replace(finding, releases=named, certain=len(named) == 1)

    def _last_good(self, key: Key) -> Versions:
        good = (night for night in reversed(self.earlier) if any(_shows_end(key, point) for point in night.points))
        return next((night.versions.get(key[1], {}) for night in good), {})

    def _lasting(self, first: Outcome) -> Iterator[Finding]:
        """The known slowdowns that show tonight too, with versions that no earlier night has examined."""
        examined = self.earlier if is_intact(self.earlier) else ()
        last = next((night.versions for night in reversed(examined) if night.versions and night.settled), {})
        for known in (each for key, each in self.known.items() if each.kind == "slower" and key in first.suspects):
            is_unchecked = _newest(last.get(known.row, {})) != _newest(self.tonight.versions[known.row])
            if is_unchecked and known.pins != self.tonight.pins[known.row]:
                yield known

    def _taken_over(self, first: Outcome, raised: Collection[Key]) -> Iterator[Event]:
        """One package may be mended on the night when another becomes slow."""
        keys = [each.key for each in self._lasting(first) if self._heirs(each) and each.key not in raised]
        for finding in self._confirmed(keys):
            if finding.certain and finding.releases.keys() - self.known[finding.key].releases.keys():
                yield Event("new", replace(self._attributed(finding), since=self.tonight.day))

    def _heirs(self, known: Finding) -> set[str]:
        """Once the package at fault has moved on, the fault may lie with any other that moved too."""
        now, then = self.tonight.versions.get(known.row, {}), _newest(known.versions)
        moved = {name for name, new in _newest(now).items() if new != then.get(name)}
        return moved - known.releases.keys() if _moved(known, now, 1) else set()

    def _grown(self, first: Outcome) -> Iterator[Event]:
        """A ratio depends on the machine. So tonight's versions are measured beside those that were last raised."""
        groups: dict[tuple[str, frozenset[tuple[str, str]]], list[Key]] = {}
        for known in self._lasting(first):
            groups.setdefault((known.row, frozenset(known.pins.items())), []).append(known.key)
        for (row, pins), keys in groups.items():
            direct = self.runs.run(sorted({benchmark for _, _, benchmark, _ in keys}), False, row, dict(pins))
            self.doubts += [_key(p) for p in direct.points if p.looks_slower and _key(p) in keys]
            judged = {_key(p) for p in direct.points if p.high}
            for key in (key for key in keys if key not in judged):
                self._unjudged(key, direct, "could not be compared with the versions that were last raised")
            for growth in self._confirmed([key for key in keys if key in direct.suspects], row, dict(pins)):
                known, whole = self.known[growth.key], first.suspects[growth.key]
                growth = self._attributed(growth, known.versions)
                releases, certain = {**known.releases, **growth.releases}, known.certain and growth.certain
                figures = replace(growth, ratio=whole.ratio, low=whole.low, high=whole.high)
                finding = replace(figures, releases=releases, certain=certain, since=known.since)
                yield Event("grew", finding, growth.releases, growth.ratio)

    def _ended(self, first: Outcome) -> Iterator[Event]:
        tonight = self.tonight
        for key, known in self.known.items():
            if known.row not in tonight.versions:
                yield Event("closed", known, detail=f"{known.row or 'its cell'} is no longer watched")
                continue
            is_gone = known.benchmark and known.row in first.rows and known.benchmark not in first.benchmarks
            if is_gone and not (tonight.is_partial or first.problems):
                yield Event("closed", known, detail="the benchmark is gone")
            elif known.kind == "blocked":
                if key not in (each.key for each in tonight.blocked):
                    yield Event("fixed", known, _moved(known, tonight.versions[known.row], 1) or known.releases)
            elif known.row in tonight.alike or first.shows_end(key):
                yield from self._end(known)

    def _end(self, known: Finding) -> Iterator[Event]:
        """With the same versions, a slowdown stays listed: another machine may only hide it."""
        versions = self.tonight.versions[known.row]
        pinned, newest = _moved(known, versions, 0), _moved(known, versions, 1)
        if pinned and known.kind != "broken":
            moves = ", ".join(f"{name} {version}" for name, version in pinned.items())
            yield Event("closed", known, detail=f"the pin has moved to {moves}")
        elif newest or known.kind == "broken" or _newest(versions) != _newest(known.versions):
            yield Event("fixed", known, newest)

    def _changed(self) -> list[str]:
        rows = self.tonight.versions.values()
        return list(dict.fromkeys(name for versions in rows for name, (old, new) in versions.items() if old != new))

    def _cleared(self, first: Outcome, findings: Mapping[Key, Finding]) -> Iterator[str]:
        """Only the benchmarks that ran a package can speak for it."""
        faults = [each for each in findings.values() if each.kind != "blocked"]
        harmful = {name for each in faults for name in (*each.releases, *self._heirs(each))}
        for name in self._changed():
            ran = [point for point in first.points if first.has_run(point.benchmark, name)]
            unexplained = [point for point in ran if not point.accepted and _key(point) not in findings]
            if ran and name not in harmful and (not unexplained or any(point.is_evidence for point in unexplained)):
                yield name


def _key(point: Point) -> Key:
    return "slower", point.row, point.benchmark, point.metric


def _shows_end(key: Key, point: Point) -> bool:
    """Whether the point is evidence that the finding does not hold."""
    kind, row, benchmark, metric = key
    if point.row != row or benchmark not in ("", point.benchmark):
        return False
    if kind == "slower":
        return point.metric == metric and point.rules_out_slowdown
    return point.output == "same" if kind == "output" else kind == "broken"


def _newest(versions: Versions) -> dict[str, str | None]:
    return {name: new for name, (_, new) in versions.items()}


def _moved(known: Finding, versions: Versions, side: int) -> dict[str, str]:
    """The packages at fault whose pinned (0) or newest (1) version is another than when it was raised."""
    now = {name: versions.get(name, (None, None))[side] for name in known.releases}
    return {name: each for name, each in now.items() if each and each != known.versions.get(name, (None, None))[side]}


def _lack(finding: Finding) -> str:
    return "does not run with the newest versions" if finding.benchmark else "runs with the newest versions"
