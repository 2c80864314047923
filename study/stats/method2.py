"""The sequential test of run folders in format 2. They keep their verdicts, so its rules do not change."""

import math
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from .error_budget import (
    EARLY_LOOKS,
    FALSE_ALARMS,
    FIRST_LOOK,
    LATER_LOOKS_APART,
    MIN_ROUNDS,
    for_change,
    for_same,
    for_same_mean,
)
from .sequential import FURTHEST_FORECAST, INSTALLATION_BIAS, Evidence, Judgement, Verdict, critical

# A change needs its whole interval beyond this share of the threshold.
CHANGE_FROM = 0.5
# `same` needs the mean's whole interval within this multiple of the threshold.
MEAN_WITHIN = 1.5


@dataclass(frozen=True)
class Totals:
    """The logarithm of the ratio of the two sides' total costs, and its standard error."""

    estimator: str
    centre: float
    error: float
    rounds: int

    def reach(self, alpha: float) -> float:
        """Half the interval that misses the truth with that probability."""
        return critical(self.rounds - 1, alpha) * self.error + INSTALLATION_BIAS


def running_totals(estimator: str, changes: Sequence[float]) -> Iterator[Totals]:
    """The estimate after each round.

    In each round the faster side counts as 1, which removes the machine's drift. No round is left out, so one process
    in seven that is five times slower gives the +57% that its users pay.
    """
    old = new = old_squares = new_squares = products = 0.0
    for count, change in enumerate(changes, 1):
        factor = math.exp(min(abs(change), 200))
        before, after = (1.0, factor) if change > 0 else (factor, 1.0)
        old, new, products = old + before, new + after, products + factor
        old_squares, new_squares = old_squares + before**2, new_squares + after**2
        # The delta method's variance of the logarithm of a ratio of sums.
        variance = new_squares / new**2 + old_squares / old**2 - 2 * products / (old * new)
        error = math.sqrt(max(variance, 0) * count / (count - 1)) if count > 1 else math.inf
        yield Totals(estimator, math.log(new / old), error, count)


def _rule(
    paired: Totals, mean: Totals, threshold: float, alpha: float, same_from: int = MIN_ROUNDS
) -> tuple[Verdict, Totals, float]:
    """The verdict, the estimate that decided it, and half of that estimate's interval."""
    cut, strict, plain = math.log1p(threshold), for_change(alpha, paired.rounds), for_same(paired.rounds)
    if (paired.centre, paired.error) == (mean.centre, mean.error):  # one call a round, so they are one test
        strict *= 2
    # Where the two disagree, the calls are not all alike, and the mean is what the user pays.
    disagree = abs(mean.centre - paired.centre) > mean.reach(plain)
    opposed = mean.centre * paired.centre < 0 and abs(mean.centre) > cut
    for each in (mean,) if disagree or opposed else (paired, mean):
        size = abs(each.centre)
        if size - each.reach(strict) > CHANGE_FROM * cut and size - each.error > cut:
            return ("slower" if each.centre > 0 else "faster"), each, each.reach(strict)
    paired_within = abs(paired.centre) + paired.reach(plain) < cut
    furthest_mean = abs(mean.centre) + mean.reach(for_same_mean(mean.rounds))
    if paired.rounds >= same_from:
        if paired_within and abs(mean.centre) < cut and furthest_mean < MEAN_WITHIN * cut:
            return "same", paired, paired.reach(plain)
        if disagree and furthest_mean < cut:
            return "same", mean, furthest_mean - abs(mean.centre)
    shown = mean if disagree or (paired_within and paired.rounds >= MIN_ROUNDS) else paired
    return "inconclusive", shown, shown.reach(strict)


def judge(rounds: Sequence[Evidence], threshold: float, alpha: float, same_from: int = MIN_ROUNDS) -> Judgement:
    """The verdict at the first count of rounds that decides; failing that, where all of them leave it."""
    views = (
        running_totals("paired", [each.paired for each in rounds]),
        running_totals("mean", [each.mean for each in rounds]),
    )
    for paired, mean in zip(*views, strict=True):
        if paired.rounds >= FIRST_LOOK:
            verdict, shown, reach = _rule(paired, mean, threshold, alpha, same_from)
            if verdict != "inconclusive":
                break
    if len(rounds) < FIRST_LOOK:
        return Judgement("inconclusive", "paired", len(rounds), math.exp(paired.centre), rounds_needed=MIN_ROUNDS)
    ratio, low, high = (math.exp(max(-700, min(700, shown.centre + side * reach))) for side in (0, -1, 1))
    needed = _forecast(paired, mean, threshold, alpha) if verdict == "inconclusive" else None
    return Judgement(verdict, shown.estimator, shown.rounds, ratio, low, high, needed)


def _after(known: Totals, rounds: int) -> Totals:
    return replace(known, error=known.error * math.sqrt(known.rounds / rounds), rounds=rounds)


def _forecast(paired: Totals, mean: Totals, threshold: float, alpha: float) -> int | None:
    """The look that would decide, if the estimates and their spread stayed as they are."""
    for count in (*EARLY_LOOKS, *range(2 * LATER_LOOKS_APART, FURTHEST_FORECAST + 1, LATER_LOOKS_APART)):
        if (
            count > paired.rounds
            and _rule(_after(paired, count), _after(mean, count), threshold, alpha)[0] != "inconclusive"
        ):
            return count
    return None


def resolution(rounds: Sequence[Evidence], count: int) -> float:
    """The smallest change that `count` rounds as noisy as these would tell from none, nine times in ten."""
    *_, known = running_totals("paired", [each.paired for each in rounds])
    then = _after(known, max(count, MIN_ROUNDS))
    return math.expm1(
        then.reach(for_change(FALSE_ALARMS, then.rounds)) + statistics.NormalDist().inv_cdf(0.9) * then.error
    )
