"""What a benchmark still needs in a group of cells, and what that would cost."""

import math
import statistics
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from bumpbench.matrix.pace import pace
from bumpbench.study.judge.code import Exposure
from bumpbench.study.judge.earlier import uses_slices
from bumpbench.study.judge.pairing import Ruling, Want
from bumpbench.study.judge.whole import whole
from bumpbench.study.model import TIME, Comparison, Metric
from bumpbench.study.results.compared import UNCONFIRMED, compared_outputs, rounds_to_settle, ruled
from bumpbench.study.results.doubts import Doubt, doubt
from bumpbench.study.stats.error_budget import FIRST_LOOK, MIN_ROUNDS, MOST_ROUNDS, SURE_ROUNDS
from bumpbench.study.stats.growth import may_be_filling

from . import policy
from .estimates import RECENT, Estimates, estimates
from .plan import Plan, as_control
from .policy import Bid, Rank
from .state import RunState
from .tasks import Task
from .ways import plan_for

# What `open_wholes` gives.
Wholes = Mapping[tuple[str, str], int]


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


def _unsettled(ruling: Ruling, comparison: Comparison, for_whole: int | None) -> Lack:
    """`for_whole` is the further rounds that the geometric mean needs, if it is still open."""
    found, wants, threshold = ruling.judgement, ruling.wants, comparison.threshold or 0.0
    cells, held = (comparison.baseline, comparison.candidate), doubt(comparison)
    # A forecast from few rounds is rough, and one that is too gloomy would never be corrected. So it is held in.
    more = min(rounds_to_settle(comparison, found) or MOST_ROUNDS, 2 * found.rounds) if wants != {"control"} else 0
    # The nearer end of the interval is halfway to the estimate, so that noise alone makes few suspects.
    looks_slower = math.sqrt(found.ratio * (found.low or 1 / (1 + 4 * threshold) ** 2)) > 1 + threshold / 2
    if looks_slower or held == Doubt.LOOKS_SLOWER or "own_process" in wants:
        return Lack(cells, Rank.SUSPECT, more, wants)
    if found.low is None:
        return Lack(cells, Rank.UNKNOWN, MIN_ROUNDS - found.rounds, wants)
    if held:
        return Lack(cells, Rank.OPEN, more, wants)
    return Lack(cells, Rank.OPEN if for_whole else Rank.UNDECIDED, min(more, for_whole or more), wants)


def _lack(ruling: Ruling, comparison: Comparison, for_whole: int | None, thorough: bool) -> Lack | None:
    found, cells, threshold = ruling.judgement, (comparison.baseline, comparison.candidate), comparison.threshold or 0.0
    if ruling.wants:
        return _unsettled(ruling, comparison, for_whole)
    if found.verdict == "slower":
        straddles_limit = found.ratio <= (comparison.limit or 0) < (found.high or 0)
        return Lack(cells, Rank.OPEN, found.rounds) if straddles_limit else None
    looks_faster = math.sqrt(found.ratio * (found.high or 1)) < 1 / (1 + threshold)
    looks_faster &= ruling.basis == "clock"
    if found.verdict != "faster" and found.not_slower and (looks_faster or (thorough and found.rounds < SURE_ROUNDS)):
        return Lack(cells, Rank.CLEARED, max(FIRST_LOOK, SURE_ROUNDS - found.rounds))
    return None


def open_wholes(state: RunState, groups: Iterable[Sequence[str]]) -> dict[tuple[str, str], int]:
    """For each pair of cells whose geometric mean keeps the run from green, the further rounds that it needs."""
    rounds = {}
    for pair in ((group[0], cell) for group in groups for cell in group[1:]):
        together = whole(state.judge, *pair)
        if together and not (together.judgement.is_change or together.judgement.not_slower):
            rounds[pair] = (together.judgement.rounds_needed or MOST_ROUNDS) - together.judgement.rounds
    return rounds


def _lacks(state: RunState, contest: Contest, wholes: Wholes, thorough: bool) -> Iterator[Lack]:
    ledger, judge, name = state.ledger, state.judge, contest.task.name
    pairs = [pair for pair in ledger.pairs(contest.group, name) if all(cell in state.built for cell in pair)]
    for old, new in pairs:
        for metric in (each for each in ledger.speeds(new, name) if each in ledger.speeds(old, name)):
            if not (ruling := judge.ruling(old, new, name, metric)):
                yield Lack((old, new), Rank.UNKNOWN, MIN_ROUNDS, metric=metric)
                continue
            ran = judge.exposure(old, new, name) if thorough and ruling.basis == "code" else None
            # A changed package may choose other code in some processes, and the trace has seen only one.
            goes_on = thorough and not (ran and not ran.packages)
            comparison = ruled(judge.pairing(old, new, name, metric), ruling)
            if lack := _lack(ruling, comparison, wholes.get((old, new)), goes_on):
                if lack.rounds > FIRST_LOOK and metric == TIME and judge.has_same_code(old, new, name):
                    lack = replace(lack, rounds=FIRST_LOOK)  # it needs only the loose bound
                is_plain = ledger.rounds[ruling.numbers[0]].control and not ruling.wants
                yield replace(lack, metric=metric, wants=frozenset(["control"]) if is_plain else lack.wants)
        if may_be_filling(ledger.courses[old, name], ledger.courses[new, name]):
            yield Lack((old, new), Rank.SUSPECT, 0, frozenset(["control"]), may_be_filling=True)
        memories = (judge.pairing(old, new, name, metric) for metric in ledger.memories(new, name))
        rulings = [(each, ruling) for each in memories if (ruling := judge.ruling(old, new, name, each.metric))]
        is_unconfirmed = any("own_process" in ruling.wants or doubt(ruled(each, ruling)) for each, ruling in rulings)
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


def need_of(
    state: RunState, contest: Contest, wholes: Wholes, share: float, imports: float, is_search: bool
) -> Need | None:
    """`imports` is the benchmark's part of what the imports of a pass take. Nothing, once it has its answers."""
    task, ledger = contest.task, state.ledger
    running = [cell for cell in contest.group if ledger.runs(cell, task.name)]
    start = start_seconds(state, task, running) + imports if running else 0.0
    thorough = not is_search and start <= pace().cheap_start
    if not (lacks := list(_lacks(state, contest, wholes, thorough))):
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
    if rank != Rank.CLEARED and exposed.calls_rose:
        rank = Rank.SUSPECT
    elif rank <= Rank.OPEN and exposed.share > pairing.threshold:
        rank = min(rank, Rank.UNKNOWN)
    elif rank == Rank.UNKNOWN and seconds > share:  # an early look is worth no more than its share
        rank = Rank.OPEN
    bid = Bid(rank, seconds, total, exposed.share)
    return Need(contest, bid, cells, plans, "own_process" in wants)
