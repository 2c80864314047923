"""The sequential test of run folders in format 1. They keep their verdicts, so this file does not change.

It tests trimmed means, and so does not see a slowdown that hits only a few processes. New runs use `method3.py`.
"""

import math
import statistics
from collections.abc import Sequence
from dataclasses import replace

from .error_budget import LATER_LOOKS_APART, LOOKS, MIN_ROUNDS, for_estimator
from .sequential import (
    FURTHEST_FORECAST,
    INSTALLATION_BIAS,
    TRIM,
    Estimate,
    Evidence,
    Judgement,
    Verdict,
    beyond,
    critical,
    trimmed_mean,
)


def _kept(count: int) -> int:
    return count - 2 * int(TRIM * count)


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
