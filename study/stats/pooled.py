"""The geometric mean of several benchmarks' cost ratios, with an interval that is taken over the passes.

The rounds of one pass share their parent processes and the machine's state, so they may all err one way. Each pass
therefore gives one piece of evidence: the sum of what its rounds deviate by.
"""

import math
import statistics
from collections import defaultdict
from collections.abc import Sequence

from .error_budget import FIRST_LOOK
from .method3 import View, total_view, typical_view, weigh, winsorized
from .sequential import Evidence, Judgement

# A benchmark's rounds, each with the number of its pass.
Rounds = Sequence[tuple[int, Evidence]]


def _deviations(values: Sequence[float], view: View) -> list[float]:
    """Scaled so that their squares sum to the view's squared error."""
    middle = statistics.fmean(values)
    size = math.sqrt(sum((value - middle) ** 2 for value in values))
    return [(value - middle) * view.error / size if size else 0.0 for value in values]


def _pooled(benchmarks: Sequence[Rounds], views: Sequence[View], values: Sequence[Sequence[float]]) -> View:
    deviations, variances = defaultdict[int, float](float), defaultdict[int, float](float)
    for rounds, view, own in zip(benchmarks, views, values, strict=True):
        for (number, _), deviation in zip(rounds, _deviations(own, view), strict=True):
            deviations[number] += deviation
            variances[number] += view.error**2 / view.rounds
    # A pass counts by its part of the variance, so further rounds of a few quiet benchmarks add little.
    squares = sum(each**2 for each in variances.values())
    passes = max(FIRST_LOOK, round(sum(variances.values()) ** 2 / squares) if squares else len(variances))
    kept = statistics.fmean((view.freedom + 1) / view.rounds for view in views)
    error = math.sqrt(sum(each**2 for each in deviations.values())) / len(views)
    centre = statistics.fmean(view.centre for view in views)
    return View(views[0].estimator, centre, error, passes, max(FIRST_LOOK, round(passes * kept)) - 1)


def judge_together(benchmarks: Sequence[Rounds], unchanged: int, threshold: float, alpha: float) -> Judgement:
    """Each benchmark has at least FIRST_LOOK rounds. `unchanged` further ones count as a ratio of exactly one."""
    paired = [[each.paired for _, each in rounds] for rounds in benchmarks]
    means = [[each.mean for _, each in rounds] for rounds in benchmarks]
    views = (
        _pooled(benchmarks, [*map(typical_view, paired)], [*map(winsorized, paired)]),
        _pooled(benchmarks, [*map(total_view, means)], means),
    )
    share = len(benchmarks) / (len(benchmarks) + unchanged)
    typical, total = (View(v.estimator, share * v.centre, share * v.error, v.rounds, v.freedom) for v in views)
    return weigh(typical, total, threshold, alpha, FIRST_LOOK)
