"""How a benchmark's next round is run, from what its trials showed."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from bumpbench.study.store.records import Trial, parse_as

from .tasks import Task

# Long enough to hide the cold caches after a switch, short enough that both sides meet the same noise. A tight budget
# shortens turns down to the second figure before it makes them fewer.
TURN_SECONDS, SHORTEST_TURN_SECONDS = 0.004, 0.001
# Seconds of turns for each side. Long rounds meet rare slow calls. Brief ones buy more processes in the same time.
LONG_ROUND_SECONDS, BRIEF_ROUND_SECONDS = 0.2, 0.05
# With fewer turns, a slowdown of every tenth call would miss most rounds.
FEW_TURNS = 10
MOST_TURNS = 200
# However tight the budget, short turns are this many. The median of fewer would not resist noise.
LEAST_TURNS, SHORT_TURN_SECONDS = 5, 0.05
# For each side: how long a round may be to get FEW_TURNS, and to reach a slow call that the trial met.
LONGEST_ROUND_SECONDS, SPIKE_ROUND_SECONDS = 1.2, 3.0
# Sides within these factors of each other get equal numbers of calls. A turn's first call is slow, so unequal turns
# would bias the ratio; the factor for turns is therefore far beyond what noise does to a trial.
LIKE_WARM_UP, LIKE_TURNS = 2, 6
# Even with time to spare, turns end after twice their planned time and this much more.
OVERRUN_SECONDS = 3.0
MEMORY_HEADROOM = 0.8
# A GPU's clocks take a moment to rise.
GPU_WARM_SECONDS = 0.1
COMMAND = "the benchmark is a whole command"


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
    warm_seconds: float = 0.0
    # How many sides may warm up at the same time, each on a core of its own.
    warm_together: int = 1
    # Whether the sides' calls run at the same time, in alternating slices.
    sliced: bool = False
    # Whether to look at what the processes do during the calls, to learn if they can be sliced.
    watched: bool = False
    # No further turn is begun after this long. On a busy machine, turns take much longer than their calls.
    longest_seconds: float = math.inf

    @property
    def resident(self) -> bool:
        """Whether all sides' workers are alive together. A command's are only launchers, so they can be."""
        return self.why_processes in (None, COMMAND)


def why_not_resident(schedule: str, gpu: bool, peaks: Sequence[int], room: int) -> str | None:
    """`peaks` are the workers' bytes of memory, and `room` is what there is for all of them."""
    if schedule != "auto":
        return "the matrix file asks for it" if schedule == "processes" else None
    if gpu:
        return "that is the default on a GPU"
    if len(peaks) > 1 and sum(peaks) > MEMORY_HEADROOM * room:
        return "the workers do not fit in memory together"
    return None


def why_apart(trials: Sequence[Trial], schedule: str) -> str | None:
    if exclusive := next(filter(None, (trial.why_exclusive for trial in trials)), None):
        return exclusive
    room = min(trial.available_memory + trial.peak_memory for trial in trials)
    return why_not_resident(schedule, any(trial.gpu for trial in trials), [trial.peak_memory for trial in trials], room)


def _of_like_speed(trials: Mapping[str, Trial], factor: float) -> dict[str, list[str]]:
    """For each cell, the cells that get the same numbers of calls: the slowest, and those within that factor of it."""
    slowest = max(trial.seconds for trial in trials.values())
    slow = [cell for cell, trial in trials.items() if factor * trial.seconds >= slowest]
    return {cell: slow if cell in slow else [cell] for cell in trials}


def equal_counts(counts: Mapping[str, int], trials: Mapping[str, Trial]) -> dict[str, int]:
    """For warm-up: sides of like speed all get the largest of their counts of calls."""
    peers = _of_like_speed(trials, LIKE_WARM_UP)
    return {cell: max(counts[peer] for peer in peers[cell]) for cell in counts}


def plan(
    task: Task, checks: Mapping[str, Trial], schedule: str, allowance: float, brief: bool, length: float | None = None
) -> Plan:
    """`length` is the seconds of turns that each side should get. All sides' turns should not exceed `allowance`."""
    trials = {cell: parse_as(Trial, trial) for cell, trial in checks.items()}  # released callers pass plain records
    each, is_command = list(trials.values()), task.entry.kind == "command"
    paces = {cell: max(trial.seconds + trial.setup_seconds, trial.cost, 1e-9) for cell, trial in trials.items()}
    allowed = allowance / len(trials)
    turn_seconds = min(TURN_SECONDS, max(SHORTEST_TURN_SECONDS, allowed / FEW_TURNS))
    calls = {
        cell: trials[cell].calls
        or (1 if trials[cell].single else max(1, round(turn_seconds / max(map(paces.__getitem__, peers)))))
        for cell, peers in _of_like_speed(trials, LIKE_TURNS).items()
    }
    turn = sum(calls[cell] * paces[cell] for cell in trials) / len(trials)
    start = max(trial.start_seconds + trial.first_call for trial in each)
    # Each run of a command is a fresh process, and so is worth a round of its own.
    fresh_each_turn = is_command or any(trial.cost for trial in each)
    fewest = 1 if fresh_each_turn and length else min(FEW_TURNS, int(LONGEST_ROUND_SECONDS / turn))
    length = length or max(BRIEF_ROUND_SECONDS if brief else LONG_ROUND_SECONDS, start / 4)
    turns = round(length / turn)
    if turns > FEW_TURNS:  # whole tens, so that every tenth call weighs the same in each round
        turns = FEW_TURNS * round(turns / FEW_TURNS)
    turns = max(fewest, min(FEW_TURNS if fresh_each_turn else MOST_TURNS, turns))
    # A slow call that comes by count comes at the same place in every fresh process, so a round must get that far.
    to_spike = max(math.ceil(1.5 * trial.spike_after / calls[cell]) for cell, trial in trials.items())
    turns = min(max(turns, min(to_spike, int(SPIKE_ROUND_SECONDS / turn))), int(min(allowed / turn, 10**6)))
    if turn < SHORT_TURN_SECONDS and not fresh_each_turn:
        turns = max(turns, LEAST_TURNS)
    turns = turns - turns % FEW_TURNS if turns > FEW_TURNS else max(1, turns)
    timed, gpu = all(trial.timed for trial in each), any(trial.gpu for trial in each)
    pinned = not gpu and not any(trial.threaded for trial in each)
    # A margin over what the trial needed, and a turn's worth where calls are short.
    warm_calls = {
        cell: max(min(2 * trial.warm_calls, trial.warm_calls + 5), calls[cell] if turn < SHORT_TURN_SECONDS else 0)
        for cell, trial in trials.items()
    }
    why, planned = why_apart(each, schedule), turns * turn * len(trials)
    return Plan(
        warm=timed and not is_command,
        calls=calls,
        warm_calls=equal_counts(warm_calls, trials),
        turns=turns if timed else 1,
        pinned=pinned,
        why_processes=COMMAND if is_command and not any(trial.why_exclusive for trial in each) else why,
        seconds=start + len(trials) * ((turns + 2) * turn + (task.warmup or 0)),
        warm_seconds=task.warmup or (GPU_WARM_SECONDS if gpu else 0.0),
        longest_seconds=min(2 * max(allowance, planned), 2 * planned + OVERRUN_SECONDS),
        warm_together=min(t.cores for t in each) if pinned and not any(t.why_no_overlap for t in each) else 1,
    )
