"""How long a contest's next round is, and how it is timed."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import replace

from bumpbench.study.model import TIME
from bumpbench.study.stats.error_budget import FIRST_LOOK
from bumpbench.study.stats.sequential import Evidence, is_uneven
from bumpbench.study.store.ledger import Ledger

from . import plan as planning
from .contests import Contest
from .plan import Plan, plan
from .slicing import with_slices
from .state import RunState

# In a suite of more benchmarks than this, warm-up and the first rounds are shortened in proportion.
SMALL_SUITE = 8
# Turns may take at most this many times as long as starting the round did.
TURNS_TO_OVERHEAD = 4
# A process that takes this long to start gets the longest turns allowed, unless its calls are quiet.
DEAR_START_SECONDS = 0.4
# The noise of calls stops mattering at this share of the threshold.
CALL_NOISE = 0.15
# Between processes: until there are enough rounds to tell, and the least that is believed.
USUAL_SPREAD, LEAST_SPREAD = 0.015, 0.007


def suite_scale(state: RunState) -> float:
    return min(1.0, SMALL_SUITE / max(1, len(state.tasks)))


def first_length(state: RunState) -> float:
    """The seconds of turns for each side in the first rounds, which look for rare slow calls."""
    return max(planning.BRIEF_ROUND_SECONDS, planning.LONG_ROUND_SECONDS * suite_scale(state))


def next_plan(state: RunState, contest: Contest, allowance: float, import_seconds: float) -> Plan:
    """`allowance` is what the turns may take. `import_seconds` is the contest's part of what a pass's imports take."""
    ledger, name, cells = state.ledger, contest.task.name, contest.cells
    trials = ledger.trials(cells, name)
    for cell, trial in trials.items():
        # A noisy spell in the trial looks like warm-up. Where two rounds both needed less, it was one.
        if len(seen := contest.warm_calls.get(cell, ())) > 1:
            trials[cell] = replace(trial, warm_calls=min(trial.warm_calls, max(seen[:2])))
    threshold = ledger.threshold(cells[0], name, TIME)
    known = [ledger.evidence(cells[0], new, name, TIME) for new in cells[1:]]
    brief = all(len(rounds) >= FIRST_LOOK and not _has_slow_calls(rounds, threshold) for rounds in known)
    noises = [_noise(ledger, cells[0], new, name, rounds) for new, rounds in zip(cells[1:], known, strict=True)]
    noise, spread = map(max, zip((0.0, LEAST_SPREAD), *noises, strict=True))
    overhead = (contest.overhead + import_seconds) / len(cells)
    is_dear = (min(contest.least_overhead, contest.overhead) + import_seconds) / len(cells) >= DEAR_START_SECONDS
    # A large change shows through more noise than a small one.
    change = min((abs(statistics.median(e.paired for e in rounds)) for rounds in known if rounds), default=0.0)
    useful = _useful_length(noise, spread, overhead, is_dear, max(threshold, change - 2 * threshold))
    length = max(planning.BRIEF_ROUND_SECONDS if brief else first_length(state), useful)
    how = plan(contest.task, trials, state.matrix.schedule, allowance, brief, length)
    return with_slices(how, ledger, name, cells, state.matrix.schedule)


def _has_slow_calls(rounds: Sequence[Evidence], threshold: float) -> bool:
    """Whether the mean stands apart from the median by more than noise would put it."""
    gaps = [each.mean - each.paired for each in rounds]
    error = statistics.stdev(gaps) / math.sqrt(len(gaps))
    return is_uneven(rounds, threshold) and abs(statistics.fmean(gaps)) > 2 * error


def _useful_length(noise: float, spread: float, overhead: float, is_dear: bool, threshold: float) -> float:
    """The seconds of turns that narrow an interval fastest, when a new process costs `overhead` seconds."""
    best = math.inf if is_dear else math.sqrt(overhead * noise) / spread
    return min(best, noise / (CALL_NOISE * threshold) ** 2, TURNS_TO_OVERHEAD * overhead)


def _noise(ledger: Ledger, old: str, new: str, benchmark: str, rounds: Sequence[Evidence]) -> tuple[float, float]:
    """The variance that calls give to the ratio from one second of turns, and the spread that processes give to it."""
    numbers, changes, turn_seconds = ledger.shared_rounds(old, new, benchmark), [], 0.0
    for number in numbers[-2:]:
        before, after = (ledger.costs(cell, benchmark, TIME, number) for cell in (old, new))
        changes += [math.log(b / a) for a, b in zip(before, after, strict=True)]
        turn_seconds = max(planning.TURN_SECONDS, statistics.median(before))
    of_a_turn = statistics.variance(changes) if len(changes) > 1 else 0.0
    if len(rounds) < FIRST_LOOK:
        return turn_seconds * of_a_turn, USUAL_SPREAD
    # Short rounds differ by their calls' noise. Blaming the processes for that would make the rounds shorter still.
    of_calls = statistics.fmean(of_a_turn / len(ledger.costs(old, benchmark, TIME, number)) for number in numbers)
    of_processes = statistics.variance(each.paired for each in rounds) - of_calls
    return turn_seconds * of_a_turn, math.sqrt(max(of_processes, LEAST_SPREAD**2))
