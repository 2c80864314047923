"""What a kind of cause does, and what it is given. A recording that several kinds read is made once."""

from collections.abc import Sequence
from functools import cached_property, partial
from typing import Protocol

from bumpbench.study.explanations import Cause, Explanation
from bumpbench.study.model import TIME, differing
from bumpbench.study.search.call_trees import Trees, counted_trees, sampled_trees
from bumpbench.study.search.cause import find_cause
from bumpbench.study.search.profiles import ranked
from bumpbench.study.search.profiling import Profilers, Recorded, Unavailable

# Seconds of sampling on each side. A small change needs more samples than a large one.
LEAST_SECONDS, MOST_SECONDS = 2.0, 12.0
# Seconds on each side, for a recording that needs few samples.
BRIEF_SECONDS = 0.6


class Inquiry:
    """One benchmark on two sides. Whatever records may raise WorkerError or OutOfTime."""

    def __init__(self, profilers: Profilers) -> None:
        self.profilers = profilers
        versions = (built.lock.all_versions | {"python": built.lock.python} for built in profilers.built)
        self.changed = {name.partition(" ")[0] for name in differing(*versions)}
        # By a profiler's name: why it could not be used.
        self.unavailable: dict[str, str] = {}
        self.counted = profilers.count()
        self.sides = [[each.profile for each in side] for side in self.counted]
        self.functions = ranked(self.sides)
        # The seconds of a call, old and new, if they differ.
        self.times = profilers.levels(TIME) if profilers.is_timed else None
        self.slowdown = max(0.0, self.times[1] - self.times[0]) if self.times else 0.0

    def record(self, profiler: str, seconds: float, calls: int = 1, warm: bool = True) -> list[Recorded]:
        """Empty if that profiler cannot be used."""
        try:
            return self.profilers.record(profiler, seconds, warm, calls)
        except Unavailable as error:
            self.unavailable[profiler] = str(error)
            return []

    def trees(self, sides: Sequence[Recorded], scales: Sequence[float]) -> Trees:
        return sampled_trees([side.recordings for side in sides], scales, [side[0] for side in self.sides])

    def cause(self, trees: Trees, difference: float) -> Cause | None:
        return find_cause(trees, difference, self.changed, self.functions, partial(self.profilers.diffs, self.sides))

    def scales(self, sides: Sequence[Recorded]) -> list[float]:
        """From a recording's seconds to those of one call without a profiler."""
        assert self.times
        return [level / (side.seconds or level) for level, side in zip(self.times, sides, strict=True)]

    def sampled(self, profiler: str) -> Trees | None:
        assert self.times
        share = abs(self.times[1] - self.times[0]) / max(self.times)
        sides = self.record(profiler, min(MOST_SECONDS, max(LEAST_SECONDS, 0.6 / max(share, 0.01) ** 2)))
        trees = self.trees(sides, self.scales(sides)) if sides else None
        return trees if trees and (trees.old or trees.new) else None

    @cached_property
    def clocks(self) -> list[Recorded]:
        """Empty where each call is a process of its own."""
        return [] if self.profilers.is_single else self.record("clocks", BRIEF_SECONDS)

    @cached_property
    def collecting(self) -> tuple[float, float]:
        """The collector's seconds in one call."""
        sides = self.clocks
        scaled = zip(sides, self.scales(sides), strict=True) if sides else ()
        old, new = [side.recordings[0]["collecting"] * scale for side, scale in scaled] or (0.0, 0.0)
        return old, min(new, old + self.profilers.most_collecting())

    def estimated(self) -> Trees:
        assert self.times
        return counted_trees(self.sides, self.times)

    @cached_property
    def time_trees(self) -> tuple[str, Trees]:
        """Where the time goes, and the profiler that tells."""
        sampled = self.sampled(self.profilers.sampler)
        return (self.profilers.sampler, sampled) if sampled else ("cProfile", self.estimated())


class Kind(Protocol):
    def __call__(self, inquiry: Inquiry, answer: Explanation) -> Explanation:
        """The answer so far, with what this kind of cause adds to it."""
