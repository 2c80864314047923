"""The sequential test of new runs. docs/method.md gives the rules and their reasons."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace

from .error_budget import FIRST_LOOK, MIN_ROUNDS, MOST_ROUNDS, for_alarm, for_interval
from .method2 import CHANGE_FROM, MEAN_WITHIN, running_totals
from .sequential import INSTALLATION_BIAS, TRIM, Evidence, Judgement, Verdict, critical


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


def typical_view(changes: Sequence[float]) -> View:
    """A trimmed mean with Yuen's standard error. It resists the odd process that is far from the others."""
    ordered, count = sorted(changes), len(changes)
    cut = int(TRIM * (count - FIRST_LOOK))
    kept = count - 2 * cut
    clipped = [min(max(value, ordered[cut]), ordered[-cut - 1]) for value in ordered]
    middle = statistics.fmean(clipped)
    error = math.sqrt(sum((value - middle) ** 2 for value in clipped) / (kept * (kept - 1)))
    return View("paired", statistics.fmean(ordered[cut : count - cut]), error, count, kept - 1)


def total_view(changes: Sequence[float]) -> View:
    """The ratio of the two sides' total costs. It counts every slow call and every slow process in full."""
    *_, found = running_totals("mean", changes)
    return View("mean", found.centre, found.error, found.rounds, found.rounds - 1)


def _rule(paired: View, mean: View, cut: float, alpha: float, clear_from: int) -> tuple[Verdict, bool, View]:
    """The verdict, whether a slowdown is ruled out, and the view that says so."""
    # Where the two disagree, the calls or the processes are not all alike, and the total is what the user pays.
    disagree = abs(mean.centre - paired.centre) > mean.half
    opposed = mean.centre * paired.centre < 0 and abs(mean.centre) > cut
    for view in (mean,) if disagree or opposed else (paired, mean):
        size = abs(view.centre)
        is_real = size > view.reach(for_alarm(alpha, view.rounds))
        if is_real and size - view.half > CHANGE_FROM * cut and size - view.error > cut:
            return ("slower" if view.centre > 0 else "faster"), view.centre < 0, view
    shown = mean if disagree else paired

    def rules_out(sign: int) -> bool:
        total = sign * mean.centre
        return sign * shown.centre + shown.half < cut and total < cut and total + mean.half < MEAN_WITHIN * cut

    if paired.rounds >= clear_from and rules_out(1):
        return "same" if rules_out(-1) else "inconclusive", True, shown
    # An open comparison shows the view that keeps it open.
    return "inconclusive", False, mean if paired.rounds >= clear_from and shown.centre + shown.half < cut else shown


def judge(rounds: Sequence[Evidence], threshold: float, alpha: float, clear_from: int = MIN_ROUNDS) -> Judgement:
    """From all the rounds. The error rates hold at whatever count the measuring stops."""
    count, cut = len(rounds), math.log1p(threshold)
    if count < FIRST_LOOK:
        ratio = math.exp(statistics.fmean(each.paired for each in rounds))
        return Judgement("inconclusive", "paired", count, ratio, rounds_needed=MIN_ROUNDS, not_slower=False)
    paired, mean = typical_view([each.paired for each in rounds]), total_view([each.mean for each in rounds])
    verdict, not_slower, shown = _rule(paired, mean, cut, alpha, clear_from)
    ratio, low, high = (math.exp(max(-700, min(700, shown.centre + side * shown.half))) for side in (0, -1, 1))
    is_open = verdict == "inconclusive" and not not_slower
    needed = _forecast(paired, mean, cut, alpha, clear_from) if is_open else None
    return Judgement(verdict, shown.estimator, count, ratio, low, high, needed, not_slower)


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
