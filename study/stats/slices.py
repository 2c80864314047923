"""Whether method 2 trusts the figures of sliced rounds. Pure functions."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from .sequential import critical

# Calls shorter than this alternate quickly enough by themselves.
SLICE_FROM_SECONDS = 0.03
# The pairs of plain calls that it takes to show a distortion.
ALONE_FIRST = 2
# Sliced calls may take this much of the time that they take alone. Less means that a clock ends them, not their work.
LEAST_LEVEL, MOST_LEVEL = 0.7, 1.5
# A plain round that is this far from the sliced ones counts for the verdict together with them.
WILD = math.log(2)
DISAGREEMENT_ALPHA = 0.01


@dataclass(frozen=True)
class Pairs:
    """The seconds of each call of the two sides, in the order in which they were paired."""

    old: Sequence[float]
    new: Sequence[float]

    def __len__(self) -> int:
        return len(self.old)

    @property
    def changes(self) -> list[float]:
        return [math.log(new / old) for old, new in zip(self.old, self.new, strict=True)]


def is_distorted(alone: Pairs, sliced: Pairs, running: Pairs, threshold: float) -> bool:
    """Whether slicing changes what is measured. `running` is `sliced` before other processes' time was taken off."""
    if len(alone) < ALONE_FIRST:
        return False
    for plain, net, gross in ((alone.old, sliced.old, running.old), (alone.new, sliced.new, running.new)):
        if statistics.median_high(gross) < LEAST_LEVEL * min(plain) or min(net) > MOST_LEVEL * max(plain):
            return True
    sides = alone.changes, sliced.changes
    error = math.sqrt(sum(statistics.variance(changes) / len(changes) for changes in sides))
    reach = critical(min(map(len, sides)) - 1, DISAGREEMENT_ALPHA) * error
    return abs(statistics.fmean(sides[0]) - statistics.fmean(sides[1])) > reach + math.log1p(threshold) / 2
