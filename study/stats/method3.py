"""The sequential test of new runs. docs/method.md gives the rules and their reasons."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace

from .error_budget import FIRST_LOOK, MIN_ROUNDS, MOST_ROUNDS, for_alarm, for_interval
from .method2 import CHANGE_FROM, MEAN_WITHIN, running_totals
from .sequential import INSTALLATION_BIAS, LOOSE, TRIM, Evidence, Judgement, Verdict, critical


@dataclass(frozen=True)
class View:
    """One estimate of the logarithm of the cost ratio."""

    estimator: str
    centre: float
    error: float
    rounds: int
    freedom: int

    def reach(self, alpha: float) -> float:
        """Half the interval that misses the truth with that probability."""
        return critical(self.freedom, alpha) * self.error + INSTALLATION_BIAS

    @property
    def half(self) -> float:
        """Half the interval that the report shows."""
        return self.reach(for_interval(self.rounds))


def _trimmed(count: int) -> int:
    return int(TRIM * (count - FIRST_LOOK))


def winsorized(changes: Sequence[float]) -> list[float]:
    ordered, cut = sorted(changes), _trimmed(len(changes))
    return [min(max(value, ordered[cut]), ordered[-cut - 1]) for value in changes]


def typical_view(changes: Sequence[float]) -> View:
    """A trimmed mean with Yuen's standard error. It resists the odd process that is far from the others."""
    ordered, count, cut = sorted(changes), len(changes), _trimmed(len(changes))
    kept, clipped = count - 2 * cut, winsorized(ordered)
    middle = statistics.fmean(clipped)
    error = math.sqrt(sum((value - middle) ** 2 for value in clipped) / (kept * (kept - 1)))
    return View("paired", statistics.fmean(ordered[cut : count - cut]), error, count, kept - 1)


def total_view(changes: Sequence[float]) -> View:
    """The ratio of the two sides' total costs. It counts every slow call and every slow process in full."""
    *_, found = running_totals("mean", changes)
    return View("mean", found.centre, found.error, found.rounds, found.rounds - 1)


def _disagree(paired: View, mean: View) -> bool:
    """Then the calls or the processes are not all alike, and the total is what the user pays."""
    return abs(mean.centre - paired.centre) > mean.half


def _furthest(paired: View, mean: View, sign: int = 1) -> float:
    """The change beyond which both views rule one out, on the slower side or on the faster."""
    shown, total = mean if _disagree(paired, mean) else paired, sign * mean.centre
    return max(sign * shown.centre + shown.half, total, (total + mean.half) / MEAN_WITHIN)


def _rule(paired: View, mean: View, cut: float, alpha: float, clear_from: int) -> tuple[Verdict, bool, View]:
    """The verdict, whether a slowdown is ruled out, and the view that says so."""
    disagree = _disagree(paired, mean)
    opposed = mean.centre * paired.centre < 0 and abs(mean.centre) > cut
    for view in (mean,) if disagree or opposed else (paired, mean):
        size = abs(view.centre)
        is_real = size > view.reach(for_alarm(alpha, view.rounds))
        if is_real and size - view.half > CHANGE_FROM * cut and size - view.error > cut:
            return ("slower" if view.centre > 0 else "faster"), view.centre < 0, view
    shown = mean if disagree else paired
    if paired.rounds >= clear_from and _furthest(paired, mean) < cut:
        return "same" if _furthest(paired, mean, -1) < cut else "inconclusive", True, shown
    # An open comparison shows the view that keeps it open.
    return "inconclusive", False, mean if paired.rounds >= clear_from and shown.centre + shown.half < cut else shown


def judge(rounds: Sequence[Evidence], threshold: float, alpha: float, clear_from: int = MIN_ROUNDS) -> Judgement:
    """From all the rounds. The error rates hold at whatever count the measuring stops."""
    if (count := len(rounds)) < FIRST_LOOK:
        ratio = math.exp(statistics.fmean(each.paired for each in rounds))
        return Judgement("inconclusive", "paired", count, ratio, rounds_needed=MIN_ROUNDS, not_slower=False)
    paired, mean = typical_view([each.paired for each in rounds]), total_view([each.mean for each in rounds])
    return weigh(paired, mean, threshold, alpha, clear_from)


def weigh(paired: View, mean: View, threshold: float, alpha: float, clear_from: int) -> Judgement:
    cut, loose, furthest = math.log1p(threshold), math.log1p(LOOSE * threshold), _furthest(paired, mean)
    verdict, not_slower, shown = _rule(paired, mean, cut, alpha, clear_from)
    ends = shown.centre, shown.centre - shown.half, shown.centre + shown.half, furthest
    ratio, low, high, ceiling = (math.exp(max(-700, min(700, each))) for each in ends)
    is_open = verdict == "inconclusive" and not not_slower
    needed = _forecast(paired, mean, cut, alpha, clear_from) if is_open else None
    to_bound = _forecast(paired, mean, loose, alpha, FIRST_LOOK) if is_open and furthest > loose else None
    return Judgement(verdict, shown.estimator, paired.rounds, ratio, low, high, needed, not_slower, ceiling, to_bound)


def _after(view: View, rounds: int, cut: float) -> View:
    """Most changes are none. So an estimate that may lie within the threshold is moved a standard error towards 0."""
    size = abs(view.centre)
    centre = view.centre if size - view.error > cut else math.copysign(max(0.0, size - view.error), view.centre)
    scale = rounds / view.rounds
    freedom = int((view.freedom + 1) * scale) - 1
    return replace(view, centre=centre, error=view.error / math.sqrt(scale), rounds=rounds, freedom=freedom)


def _forecast(paired: View, mean: View, cut: float, alpha: float, clear_from: int) -> int | None:
    """About how many rounds would answer it, if their spread stayed as it is."""
    count = paired.rounds
    while (count := count + 1 + count // 4) <= MOST_ROUNDS:
        verdict, not_slower, _ = _rule(_after(paired, count, cut), _after(mean, count, cut), cut, alpha, clear_from)
        if not_slower or verdict != "inconclusive":
            return count
    return None
