"""The measuring that steers a search. It counts for no verdict. Both functions raise OutOfTime."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace

from . import policy
from .estimates import Estimates
from .grids import TrialTimes
from .needs import Contest, Need, next_plan, start_seconds
from .passes import Pass
from .policy import Bid, Rank
from .state import RunState
from .tasks import Task
from .workers import OutOfTime


def _run(state: RunState, need: Need) -> None:
    def say(doing: str) -> None:
        state.progress.show("Searching", 0, 1, f"{need.contest.task.name}: {', '.join(need.cells)}")

    with state.measuring(), closing(Pass(state, state.deadline, 1, TrialTimes(), say, quick=True)) as one:
        one.run([need])
    if state.seconds_left <= 0:
        raise OutOfTime


def try_alone(state: RunState, task: Task, cells: Sequence[str]) -> None:
    """Try the benchmark in those of the cells where it has not been tried."""
    for cell in state.untried(task, cells):
        _run(state, Need(Contest([cell], task), Bid(Rank.UNKNOWN, 0, 0), [cell]))


def quick_round(state: RunState, contest: Contest) -> None:
    """One brief round, unless a cell fails in it."""
    task, cells, recorded = contest.task, contest.group, len(state.ledger.rounds)
    while len(state.ledger.rounds) == recorded and all(state.ledger.runs(cell, task.name) for cell in cells):
        how, start = next_plan(state, task, cells), start_seconds(state, task, cells)
        turns = policy.turns(Estimates(start), how, state.matrix.threshold, share=policy.CHEAP_SECONDS / 20)
        how = replace(how, turns=turns)
        _run(state, Need(contest, Bid(Rank.UNKNOWN, start + how.seconds, 0), cells, [how]))
