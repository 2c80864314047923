"""The searches of `bisect` and `blame`. They only decide what to measure; their `ground` does the measuring.

A change is the logarithm of a cost ratio, and `cut` is the least change that counts.
"""

import math
import statistics
from collections.abc import Callable, Mapping, Sequence
from itertools import combinations, pairwise
from typing import Protocol

# Rounds after which a rough comparison may end. What it finds is confirmed from fresh rounds.
GLANCES = (2, 5, 9)
# A half with this much of its interval's change is followed although noise has put it just under the cut.
MOST = 0.75
# A culprit is looked for at this share of what is left to explain, and at a change of LARGE at the most.
SHARE, LARGE = 0.3, math.log(1.1)

Names = frozenset[str]


def gauge(sample: Callable[[int], Sequence[float]], cut: float) -> float:
    """A change, from as few rounds as put it on one side of the cut. `sample` gives at least that many rounds'."""
    for rounds in GLANCES:
        changes = sorted(sample(rounds))
        inner = changes[1:-1] if len(changes) > 4 else changes
        if max(map(abs, inner)) < cut / 2 or inner[0] > 2 * cut or inner[-1] < -2 * cut:
            break
    return statistics.median(changes)


class Releases(Protocol):
    """Releases, known by their place."""

    def working(self, places: Sequence[int]) -> list[int]:
        """Build them. Returns those that run the benchmark."""

    def glance(self, places: Sequence[int]) -> None:
        """Measure them side by side, which is cheaper than pair by pair."""

    def change(self, old: int, new: int) -> float: ...

    def confirm(self, old: int, new: int) -> float | None:
        """The change from a fresh comparison, if that finds one."""


class StepSearch:
    """What it has found stays readable when measuring ends early. The first and the last release must work."""

    def __init__(self, ground: Releases, count: int, cut: float) -> None:
        self.ground, self.last, self.cut = ground, count - 1, cut
        self.measured, self.holes = {0, self.last}, set[int]()
        self.changes: dict[tuple[int, int], float] = {}
        self.steps: list[tuple[int, int]] = []
        self.drifts: list[tuple[int, int]] = []
        self._asked: set[tuple[int, int]] = set()

    def run(self, everything: bool = False, may_screen: bool = True) -> None:
        if not everything and (abs(self._change(0, self.last)) >= self.cut or not may_screen):
            self._split(0, self.last)
            self._find_drifts()
        if may_screen and not (self.steps or self.drifts):
            self._screen()
            self._find_drifts()

    def levels(self) -> dict[int, float]:
        """Each measured release's change from the first."""
        levels = {0: 0.0}
        # The closest pairs count first, and wider ones bridge what an interrupted search has left open.
        for new in sorted(self.measured - {0}):
            if known := [old for old in levels if (old, new) in self.changes]:
                levels[new] = levels[max(known)] + self.changes[max(known), new]
        return levels

    def _change(self, old: int, new: int) -> float:
        if (old, new) not in self.changes:
            self.changes[old, new] = self.ground.change(old, new)
        return self.changes[old, new]

    def _confirm(self, old: int, new: int, found: list[tuple[int, int]]) -> bool:
        if (old, new) not in self._asked:
            self._asked.add((old, new))
            if (change := self.ground.confirm(old, new)) is not None:
                self.changes[old, new] = change
                found.append((old, new))
        return (old, new) in found

    def _middle(self, old: int, new: int) -> int | None:
        while left := [place for place in range(old + 1, new) if place not in self.holes]:
            middle = left[len(left) // 2]
            if self.ground.working([middle]):
                self.measured.add(middle)
                return middle
            self.holes.add(middle)
        return None

    def _split(self, old: int, new: int) -> None:
        middle = self._middle(old, new)
        if middle is None:
            self._confirm(old, new, self.steps)
            return
        self.ground.glance([old, middle, new])
        halves = {half: abs(self._change(*half)) for half in ((old, middle), (middle, new))}
        for half, change in halves.items():
            if change >= self.cut or change >= MOST * max(self.cut, abs(self._change(old, new))):
                self._split(*half)

    def _screen(self) -> None:
        rest = [place for place in range(self.last) if place not in self.measured | self.holes]
        self.measured.update(self.ground.working(rest))
        self.holes.update(set(rest) - self.measured)
        self.ground.glance(sorted(self.measured))
        for pair in pairwise(sorted(self.measured)):
            if abs(self._change(*pair)) >= MOST * self.cut:
                self._confirm(*pair, self.steps)

    def _find_drifts(self) -> None:
        self.steps.sort()
        edges = [0, *(place for step in self.steps for place in step), self.last]
        for first, last in zip(edges[::2], edges[1::2], strict=True):
            self._drifts_within(first, last)

    def _drifts_within(self, first: int, last: int) -> None:
        """Between two steps: from end to end, or else between the releases that lie furthest apart."""
        levels = {place: level for place, level in self.levels().items() if first <= place <= last}
        if len(levels) < 3:
            return
        gaps = {(old, new): abs(levels[new] - levels[old]) for old, new in combinations(levels, 2)}
        widest = max(gaps, key=lambda pair: gaps[pair])
        old, new = (first, last) if gaps[first, last] >= max(self.cut, gaps[widest] - self.cut) else widest
        if gaps[old, new] >= self.cut and self._confirm(old, new, self.drifts):
            self._drifts_within(first, old)
            self._drifts_within(new, last)


class Mixes(Protocol):
    """OLD with some of NEW's changes."""

    def change(self, moved: Names, cut: float) -> float | None:
        """Against OLD; None where the mix cannot be built or run."""

    def confirm(self, moved: Names) -> bool:
        """Whether a fresh comparison finds it slower than OLD."""


class CulpritSearch:
    """`needs` maps each change to all that must move with it, itself included."""

    def __init__(self, ground: Mixes, needs: Mapping[str, Names], cut: float) -> None:
        self.ground, self.needs, self.cut = ground, needs, cut
        # Each culprit as its units: changes that can only move as one.
        self.culprits: list[list[Names]] = []
        self.held: list[Names] = []

    def closed(self, units: Sequence[Names]) -> Names:
        return frozenset(name for unit in units for member in unit for name in self.needs[member])

    def rest(self) -> Names:
        """What NEW can keep while a part of each culprit is held back."""
        return frozenset(name for name, needs in self.needs.items() if not any(unit & needs for unit in self.held))

    def run(self, suspects: Names) -> None:
        """The suspects are tried first."""
        while rest := self.rest():
            whole = self.ground.change(rest, self.cut)
            if whole is None or whole < self.cut:
                return
            cut = max(self.cut, min(SHARE * whole, LARGE))
            likely = self.closed([suspects & rest])
            found = self._smallest(likely if likely and self._slow(likely, cut) else rest, cut)
            # Two culprits that are each too small for this cut are not yet slow only together.
            alone = [unit for unit in found if len(found) > 1 and self._guilty([unit], self.cut)]
            if alone:
                found = alone[:1]
            elif not self.ground.confirm(self.closed(found)):
                return
            self.culprits.append(found)
            self.held.append(min(found, key=lambda unit: sum(bool(unit & needs) for needs in self.needs.values())))

    def _slow(self, moved: Names, cut: float) -> bool | None:
        change = self.ground.change(moved, cut)
        return None if change is None else change >= cut

    def _guilty(self, units: Sequence[Names], cut: float) -> bool:
        return bool(self._slow(self.closed(units), cut)) and self.ground.confirm(self.closed(units))

    def _smallest(self, slow: Names, cut: float) -> list[Names]:
        """Find the shortest slow prefix. Its last unit is needed; look for the next one among those before it."""
        alike: dict[Names, set[str]] = {}
        for name in sorted(slow, key=lambda name: (len(self.needs[name]), name)):  # dependencies first
            alike.setdefault(self.needs[name], set()).add(name)
        units = [frozenset(names) for names in alike.values()]
        found: list[Names] = []
        while units and not (found and self._slow(self.closed(found), cut)):
            fast, first_slow, holes = 0, len(units), set[int]()
            while left := [size for size in range(fast + 1, first_slow) if size not in holes]:
                size = left[len(left) // 2]
                is_slow = self._slow(self.closed([*found, *units[:size]]), cut)
                if is_slow is None:
                    holes.add(size)
                else:
                    fast, first_slow = (fast, size) if is_slow else (size, first_slow)
            # Where the mixes in between do not run, those units cannot be told apart.
            found.append(frozenset().union(*units[fast:first_slow]))
            units = units[:fast]
        return found
