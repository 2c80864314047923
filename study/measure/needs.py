"""What a benchmark still needs in a group of cells, and what that would cost."""

import math
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from bumpbench.matrix.thresholds import rule_for
from bumpbench.study.judge.code import THRESHOLDS, Exposure
from bumpbench.study.judge.earlier import uses_slices
from bumpbench.study.judge.pairing import Ruling, Want
from bumpbench.study.model import TIME, Metric
from bumpbench.study.results.compared import UNCONFIRMED, compared_outputs
from bumpbench.study.stats.error_budget import FIRST_LOOK, MIN_ROUNDS, MOST_ROUNDS, SURE_ROUNDS
from bumpbench.study.stats.growth import may_be_filling

from . import policy
from .estimates import RECENT, Estimates, estimates
from .plan import Plan, as_control
from .policy import Bid, Rank
from .state import RunState
from .tasks import Task
from .ways import plan_for

# A round is cheap if it costs no more seconds than this. Then a cleared comparison goes on to SURE_ROUNDS.
CHEAP_ROUND_SECONDS = 1.0


@dataclass
class Contest:
    """One benchmark in a baseline and some of its candidates, and what it has been given since the run was started."""

    group: Sequence[str]
    task: Task
    attempts: int = 0
    spent: float = 0.0
    # The longest that its trial was given without finishing, and the cell that had not answered.
    timed_out_after: float = 0.0
    late_cell: str | None = None
    # It failed after other benchmarks in one process.
    needs_own_process: bool = False


@dataclass(frozen=True)
class Lack:
    """What one comparison, or one lone cell, lacks."""

    cells: tuple[str, ...]
    rank: Rank
    rounds: float
    wants: frozenset[Want] = frozenset(["rounds"])
    metric: Metric = TIME
    # Its memory grew in its only control, as a cache's does until it is full.
    may_be_filling: bool = False


@dataclass(frozen=True)
class Need:
    contest: Contest
    bid: Bid
    cells: Sequence[str]
    # Its round and its control in the next pass. None stands for its trial.
    plans: Sequence[Plan | None] = (None,)
    own_process: bool = False


def _lack(ruling: Ruling, cells: tuple[str, str], threshold: float, limit: float, thorough: bool) -> Lack | None:
    """`limit` is the slowdown that the user accepts."""
    found, wants = ruling.judgement, ruling.wants
    # A forecast from few rounds is rough, and one that is too gloomy would never be corrected. So it is held in.
    more = min((found.rounds_needed or MOST_ROUNDS) - found.rounds, 2 * found.rounds) if wants != {"control"} else 0
    if wants:
        # The nearer end of the interval is halfway to the estimate, so that noise alone makes few suspects.
        looks_slower = math.sqrt(found.ratio * (found.low or 1 / (1 + 4 * threshold) ** 2)) > 1 + threshold / 2
        if looks_slower or "own_process" in wants:
            return Lack(cells, Rank.SUSPECT, more, wants)
        if found.low is None:
            return Lack(cells, Rank.UNKNOWN, MIN_ROUNDS - found.rounds, wants)
        return Lack(cells, Rank.OPEN, more, wants)
    if found.verdict == "slower":
        return Lack(cells, Rank.OPEN, found.rounds) if found.ratio <= limit < (found.high or 0) else None
    looks_faster = math.sqrt(found.ratio * (found.high or 1)) < 1 / (1 + threshold)
    looks_faster &= ruling.basis == "clock"
    if found.verdict != "faster" and found.not_slower and (looks_faster or (thorough and found.rounds < SURE_ROUNDS)):
        return Lack(cells, Rank.CLEARED, max(FIRST_LOOK, SURE_ROUNDS - found.rounds))
    return None


def _lacks(state: RunState, contest: Contest, thorough: bool) -> Iterator[Lack]:
    ledger, judge, name = state.ledger, state.judge, contest.task.name
    pairs = [pair for pair in ledger.pairs(contest.group, name) if all(cell in state.built for cell in pair)]
    for old, new in pairs:
        for metric in (each for each in ledger.speeds(new, name) if each in ledger.speeds(old, name)):
            ruling, threshold = judge.ruling(old, new, name, metric), ledger.threshold(new, name, metric)
            limit = rule_for(name, state.matrix.accept, metric.name) or 0.0
            cells = old, new
            ran = judge.exposure(old, new, name) if thorough and ruling and ruling.basis == "code" else None
            # A changed package may choose other code in some processes, and the trace has seen only one.
            goes_on = thorough and not (ran and not ran.packages)
            lack = _lack(ruling, cells, threshold, limit, goes_on) if ruling else Lack(cells, Rank.UNKNOWN, MIN_ROUNDS)
            if lack:
                if lack.rounds > FIRST_LOOK and metric == TIME and judge.has_same_code(old, new, name):
                    lack = replace(lack, rounds=max(FIRST_LOOK, lack.rounds / THRESHOLDS**2))
                is_plain = ruling and ledger.rounds[ruling.numbers[0]].control and not ruling.wants
                yield replace(lack, metric=metric, wants=frozenset(["control"]) if is_plain else lack.wants)
        if may_be_filling(ledger.courses[old, name], ledger.courses[new, name]):
            yield Lack((old, new), Rank.SUSPECT, 0, frozenset(["control"]), may_be_filling=True)
        memories = (judge.ruling(old, new, name, metric) for metric in ledger.memories(new, name))
        is_unconfirmed = any(each and "own_process" in each.wants for each in memories)
        if is_unconfirmed or compared_outputs(ledger, old, new, name)[1] == UNCONFIRMED:
            yield Lack((old, new), Rank.SUSPECT, 1, frozenset(["rounds", "own_process"]))
    # With nothing to compare with, the figure is still wanted. One will do while a late side needs the time.
    for cell in (cell for cell in contest.group if not pairs and cell in state.built and ledger.runs(cell, name)):
        done = len(ledger.samples[cell, name, TIME.name])
        if done < (1 if contest.timed_out_after else MIN_ROUNDS):
            yield Lack((cell,), Rank.OPEN if done else Rank.UNKNOWN, MIN_ROUNDS - done)


def start_seconds(state: RunState, task: Task, cells: Sequence[str]) -> float:
    """What a round costs besides its turns and its imports."""
    ledger = state.ledger
    seen = [
        ledger.rounds[number].start_seconds for number in list(ledger.samples[cells[0], task.name, TIME.name])[-RECENT:]
    ]
    trials = ledger.trials(cells, task.name).values()
    return statistics.median_low(seen) if any(seen) else max(each.start_seconds + each.first_call for each in trials)


def next_plan(state: RunState, task: Task, cells: Sequence[str]) -> Plan:
    ledger, trials = state.ledger, state.ledger.trials(cells, task.name)
    for cell, trial in trials.items():  # a noisy spell in the trial looks like warm-up, and the rounds outvote it
        usual = statistics.median_high([trial.warm_calls, *ledger.warm_calls[cell, task.name][:RECENT]])
        trials[cell] = replace(trial, warm_calls=min(trial.warm_calls, usual))
    if ledger.session.method >= 3:
        return plan_for(task, trials, state.matrix.schedule)
    # An earlier method goes on with the kind of rounds that its verdict counts.
    sliced = len(cells) > 1 and uses_slices(state.judge.pairing(cells[0], cells[1], task.name))
    trials = {cell: replace(trial, waits=not sliced) for cell, trial in trials.items()}
    return plan_for(task, trials, state.matrix.schedule, sliced)


def need_of(state: RunState, contest: Contest, share: float, imports: float, is_search: bool) -> Need | None:
    """`imports` is the benchmark's part of what the imports of a pass take. Nothing, once it has its answers."""
    task, ledger = contest.task, state.ledger
    running = [cell for cell in contest.group if ledger.runs(cell, task.name)]
    start = start_seconds(state, task, running) + imports if running else 0.0
    thorough = not is_search and start <= CHEAP_ROUND_SECONDS
    if not (lacks := list(_lacks(state, contest, thorough))):
        return None
    cells = list(dict.fromkeys(cell for lack in lacks for cell in lack.cells))
    first, wants = min(lacks, key=lambda lack: lack.rank), frozenset().union(*(lack.wants for lack in lacks))
    pairing = state.judge.pairing(first.cells[0], first.cells[-1], task.name, first.metric)
    known = estimates(pairing, start) if len(first.cells) > 1 else Estimates(start)
    how = next_plan(state, task, cells)
    plans = [replace(how, turns=policy.turns(known, how, pairing.threshold, share))] if "rounds" in wants else []
    total = max(lack.rounds for lack in lacks) * (start + plans[0].seconds) if plans else 0.0
    # Half of a control is timed, on each of two sides.
    controls = pairing.rounds(control=True)
    earlier = ledger.rounds[controls[0]].wall if controls else 0.0
    control_seconds = policy.control_seconds(share, earlier, any(lack.may_be_filling for lack in lacks))
    control = as_control(how, ledger.trials(cells, task.name), control_seconds)
    plans += [control] if "control" in wants else []
    total += start + control.seconds if "control" in wants or not controls else 0.0
    exposed = state.judge.exposure(first.cells[0], first.cells[-1], task.name) if len(first.cells) > 1 else None
    exposed, rank, seconds = exposed or Exposure(), first.rank, sum(start - imports + each.seconds for each in plans)
    if rank != Rank.CLEARED and (exposed.calls_rose or exposed.share > pairing.threshold):
        rank = Rank.SUSPECT if exposed.calls_rose else min(rank, Rank.UNKNOWN)
    elif rank == Rank.UNKNOWN and seconds > share:  # an early look is worth no more than its share
        rank = Rank.OPEN
    bid = Bid(rank, seconds, total, exposed.share)
    return Need(contest, bid, cells, plans, "own_process" in wants)
