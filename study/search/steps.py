"""The search of `bisect`. It only decides what to measure.

A change is the logarithm of a cost ratio, and `cut` is the least change that counts.
"""

from collections.abc import Callable, Sequence
from itertools import combinations, pairwise
from typing import Protocol

# A half of a range is searched if it has this share of the range's change, even if noise puts it just under the cut.
MOST = 0.75


class Releases(Protocol):
    """Releases, known by their place."""

    def working(self, places: Sequence[int]) -> list[int]:
        """Build them. Returns those that run the benchmark."""

    def change(self, old: int, new: int) -> float: ...

    def confirm(self, old: int, new: int) -> float | None:
        """The change from a fresh comparison, if that finds one."""


class StepSearch:
    """Its findings so far can be read if measuring ends early. The first and the last release must work."""

    def __init__(
        self, sampler: Releases, count: int, cut: float, measure_together: Callable[[Sequence[int]], None] | None = None
    ) -> None:
        """`measure_together` measures several releases side by side, which is cheaper than pair by pair."""
        self.measure_together = measure_together or (lambda places: None)
        self.sampler, self.last, self.cut = sampler, count - 1, cut
        self.measured, self.holes = {0, self.last}, set[int]()
        self.changes: dict[tuple[int, int], float] = {}
        self.steps: list[tuple[int, int]] = []
        self.drifts: list[tuple[int, int]] = []
        # The range that is being split or confirmed.
        self.in_hand: tuple[int, int] | None = None
        self._asked: set[tuple[int, int]] = set()

    def run(self, everything: bool = False, may_screen: bool = True) -> None:
        if not everything and (abs(self._change(0, self.last)) >= self.cut or not may_screen):
            self._split(0, self.last)
            self.in_hand = None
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
            self.changes[old, new] = self.sampler.change(old, new)
        return self.changes[old, new]

    def _confirm(self, old: int, new: int, found: list[tuple[int, int]]) -> bool:
        if (old, new) not in self._asked:
            self._asked.add((old, new))
            if (change := self.sampler.confirm(old, new)) is not None:
                self.changes[old, new] = change
                found.append((old, new))
        return (old, new) in found

    def _middle(self, old: int, new: int) -> int | None:
        while left := [place for place in range(old + 1, new) if place not in self.holes]:
            middle = left[len(left) // 2]
            if self.sampler.working([middle]):
                self.measured.add(middle)
                return middle
            self.holes.add(middle)
        return None

    def _split(self, old: int, new: int) -> None:
        self.in_hand = old, new
        middle = self._middle(old, new)
        if middle is None:
            self._confirm(old, new, self.steps)
            return
        self.measure_together([old, middle, new])
        halves = {half: abs(self._change(*half)) for half in ((old, middle), (middle, new))}
        for half, change in halves.items():
            if change >= self.cut or change >= MOST * max(self.cut, abs(self._change(old, new))):
                self._split(*half)

    def _screen(self) -> None:
        rest = [place for place in range(self.last) if place not in self.measured | self.holes]
        self.measured.update(self.sampler.working(rest))
        self.holes.update(set(rest) - self.measured)
        self.measure_together(sorted(self.measured))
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
