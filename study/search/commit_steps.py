"""The search over a graph of commits. It only decides what to measure.

A change is the logarithm of a cost ratio, and `cut` is the least change that counts.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from .culprits import SHARE

# The chance that a commit next to a broken one is broken too. It falls by this factor with each further commit.
STAYS_BROKEN = 0.85
# Between two broken commits that are at most this far apart, all are taken to be broken.
BROKEN_STRETCH = 8
# How likely a commit that edits nothing which the benchmark runs is to be the cause, beside one that does.
UNLIKELY = 0.02


class Commits(Protocol):
    def works(self, commit: str) -> bool:
        """Build it, and say whether it runs the benchmark."""

    def measure_together(self, commits: Sequence[str]) -> None: ...

    def change(self, old: str, new: str, cut: float) -> float: ...

    def confirm(self, old: str, new: str) -> float | None:
        """The change from a fresh comparison, if that finds one."""


@dataclass(frozen=True)
class Span:
    """A change lies between two commits that work."""

    before: str
    after: str
    # The commits that may have brought it, oldest first. The last is `after`.
    suspects: tuple[str, ...]


class CommitSearch:
    """Its findings so far can be read if measuring ends early."""

    def __init__(
        self,
        commits: Commits,
        first: str,
        parents: Mapping[str, Sequence[str]],
        cut: float,
        likely: Collection[str] = (),
    ) -> None:
        """`parents` has the commits after `first`, oldest first. `first` and the last of them must work.

        The `likely` ones only steer the search. Any commit can still be found.
        """
        self.commits, self.first, self.parents, self.cut = commits, first, parents, cut
        self.order = list(parents)
        # For each commit, a bit for itself and for each of its ancestors.
        self._history: dict[str, int] = {}
        for place, commit in enumerate(self.order):
            self._history[commit] = 1 << place
            for parent in parents[commit]:
                self._history[commit] |= self._history.get(parent, 0)
        self._likely = sum(1 << place for place, commit in enumerate(self.order) if commit in likely)
        # Each measured commit's change from the first.
        self.levels = {first: 0.0}
        self.broken: set[str] = set()
        self.steps: list[Span] = []
        self.unconfirmed: list[Span] = []
        self.in_hand: Span | None = None

    def run(self) -> None:
        last = self.order[-1]
        whole = self.levels[last] = self.commits.change(self.first, last, self.cut)
        # Once the largest step is found, smaller ones are looked for only if they are a good part of the whole.
        further = self.cut if math.isinf(whole) else max(self.cut, SHARE * abs(whole))
        waiting = [(self.first, last, whole)]
        while waiting:
            old, new, change = waiting.pop()
            span = self._narrow(old, new, change)
            (self.unconfirmed if self.commits.confirm(span.before, span.after) is None else self.steps).append(span)
            self.in_hand = None
            if span in self.unconfirmed or math.isinf(whole):
                continue
            for start, end in ((span.after, new), (old, span.before)):
                if self._suspects(end, [start]) and abs(rest := self.commits.change(start, end, further)) >= further:
                    waiting += [(start, end, rest)] if rest * whole > 0 else []
        self.steps.sort(key=lambda span: self.order.index(span.after))

    def _suspects(self, new: str, olds: Sequence[str]) -> int:
        bits = self._history.get(new, 0)
        for old in olds:
            bits &= ~self._history.get(old, 0)
        return bits

    def _listed(self, bits: int) -> tuple[str, ...]:
        return tuple(commit for place, commit in enumerate(self.order) if bits >> place & 1)

    def _narrow(self, old: str, new: str, change: float) -> Span:
        """Of two halves, the one with more of the change is kept. So the range always holds a real step."""
        olds = [old]
        while True:
            suspects = self._suspects(new, olds)
            self.in_hand = Span(self._nearest(olds, new), new, self._listed(suspects))
            commit = self._next(suspects, new)
            if commit is None:
                return self._with_parent(self.in_hand)
            if not self.commits.works(commit):
                self.broken.add(commit)
                continue
            self.commits.measure_together([olds[-1], commit, new])
            margin = self.cut if math.isinf(change) else max(self.cut, abs(change) / 3)
            before, after = (self.commits.change(*half, margin) for half in ((olds[-1], commit), (commit, new)))
            self.levels.setdefault(commit, self.levels[olds[-1]] + before)
            if math.copysign(1, change) * before > math.copysign(1, change) * after:
                new = commit
            else:
                olds.append(commit)

    def _nearest(self, olds: Sequence[str], new: str) -> str:
        """The one that differs from `new` by the fewest commits."""
        return min(olds, key=lambda old: (self._history.get(old, 0) ^ self._history[new]).bit_count())

    def _with_parent(self, span: Span) -> Span:
        """The first commit of a branch is compared with its own parent, and not with a commit of another branch."""
        parents = self.parents[span.suspects[0]]
        if parents and span.before not in parents and parents[0] not in self.broken and self.commits.works(parents[0]):
            self.levels.setdefault(parents[0], self.levels[span.before])
            return Span(parents[0], span.after, span.suspects)
        return span

    def _next(self, suspects: int, new: str) -> str | None:
        """The commit that is expected to rule out the most."""

        def weight(bits: int) -> float:
            return (bits & self._likely).bit_count() + UNLIKELY * (bits & ~self._likely).bit_count()

        def worth(commit: str) -> float:
            older = self._history[commit] & suspects
            return min(weight(older), weight(suspects & ~older)) * self._chance_to_work(commit)

        worths = {each: worth(each) for each in self._listed(suspects) if each != new and each not in self.broken}
        best = max(worths, key=lambda commit: worths[commit], default=None)
        return best if best and worths[best] else None

    def _chance_to_work(self, commit: str) -> float:
        own = self._history[commit]
        others = [self._history[each] for each in self.broken]
        back = min(((own ^ other).bit_count() for other in others if other & own == other), default=math.inf)
        ahead = min(((own ^ other).bit_count() for other in others if other & own == own), default=math.inf)
        if back + ahead <= BROKEN_STRETCH:
            return 0.0
        chance: float = (1 - STAYS_BROKEN**back) * (1 - STAYS_BROKEN**ahead)
        return chance
