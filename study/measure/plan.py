"""The shape of a benchmark's rounds, from what its trials showed. `policy.py` decides how long they are."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from bumpbench.study.store.records import Trial

from .tasks import Task

# Long enough to hide the cold caches after a switch, short enough that both sides meet the same noise.
TURN_SECONDS = 0.001
# What it takes to wake a side for a turn and to stop it again.
SWITCH_SECONDS = 0.0005
# Sides within this factor of each other make equal numbers of calls, since a turn's first call is slow and a benchmark
# may drift from call to call. It is far beyond what noise does to a trial.
LIKE_SPEED = 6
# A GPU's clocks take a moment to rise.
GPU_WARM_SECONDS = 0.1
# A control is timed in this many turns, after as many that let it reach its steady state.
CONTROL_TURNS = 20
# Beside another side, a process is blocked once it has slept this long, plus three times its start and its call.
BLOCKED_SECONDS = 2.0
COMMAND = "the benchmark is a whole command"


@dataclass(frozen=True)
class Plan:
    way: str
    # By cell: the calls in a turn, the calls of warm-up after the first one, and the seconds of a call with its setup.
    calls: Mapping[str, int]
    warm_calls: Mapping[str, int]
    paces: Mapping[str, float]
    turns: int = 1
    # Whether the time of a call is one of its metrics. If not, a round is one call.
    timed: bool = True
    # Whether the first call is made apart, and the least time of the warm-up.
    warm: bool = True
    warm_seconds: float = 0.0
    one_thread: bool = False
    # Whether the sides' processes are alive together; may import and set up together; and may warm up together.
    resident: bool = True
    start_at_once: bool = True
    call_at_once: bool = False
    why_processes: str | None = None
    patience: float | None = None
    # For a control: the turns that are dropped before the timed ones.
    control: bool = False
    lead: int = 0

    @property
    def pinned(self) -> bool:
        return self.one_thread and not self.control

    @property
    def turn_seconds(self) -> float:
        """What one turn of every side costs."""
        return sum(self.calls[cell] * pace + SWITCH_SECONDS for cell, pace in self.paces.items())

    @property
    def seconds(self) -> float:
        """What all its turns cost."""
        return (self.lead + self.turns) * self.turn_seconds / (len(self.calls) if self.runs_at_once else 1)

    @property
    def runs_at_once(self) -> bool:
        return self.control and self.call_at_once

    @property
    def longest_seconds(self) -> float:
        """No further turn is begun after this long. On a busy machine, turns take much longer than their calls."""
        return 3 * self.turns * self.turn_seconds


def peers_of(paces: Mapping[str, float]) -> dict[str, list[str]]:
    """For each cell, the cells that make the same numbers of calls: the slowest, and those of like speed."""
    slow = [cell for cell, pace in paces.items() if LIKE_SPEED * pace >= max(paces.values())]
    return {cell: slow if cell in slow else [cell] for cell in paces}


def _calls(trials: Mapping[str, Trial], paces: Mapping[str, float], seconds: float) -> dict[str, int]:
    """For turns of about that length. Where a benchmark fixes its calls, whole multiples of them."""
    calls = {}
    for cell, peers in peers_of(paces).items():
        wanted = 1 if trials[cell].single else max(1, round(seconds / max(paces[peer] for peer in peers)))
        calls[cell] = (trials[cell].calls or 1) * max(1, wanted // (trials[cell].calls or 1))
    return calls


def shape(task: Task, trials: Mapping[str, Trial], way: str, why_apart: str | None) -> Plan:
    each, is_command = list(trials.values()), task.is_command
    paces = {cell: max(trial.seconds + trial.setup_seconds, trial.cost, 1e-9) for cell, trial in trials.items()}
    calls = {cell: trials[cell].calls or count for cell, count in _calls(trials, paces, TURN_SECONDS).items()}
    gpu = any(trial.gpu for trial in each)
    # A margin over what the trial needed, and a turn's worth where calls are short.
    needed = {
        cell: t.warm_calls + min(t.warm_calls, 5) + (calls[cell] if calls[cell] > 1 else 0)
        for cell, t in trials.items()
    }
    one_thread = not gpu and not any(trial.threaded for trial in each)
    at_once = not why_apart and not any(trial.why_no_overlap for trial in each)
    return Plan(
        way=way,
        calls=calls,
        warm_calls={cell: max(needed[peer] for peer in peers) for cell, peers in peers_of(paces).items()},
        paces=paces,
        timed=all(trial.timed for trial in each),
        warm=all(trial.timed for trial in each) and not is_command,
        warm_seconds=task.warmup or (GPU_WARM_SECONDS if gpu else 0.0),
        one_thread=one_thread and (way == "slices" or not any(trial.single for trial in each)),
        resident=not why_apart,
        start_at_once=at_once,
        call_at_once=at_once and one_thread and len(each) <= min(trial.cores for trial in each),
        why_processes=why_apart or (COMMAND if is_command and way != "slices" else None),
        patience=BLOCKED_SECONDS + 3 * max(t.start_seconds + t.first_call + t.seconds for t in each),
    )


def as_control(how: Plan, trials: Mapping[str, Trial], seconds: float) -> Plan:
    """Each side runs for that long. They do so at the same time only if they never wait, and each has a core."""
    calls = _calls(trials, how.paces, seconds / 2 / CONTROL_TURNS)
    turns = round(seconds / max(calls[cell] * pace for cell, pace in how.paces.items()))
    at_once = how.call_at_once and not any(trial.waits for trial in trials.values())
    lead, timed = turns // 2, max(1, turns - turns // 2)
    return replace(how, way="processes", control=True, calls=calls, call_at_once=at_once, lead=lead, turns=timed)
