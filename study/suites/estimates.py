"""The statistics of a suite. Pure functions; docs/tests.md gives the reasons. A change is a logarithm of a ratio."""

import math
import statistics
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from bumpbench.study.stats.error_budget import FIRST_LOOK, MIN_ROUNDS, for_alarm, for_interval
from bumpbench.study.stats.sequential import FURTHEST_FORECAST, INSTALLATION_BIAS, LOOSE, TRIM, Judgement, critical

Key = TypeVar("Key", bound=Hashable)

# A few passes estimate their own spread poorly, so it is pooled with an expected one that weighs as this many more.
BORROWED = 4
# A part's expected spread is that of this many parts of about its length.
NEIGHBOURS = 40
# The spread that is expected at least of a whole process, at least of one part, and of a part with few neighbours.
PROCESS_SPREAD, LEAST_SPREAD, USUAL_SPREAD = 0.01, 0.03, 0.10
MEDIAN_VARIANCE = math.pi / 2  # as a multiple of a mean's
ESTIMATOR = "passes"


@dataclass(frozen=True)
class Estimate:
    passes: int
    change: float
    error: float
    freedom: int


class Run(NamedTuple):
    """One test in one pass: its seconds on each side."""

    number: int
    old: float
    new: float


def _pooled(variance: float, freedom: float, expected: float) -> float:
    """The expected variance can raise an estimate that is low by luck. It never lowers one."""
    return max(variance, (freedom * variance + BORROWED * expected) / (freedom + BORROWED))


def of_part(changes: Sequence[float], expected_spread: float | None) -> Estimate:
    """A trimmed mean with Yuen's error, since one run of a test often meets a disturbance."""
    count, ordered = len(changes), sorted(changes)
    cut = int(TRIM * count)
    kept = ordered[cut : count - cut]
    winsorized = [kept[0]] * cut + kept + [kept[-1]] * cut
    mean, freedom = sum(winsorized) / count, len(kept) - 1
    variance = sum((each - mean) ** 2 for each in winsorized) / freedom * count / len(kept) if freedom else 0.0
    if expected_spread is None:
        return Estimate(
            count, sum(kept) / len(kept), math.sqrt(variance / count), freedom if count >= FIRST_LOOK else 0
        )
    error = math.sqrt(_pooled(variance, freedom, expected_spread**2) / count)
    # Three or four passes are too few to trim, and one stall would still carry their mean.
    change = sum(kept) / len(kept) if cut else min(mean, statistics.median(kept), key=abs)
    return Estimate(count, change, error, freedom + BORROWED)


def ceiling(changes: Sequence[float], expected_spread: float, estimate: float = -math.inf) -> float:
    """The lowest bound that any of a part's passes so far has given, so that a later stall does not open it again.

    Their intervals hold all at once. It is a median's bound, which two runs can give against one that stalled. One
    that lies below today's estimate was wrong.
    """

    def after(count: int) -> float:
        error = expected_spread * math.sqrt((MEDIAN_VARIANCE if count > 2 else 1) / count)
        reach = _reach(Estimate(count, 0, error, BORROWED), for_interval(max(FIRST_LOOK, count)))
        return statistics.median(changes[:count]) + reach

    bounds = map(after, range(1, min(len(changes), MIN_ROUNDS) + 1))
    return min((each for each in bounds if each > estimate), default=math.inf)


def neighbours_spreads(parts: Mapping[Key, tuple[float, Sequence[float]]]) -> dict[Key, float]:
    """From each part's seconds and changes. With too few parts to tell, nothing."""
    ordered, spreads = sorted(parts, key=lambda key: parts[key][0]), dict[Key, float]()
    groups = len(ordered) // NEIGHBOURS or int(len(ordered) >= NEIGHBOURS / 4)
    for group in range(groups):
        keys = ordered[group * len(ordered) // groups : (group + 1) * len(ordered) // groups]
        changes = [change for key in keys for change in parts[key][1]]
        centre = statistics.median(changes)
        # Nine in ten of a normal distribution lie within 1.645 deviations. The median would miss a heavy tail.
        spread = sorted(abs(change - centre) for change in changes)[int(0.9 * len(changes))] / 1.645
        usual = statistics.median(abs(change - centre) for change in changes) / 0.674
        spreads |= dict.fromkeys(keys, max(LEAST_SPREAD, min(spread, 2 * usual)))
    return spreads


def of_whole(files: Iterable[Sequence[Sequence[Run]]], share: float, in_step: bool) -> tuple[Estimate, float]:
    """The ratio of the summed times, and the old sum. Each file has the runs of each of its tests.

    A test counts once, with its mean. `share` is the part of the suite that these tests are.
    """
    means = [
        [(runs, statistics.fmean(r.old for r in runs), statistics.fmean(r.new for r in runs)) for runs in file]
        for file in files
    ]
    old, new = sum(o for file in means for _, o, _ in file), sum(n for file in means for _, _, n in file)
    ratio = new / old
    residuals, weights, within = defaultdict[int, float](float), defaultdict[int, float](float), 0.0
    for runs, before, after in (test for file in means for test in file):
        for run in runs:
            residuals[run.number] += (run.new - ratio * run.old) / len(runs) / new
            weights[run.number] += run.old / len(runs) / old
        # Of a test with one run, noise cannot be told from a change of its own.
        own, scale = (after / before, len(runs) * (len(runs) - 1)) if len(runs) > 1 else (ratio, 1)
        within += sum((run.new - own * run.old) ** 2 for run in runs) / scale / new**2
    # Passes of unequal length count as fewer.
    effective = 1 / sum(weight**2 for weight in weights.values())
    freedom = effective - 1
    variance = sum(each**2 for each in residuals.values()) * effective / freedom if freedom > 1e-6 else 0.0
    if in_step:
        variance = _pooled(variance, freedom, within + PROCESS_SPREAD**2 / effective)
    unsampled = (1 - share) * sum((sum(n - ratio * o for _, o, n in file) / new) ** 2 for file in means)
    freedoms = round(freedom) + BORROWED * in_step if len(weights) >= FIRST_LOOK else 0
    return Estimate(len(weights), math.log(ratio), math.sqrt(variance + unsampled), freedoms), old


def _reach(found: Estimate, rate: float) -> float:
    return critical(found.freedom, rate) * found.error + INSTALLATION_BIAS


def _has_changed(found: Estimate, cut: float, alpha: float) -> bool:
    size = abs(found.change)
    is_large = found.passes >= FIRST_LOOK and size - found.error > cut
    return is_large and size - _reach(found, 2 * for_alarm(alpha, found.passes)) > cut / 2


def _futures(found: Estimate) -> Iterator[Estimate]:
    """The same estimate after more and more passes. They shrink its error, and also the doubt about that error."""
    passes = found.passes
    while (passes := max(passes + 1, round(1.3 * passes))) <= FURTHEST_FORECAST:
        error = found.error * math.sqrt(found.passes / passes)
        yield Estimate(passes, found.change, error, found.freedom + passes - found.passes)


def judged(found: Estimate, threshold: float, alpha: float, is_whole: bool = False) -> Judgement:
    """The rules are those for benchmarks. `alpha` is this comparison's part of the false alarms."""
    ratio, looks, cut = math.exp(found.change), max(FIRST_LOOK, found.passes), math.log1p(threshold)
    if not found.freedom:
        return Judgement("inconclusive", ESTIMATOR, found.passes, ratio, rounds_needed=looks + 1, not_slower=False)
    reach = _reach(found, for_interval(looks))
    size, low, high = abs(found.change), math.exp(found.change - reach), math.exp(min(50, found.change + reach))
    if _has_changed(found, cut, alpha):
        is_slower = found.change > 0
        return Judgement(
            "slower" if is_slower else "faster", ESTIMATOR, found.passes, ratio, low, high, None, not is_slower
        )
    if size + reach <= cut:
        return Judgement("same", ESTIMATOR, found.passes, ratio, low, high, None, True)
    # More passes must show the change, or else end the interval within the bound.
    bound = cut if is_whole or found.change > cut else math.log1p(LOOSE * threshold)
    settled = (
        later.passes
        for later in _futures(found)
        if _has_changed(later, cut, alpha) or later.change + _reach(later, for_interval(later.passes)) <= bound
    )
    # The first passes say too little for a forecast, above all of a part, where one stall decides it.
    needed = next(settled, None) if found.passes >= (FIRST_LOOK if is_whole else MIN_ROUNDS) else MIN_ROUNDS
    return Judgement("inconclusive", ESTIMATOR, found.passes, ratio, low, high, needed, found.change + reach <= cut)
