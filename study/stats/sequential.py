"""What the methods of judging rounds share. Pure functions; docs/method.md gives the reasons.

A process has an offset of its own that more calls do not remove, so a round yields one piece of evidence, however
many calls it made. Everything is a logarithm of a cost ratio, candidate over baseline.
"""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Literal

from .error_budget import FALSE_ALARMS

Verdict = Literal["slower", "faster", "same", "inconclusive"]

TRIM = 0.2
# Two installations of the same lock can differ a little in every round. Every interval is widened by this much.
INSTALLATION_BIAS = 0.002
FURTHEST_FORECAST = 2000
# The loose bound, which each part of a whole must rule out, is this many times its threshold.
LOOSE = 5


@dataclass(frozen=True)
class Evidence:
    """One round. The median resists noise; the mean sees a slowdown that hits only some calls."""

    paired: float
    mean: float


@dataclass(frozen=True)
class Estimate:
    estimator: str
    centre: float
    error: float
    reach: float  # half the interval

    def changed(self, threshold: float) -> bool:
        return abs(self.centre) > self.reach and beyond(self.centre, threshold) > 0


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    estimator: str
    rounds: int
    ratio: float
    low: float | None = None
    high: float | None = None
    # For an inconclusive one: about how many rounds would decide it. None if no reasonable number would.
    rounds_needed: int | None = None
    # None where the interval alone says whether a slowdown is ruled out.
    not_slower: bool | None = None
    # The ratio beyond which both estimators rule a slowdown out. None where that is the interval's end.
    ceiling: float | None = None
    # About how many rounds would bring that within the loose bound, if it is not.
    rounds_to_bound: int | None = None

    @property
    def is_change(self) -> bool:
        return self.verdict in ("slower", "faster")

    def rules_out(self, threshold: float) -> bool:
        """Whether a slowdown beyond the threshold is ruled out."""
        if self.not_slower is not None:
            return self.not_slower
        return self.verdict in ("same", "faster") or (self.high is not None and self.high <= 1 + threshold)


def evidence(baseline: Sequence[float], candidate: Sequence[float]) -> Evidence:
    """From the costs of one round's turns, in order."""
    ratios = [math.log(new / old) for old, new in zip(baseline, candidate, strict=True)]
    return Evidence(statistics.median(ratios), math.log(sum(candidate) / sum(baseline)))


@cache
def critical(freedom: int, alpha: float) -> float:
    from scipy.special import stdtrit

    return -float(stdtrit(freedom, alpha / 2))


def load_distributions() -> None:
    """Import SciPy, which takes a moment."""
    critical(1, FALSE_ALARMS)


def trimmed_mean(values: Sequence[float]) -> float:
    cut = int(TRIM * len(values))
    return statistics.fmean(sorted(values)[cut : len(values) - cut])


def beyond(change: float, threshold: float) -> float:
    """How far outside the threshold a change lies; negative inside it. Swapping the sides makes no difference."""
    return abs(change) - math.log1p(threshold)


def is_uneven(rounds: Sequence[Evidence], threshold: float) -> bool:
    """Whether one side seems to have slow calls that the median does not see."""
    return abs(trimmed_mean([each.mean - each.paired for each in rounds])) > threshold / 2


def typical(rounds: Sequence[Sequence[float]], estimator: str = "paired") -> float:
    """One side's cost over its rounds, in the manner of that estimator."""
    summary = statistics.median if estimator == "paired" else statistics.fmean
    return math.exp(trimmed_mean([math.log(summary(values)) for values in rounds]))
