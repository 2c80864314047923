"""What a history shows over time. Pure functions."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from packaging.version import InvalidVersion, Version

from .model import Night, Point

# Each end of a creep is the median of up to this many nights.
ENDS = 5


@dataclass(frozen=True)
class Mark:
    """What was different on a measured night."""

    releases: tuple[str, ...] = ()
    # Why its ratio does not continue the earlier ones.
    restart: str | None = None


@dataclass(frozen=True)
class Creep:
    ratio: float
    first: str
    last: str


@dataclass
class Trend:
    benchmark: str
    metric: str
    row: str
    # For each night that measured it: the night, the point and the mark.
    entries: list[tuple[Night, Point, Mark]] = field(default_factory=list)

    @property
    def creep(self) -> Creep | None:
        """A rise, since the pins or the benchmark last changed, of which no single night has half."""
        start = max((place for place, (_, _, mark) in enumerate(self.entries) if mark.restart), default=0)
        entries = [(night, point) for night, point, _ in self.entries[start:] if point.low and point.high]
        count = min(ENDS, len(entries) // 3)
        if not count:
            return None
        logs = [math.log(point.ratio) for _, point in entries]
        rise = statistics.median(logs[-count:]) - statistics.median(logs[:count])
        reach = statistics.median(
            math.log((p.high or 1) / (p.low or 1)) / 2 for _, p in (*entries[:count], *entries[-count:])
        )
        # A median of three neighbours keeps a real step, and drops one noisy night.
        smooth = [logs[0], *(sorted(logs[n : n + 3])[1] for n in range(len(logs) - 2)), logs[-1]]
        largest_step = max(after - before for before, after in pairwise(smooth))
        if rise > max(math.log1p(entries[-1][1].threshold), 2 * reach / math.sqrt(count)) and largest_step <= rise / 2:
            return Creep(math.exp(rise), entries[0][0].day, entries[-1][0].day)
        return None


def _mark(before: Night | None, night: Night, row: str) -> Mark:
    earlier, now = before.versions.get(row, {}) if before else {}, night.versions.get(row, {})
    releases = tuple(
        f"{name} {new}" for name, (old, new) in now.items() if new and new != earlier.get(name, (None, old))[1]
    )
    if before and before.edition != night.edition:
        return Mark(releases, "the benchmarks were edited")
    pins_moved = any(old != earlier[name][0] for name, (old, _) in now.items() if name in earlier)
    return Mark(releases, "the pins moved" if pins_moved else None)


def trends(nights: Sequence[Night]) -> list[Trend]:
    found: dict[tuple[str, str, str], Trend] = {}
    before = None
    for night in (night for night in nights if night.points):
        marks = {row: _mark(before, night, row) for row in night.versions}
        for point in night.points:
            key = point.benchmark, point.metric, point.row
            if key not in found:
                found[key] = Trend(*key)
            found[key].entries.append((night, point, marks.get(point.row, Mark())))
        before = night
    return list(found.values())


@dataclass(frozen=True)
class Advice:
    """Which release of a package is safe to take."""

    package: str
    row: str
    pinned: str | None
    newest: str | None
    safe: str | None
    # The night that cleared it.
    night: Night | None = None


def _is_newer(version: str, other: str | None) -> bool:
    try:
        return other is None or Version(version) > Version(other)
    except InvalidVersion:  # a commit, or a conda build
        return version != other


def advice(nights: Sequence[Night]) -> Iterator[Advice]:
    """A release is safe if a night cleared it, and no later night found it at fault."""
    cleared: defaultdict[tuple[str, str], dict[str, Night]] = defaultdict(dict)
    for night in nights:
        for row, versions in night.versions.items():
            for name in night.cleared:
                if newest := versions.get(name, (None, None))[1]:
                    cleared[row, name][newest] = night
        for finding in (event.finding for event in night.events if event.is_alert):
            for name, release in finding.releases.items():
                safe = cleared[finding.row, name]
                for each in [each for each in safe if each == release or _is_newer(each, release)]:
                    del safe[each]
    for row, versions in next((night.versions for night in reversed(nights) if night.versions), {}).items():
        for name, (pinned, newest) in versions.items():
            best = pinned
            for release in cleared[row, name]:
                best = release if _is_newer(release, best) else best
            if pinned != newest or best != pinned:
                yield Advice(
                    name, row, pinned, newest, best, cleared[row, name].get(best or "") if best != pinned else None
                )
