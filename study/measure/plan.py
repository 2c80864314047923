"""How a benchmark's rounds are run, from what its trials showed."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from bumpbench.study.store.records import Trial, parse_as

from .tasks import Task

# Long enough to hide the cold caches after a switch, short enough that both sides meet the same noise.
TURN_SECONDS = 0.004
# Of turns, for each side. Long rounds meet rare slow calls. Brief ones buy more processes in the same time, and it is
# the offsets of processes, not the noise of calls, that an interval is wide from.
LONG_ROUND_SECONDS, BRIEF_ROUND_SECONDS = 0.2, 0.05
# With fewer turns, a slowdown of every tenth call would miss most rounds.
FEW_TURNS = 10
MOST_TURNS = 100
LONGEST_ROUND_SECONDS = 3.0  # for each side; slow calls get fewer than FEW_TURNS
MEMORY_HEADROOM = 0.8


@dataclass(frozen=True)
class Plan:
    """How the rounds of some cells are run."""

    warm: bool  # whether the first call is made apart
    calls: Mapping[str, int]
    warm_calls: Mapping[str, int]
    turns: int
    pinned: bool
    # Why whole processes alternate; None when resident workers take turns.
    why_processes: str | None
    seconds: float  # a guess at the whole round


def _why_processes(task: Task, trials: Sequence[Trial], schedule: str) -> str | None:
    if task.entry.kind == "command":
        return "the benchmark is a whole command"
    if schedule != "auto":
        return "the matrix file asks for it" if schedule == "processes" else None
    if any(trial.gpu for trial in trials):
        return "that is the default on a GPU"
    room = min(trial.available_memory + trial.peak_memory for trial in trials)
    if len(trials) > 1 and sum(trial.peak_memory for trial in trials) > MEMORY_HEADROOM * room:
        return "the workers do not fit in memory together"
    return None


def plan(task: Task, trials: Mapping[str, Trial], schedule: str, allowance: float, brief: bool) -> Plan:
    """`allowance` is the time that the turns of a round should not exceed, for the budget's sake."""
    trials = {cell: parse_as(Trial, trial) for cell, trial in trials.items()}  # released callers pass plain records
    pace = {cell: max(trial.seconds, 1e-9) for cell, trial in trials.items()}
    slowest = max(pace.values())
    # Sides of like speed make the same number of calls, so that a fixed cost per turn weighs alike on both.
    calls = {
        cell: (trials[cell].calls or 1)
        if trials[cell].single
        else max(1, round(TURN_SECONDS / (slowest if slowest < 2 * own else own)))
        for cell, own in pace.items()
    }
    turn = sum(max(calls[cell] * pace[cell], trial.cost) for cell, trial in trials.items()) / len(trials)
    start = max(trial.start_seconds + trial.first_call for trial in trials.values())
    # A round that is dear to start is worth staying in for longer.
    length = max(BRIEF_ROUND_SECONDS if brief else LONG_ROUND_SECONDS, start / 4)
    turns = max(FEW_TURNS, min(MOST_TURNS, FEW_TURNS * round(length / turn / FEW_TURNS)))
    # A slow call that comes by count comes at the same place in every fresh process, so a round must get that far.
    turns = max(turns, *(math.ceil(1.5 * trial.spike_after / calls[cell]) for cell, trial in trials.items()))
    turns = max(1, min(turns, int(min(LONGEST_ROUND_SECONDS, allowance / len(trials)) / turn)))
    if task.entry.kind == "command" or any(trial.cost for trial in trials.values()):
        turns = min(turns, FEW_TURNS)
    timed = all(trial.timed for trial in trials.values())
    return Plan(
        warm=timed and task.entry.kind != "command",
        calls=calls,
        # A margin over what was needed before.
        warm_calls={cell: min(2 * trial.warm_calls, trial.warm_calls + 5) for cell, trial in trials.items()},
        turns=turns if timed else 1,
        pinned=not any(trial.threaded or trial.gpu for trial in trials.values()),
        why_processes=_why_processes(task, list(trials.values()), schedule),
        seconds=start + len(trials) * ((turns + 2) * turn + (task.warmup or 0)),
    )
