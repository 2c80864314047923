"""The budget, or the thresholds, that would settle what a run left open."""

import math
from collections.abc import Sequence

from bumpbench.study.model import COUNTS, MEMORY, Comparison, Findings, Overall
from bumpbench.study.stats.sequential import LOOSE

from .answer import Answer
from .outcomes import Kind

OPEN = Kind.LOOKS_SLOWER, Kind.WHOLE_NOT_BOUNDED, Kind.PART_NOT_BOUNDED
# The first line says what to do about these, and more time alone is not it.
NEED_A_MEND = Kind.CELL_FAILED, Kind.TESTS_CANNOT_RUN, Kind.TESTS_UNFINISHED, Kind.MOST_TESTS_FAIL
# A forecast is rough, the next run meets other noise, and a run stops once it has its answers. So advice is generous.
MORE_TIME, MORE_THRESHOLD = 3, 1.25
# The rounds that a benchmark is taken to need while it has too few for a forecast.
USUAL_ROUNDS = 10


def _forecast(still_open: Sequence[Comparison | Overall]) -> float:
    """Each benchmark takes its own time, but a suite's pass serves all of its parts, and any round serves the mean."""
    seconds = {"benchmarks": 0.0, "means": 0.0, "suite": 0.0}
    for each in still_open:
        if isinstance(each, Overall) or each.scope == "benchmark":
            seconds["means" if isinstance(each, Overall) else "benchmarks"] += each.seconds_to_settle or 0
        else:
            seconds["suite"] = max(seconds["suite"], each.seconds_to_settle or 0)
    return max(seconds["benchmarks"], seconds["means"]) + seconds["suite"]


def _share_done(findings: Findings) -> float:
    """Of the first rounds of all benchmarks."""
    rounds = {(each.benchmark, each.cell): 0 for each in findings.results if each.unreached}
    rounds |= {(c.benchmark, c.candidate): c.rounds for c in findings.comparisons if c.decisive}
    return max(1, sum(min(USUAL_ROUNDS, count) for count in rounds.values())) / (USUAL_ROUNDS * max(1, len(rounds)))


def budget(findings: Findings, found: Answer) -> int | None:
    """In minutes, for a new run. It is more than this run had. None if no reasonable time would settle it.

    Where nothing stands in the way of green, it is for the comparisons that have no verdict.
    """
    still_open = found.measured(*(OPEN if found.obstacles else [Kind.LOOSELY_BOUNDED]))
    is_short = found.has([Kind.TOO_LITTLE_MEASURED, Kind.MAY_LEAK, Kind.TESTS_UNFINISHED, Kind.TESTS_NOT_TIMED])
    # Counts and memory have no forecast: they settle within a few passes.
    of_speed = [each for each in still_open if isinstance(each, Overall) or each.metric not in (*COUNTS, *MEMORY)]
    is_hopeless = any(each.high and not each.seconds_to_settle for each in of_speed)
    if findings.backend == "imported" or (not is_short and (is_hopeless or not still_open)):
        return None
    had = max(findings.budget or 0, findings.measuring_seconds, 1)
    for_first_rounds = had / _share_done(findings) if is_short else 0
    return math.ceil(max(2 * had, had + MORE_TIME * _forecast(still_open), 1.5 * for_first_rounds) / 60)


def _needed(each: Comparison | Overall, kind: Kind) -> float:
    """The threshold with which it would allow green, rounded up to a whole percent."""
    share = ((each.at_most or 1) - 1) / (1 if kind == Kind.WHOLE_NOT_BOUNDED else LOOSE)
    share = max(share, each.cost_ratio - 1 if kind == Kind.LOOKS_SLOWER else 0)
    return math.ceil(100 * MORE_THRESHOLD * share) / 100


def thresholds(findings: Findings, found: Answer) -> dict[str, float]:
    """By name, and under "" for all that have no threshold of their own. Empty if no thresholds would settle it."""
    if not set(found.obstacles) <= set(OPEN):
        return {}
    needed: dict[str, float] = {}
    for kind in OPEN:
        for each in found.measured(kind):
            name = ""
            if isinstance(each, Comparison):
                if not (each.confirmed and each.high and each.decisive) or each.growth or each.metric in COUNTS:
                    return {}
                name = "" if each.threshold in (None, findings.threshold) else each.benchmark
            elif not math.isclose(each.threshold, findings.threshold, abs_tol=1e-6):
                return {}
            needed[name] = max(needed.get(name, 0), _needed(each, kind), (each.threshold or findings.threshold) + 0.01)
    return needed
