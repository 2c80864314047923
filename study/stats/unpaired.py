"""A verdict on figures whose sides were not measured in turns."""

import math
import statistics
from collections.abc import Sequence

from bumpbench.study.model import Verdict

from .sequential import INSTALLATION_BIAS, Estimate, Judgement, beyond, critical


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
    spread = sum(square**2 / (len(side) - 1) for square, side in zip(squares, sides, strict=True))
    freedom = max(1, int(sum(squares) ** 2 / spread)) if spread else rounds - 1
    error = math.sqrt(sum(squares))
    found = Estimate("unpaired", centre, error, critical(freedom, alpha) * error + INSTALLATION_BIAS)
    verdict: Verdict = "same" if beyond(centre, threshold) + found.reach < 0 else "inconclusive"
    if found.changed(threshold):
        verdict = "slower" if centre > 0 else "faster"
    ratio, low, high = (math.exp(max(-700, min(700, centre + side * found.reach))) for side in (0, -1, 1))
    return Judgement(verdict, "unpaired", rounds, ratio, low, high)
