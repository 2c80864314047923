"""The search of `blame`. It only decides what to measure.

A change is the logarithm of a cost ratio, and `cut` is the least change that counts.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Protocol

# A set of changes counts as slow from this share of the unexplained slowdown on, and always from LARGE on.
SHARE, LARGE = 0.3, math.log(1.1)
# Where the whole is little beyond the threshold, a set with this share of it counts although it is below.
MOST = 2 / 3

Names = frozenset[str]


class Mixes(Protocol):
    """OLD with some of NEW's changes."""

    def change(self, moved: Names, cut: float) -> float | None:
        """Against OLD; None where the mix cannot be built or run."""

    def confirm(self, moved: Names) -> bool:
        """Whether a fresh comparison finds it slower than OLD."""


class CulpritSearch:
    """`needs` maps each change to all that must move with it, itself included."""

    def __init__(self, sampler: Mixes, needs: Mapping[str, Names], cut: float) -> None:
        self.sampler, self.needs, self.cut = sampler, needs, cut
        # Each culprit as its units: changes that can only move as one.
        self.culprits: list[list[Names]] = []
        self.held: list[Names] = []

    def closed(self, units: Sequence[Names]) -> Names:
        return frozenset(name for unit in units for member in unit for name in self.needs[member])

    def rest(self) -> Names:
        """What NEW can keep while a part of each culprit is held back."""
        return frozenset(name for name, needs in self.needs.items() if not any(unit & needs for unit in self.held))

    def run(self, *suspects: Names) -> None:
        """The sets of suspects are tried first, in their order."""
        while rest := self.rest():
            whole = self.sampler.change(rest, self.cut)
            if whole is None or whole < self.cut:
                return
            cut = min(max(self.cut, min(SHARE * whole, LARGE)), MOST * whole)
            likely = (self.closed([each & rest]) for each in suspects)
            found = self._smallest(next((each for each in likely if each and self._slow(each, cut)), rest), cut)
            # Two culprits that are each too small for this cut are not yet slow only together.
            alone = [unit for unit in found if len(found) > 1 and self._guilty([unit], self.cut)]
            if alone:
                found = alone[:1]
            elif not self.sampler.confirm(self.closed(found)):
                return
            self.culprits.append(found)
            self.held.append(min(found, key=lambda unit: sum(bool(unit & needs) for needs in self.needs.values())))

    def _slow(self, moved: Names, cut: float) -> bool | None:
        change = self.sampler.change(moved, cut)
        return None if change is None else change >= cut

    def _guilty(self, units: Sequence[Names], cut: float) -> bool:
        return bool(self._slow(self.closed(units), cut)) and self.sampler.confirm(self.closed(units))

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
