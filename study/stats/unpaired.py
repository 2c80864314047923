"""A verdict on figures whose sides were not measured in turns."""

import math
import statistics
from collections.abc import Sequence

from .sequential import INSTALLATION_BIAS, Estimate, Judgement, Verdict, beyond, critical

FEWEST_ROUNDS = 3
# The allowance for a change in the machine's speed between two cells that shows in the rounds of neither.
UNSEEN_DRIFT = 0.015


def judge_apart(
    baseline: Sequence[float], candidate: Sequence[float], higher_is_better: bool, threshold: float, alpha: float
) -> Judgement:
    """Repeats that were not interleaved: Welch's interval for the logarithm of the ratio of their means."""
    sides = baseline, candidate
    means = [statistics.fmean(side) for side in sides]
    centre, rounds = math.log(means[1] / means[0]) * (-1 if higher_is_better else 1), min(map(len, sides))
    if rounds < 2:
        return Judgement("inconclusive", "unpaired", rounds, math.exp(centre))
    squares = [
        math.fsum((value / mean - 1) ** 2 for value in side) / (len(side) * (len(side) - 1))
        for side, mean in zip(sides, means, strict=True)
    ]
    return _judgement(_welch(centre, squares, [len(side) for side in sides], alpha, 0.0), rounds, threshold)


def judge_drifting(
    baseline: Sequence[float], candidate: Sequence[float], ratio: float, threshold: float, alpha: float
) -> Judgement:
    """An interval around `ratio`, from the log costs of two cells' rounds, which ran at different times.

    A machine's speed wanders, so rounds that follow each other are more alike than independent repeats would be.
    Welch's interval is therefore widened by the drift that the rounds show, and by some that they may not show.
    """
    sides, rounds = (baseline, candidate), min(len(baseline), len(candidate))
    if rounds < FEWEST_ROUNDS:
        return Judgement("inconclusive", "unpaired", rounds, ratio)
    centre = math.log(ratio)
    halves = [(side[: len(side) // 2], side[len(side) // 2 :]) for side in sides]
    drift = sum(abs(statistics.median(first) - statistics.median(second)) for first, second in halves)
    off_centre = abs(statistics.fmean(candidate) - statistics.fmean(baseline) - centre)
    squares = [statistics.variance(side) / len(side) for side in sides]
    found = _welch(centre, squares, [len(side) for side in sides], alpha, drift + UNSEEN_DRIFT + off_centre)
    return _judgement(found, rounds, threshold)


def _welch(centre: float, squares: Sequence[float], counts: Sequence[int], alpha: float, margin: float) -> Estimate:
    """`squares` are the sides' squared standard errors."""
    spread = sum(square**2 / (count - 1) for square, count in zip(squares, counts, strict=True))
    freedom = max(1, int(sum(squares) ** 2 / spread)) if spread else min(counts) - 1
    error = math.sqrt(sum(squares))
    return Estimate("unpaired", centre, error, critical(freedom, alpha) * error + INSTALLATION_BIAS + margin)


def _judgement(found: Estimate, rounds: int, threshold: float) -> Judgement:
    verdict: Verdict = "same" if beyond(found.centre, threshold) + found.reach < 0 else "inconclusive"
    if found.changed(threshold):
        verdict = "slower" if found.centre > 0 else "faster"
    ratio, low, high = (math.exp(max(-700, min(700, found.centre + side * found.reach))) for side in (0, -1, 1))
    return Judgement(verdict, "unpaired", rounds, ratio, low, high)
