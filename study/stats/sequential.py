"""From rounds to a verdict. Pure functions; docs/method.md gives the reasons.

A process has an offset of its own that more calls do not remove, so a round yields one piece of evidence, however
many calls it made. Everything is a logarithm of a cost ratio, candidate over baseline.
"""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

from bumpbench.study.model import Verdict

from .error_budget import FALSE_ALARMS, LATER_LOOKS_APART, LOOKS, MIN_ROUNDS, for_estimator

TRIM = 0.2
# Two installations of the same lock can differ a little in every round. Every interval is widened by this much.
INSTALLATION_BIAS = 0.002
FURTHEST_FORECAST = 2000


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


def _kept(count: int) -> int:
    return count - 2 * int(TRIM * count)


def trimmed_mean(values: Sequence[float]) -> float:
    cut = int(TRIM * len(values))
    return statistics.fmean(sorted(values)[cut : len(values) - cut])


def _reach(error: float, rounds: int, alpha: float) -> float:
    return critical(_kept(rounds) - 1, for_estimator(alpha, rounds)) * error + INSTALLATION_BIAS


def estimate(name: str, values: Sequence[float], alpha: float) -> Estimate:
    """A trimmed t interval, with Yuen's standard error."""
    ordered, count = sorted(values), len(values)
    cut, kept = int(TRIM * count), _kept(count)
    clipped = [min(max(value, ordered[cut]), ordered[-cut - 1]) for value in ordered]
    middle = statistics.fmean(clipped)
    error = math.sqrt(sum((value - middle) ** 2 for value in clipped) / (kept * (kept - 1)))
    return Estimate(name, trimmed_mean(values), error, _reach(error, count, alpha))


def beyond(change: float, threshold: float) -> float:
    """How far outside the threshold a change lies; negative inside it. Swapping the sides makes no difference."""
    return abs(change) - math.log1p(threshold)


def _rule(paired: Estimate, mean: Estimate, threshold: float) -> tuple[Verdict, Estimate]:
    # Where the two disagree, the calls are not all alike, and the mean is what the user pays.
    disagree = abs(mean.centre - paired.centre) > mean.reach
    opposed = mean.centre * paired.centre < 0 and beyond(mean.centre, threshold) > 0
    for chosen in (mean,) if disagree or opposed else (paired, mean):
        if chosen.changed(threshold):
            return ("slower" if chosen.centre > 0 else "faster"), chosen
    if beyond(paired.centre, threshold) + paired.reach < 0 and beyond(mean.centre, threshold) + mean.error < 0:
        return "same", paired
    if disagree and beyond(mean.centre, threshold) + mean.reach < 0:
        return "same", mean
    return "inconclusive", mean if disagree or beyond(paired.centre, threshold) + paired.reach < 0 else paired


def judge(rounds: Sequence[Evidence], threshold: float, alpha: float) -> Judgement:
    """The verdict at the first count of rounds that decides; failing that, where all of them leave it."""
    if len(rounds) < MIN_ROUNDS:
        ratio = math.exp(trimmed_mean([each.paired for each in rounds]))
        return Judgement("inconclusive", "paired", len(rounds), ratio, rounds_needed=MIN_ROUNDS)
    for count in range(MIN_ROUNDS, len(rounds) + 1):
        paired = estimate("paired", [each.paired for each in rounds[:count]], alpha)
        mean = estimate("mean", [each.mean for each in rounds[:count]], alpha)
        verdict, chosen = _rule(paired, mean, threshold)
        if verdict != "inconclusive":
            break
    ratio, low, high = (math.exp(min(700, chosen.centre + side * chosen.reach)) for side in (0, -1, 1))
    needed = _forecast(paired, mean, count, threshold, alpha) if verdict == "inconclusive" else None
    return Judgement(verdict, chosen.estimator, count, ratio, low, high, needed)


def _forecast(paired: Estimate, mean: Estimate, rounds: int, threshold: float, alpha: float) -> int | None:
    """The look that would decide, if the estimates and their spread stayed as they are."""

    def after(known: Estimate, count: int) -> Estimate:
        error = known.error * math.sqrt(rounds / count)
        return replace(known, error=error, reach=_reach(error, count, alpha))

    for count in (*LOOKS, *range(2 * LATER_LOOKS_APART, FURTHEST_FORECAST + 1, LATER_LOOKS_APART)):
        if count > rounds and _rule(after(paired, count), after(mean, count), threshold)[0] != "inconclusive":
            return count
    return None


def is_uneven(rounds: Sequence[Evidence], threshold: float) -> bool:
    """Whether one side seems to have slow calls that the median does not see."""
    return abs(trimmed_mean([each.mean - each.paired for each in rounds])) > threshold / 2


def resolution(rounds: Sequence[Evidence], count: int) -> float:
    """The smallest change that `count` rounds as noisy as these would find nine times in ten."""
    count = max(count, MIN_ROUNDS)
    error = estimate("paired", [each.paired for each in rounds], FALSE_ALARMS).error * math.sqrt(len(rounds) / count)
    return math.expm1(_reach(error, count, FALSE_ALARMS) + statistics.NormalDist().inv_cdf(0.9) * error)


def typical(rounds: Sequence[Sequence[float]], estimator: str = "paired") -> float:
    """One side's cost over its rounds, in the manner of that estimator."""
    summary = statistics.median if estimator == "paired" else statistics.fmean
    return math.exp(trimmed_mean([math.log(summary(values)) for values in rounds]))
