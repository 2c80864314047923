"""Measuring long calls in slices: all sides' calls are under way, and each runs for a moment in turn.

All then meet the same machine, although its speed changes within a call.
"""

import random
from collections.abc import Mapping, Sequence

from bumpbench.study.stats.slices import SLICE_FROM_SECONDS
from bumpbench.study.store.records import Activity, Trial, parse_as

from . import turns
from .plan import Plan
from .sides import Side
from .tasks import Task
from .workers import Worker, WorkerError

NAME = "slices"
SLICE_SECONDS = 0.005
# A stopped process's timers, disks and peers run on. So work that sleeps for more than this share is not sliced.
IDLE_SHARE = 0.02


def waits(seen: Activity) -> bool:
    """Two idle looks may be chance, as when one process hands over to another."""
    return seen.gpu or seen.idle > 2 + IDLE_SHARE * seen.looks


def obstacle(trials: Sequence[Trial], schedule: str) -> str | None:
    if len(trials) < 2 or max(trial.seconds for trial in trials) < SLICE_FROM_SECONDS:
        return "its calls alternate quickly enough by themselves"
    if not all(each.sliceable and each.timed and not (each.metrics or each.waits or each.calls) for each in trials):
        return "it waits, or it reads a clock of its own"
    return next(filter(None, (trial.why_no_overlap for trial in trials)), None) or turns.obstacle(trials, schedule)


def measure(team: Sequence[Worker], sides: Mapping[str, Side], task: Task, how: Plan) -> None:
    for _ in range(how.turns):
        for worker in team:
            worker.ask("prepare")
        running, verb = random.sample(team, len(team)), "call"
        while running:
            for worker in list(running):
                reply = worker.ask(verb, slice=SLICE_SECONDS)
                if waits(parse_as(Activity, reply["activity"])):
                    raise WorkerError(worker.cell, "failed", "it sleeps or waits", blocked=True)
                if not reply.get("running"):
                    running.remove(worker)
                    # Its CPU time is known only where the work has one core.
                    cpu, seconds = reply["cpu"], reply["ran"]
                    turn = {"seconds": seconds, "off_core": max(0.0, seconds - (cpu or 0.0)), "slept": False}
                    sides[worker.cell].add_turn(task, turn | {"one_thread": cpu is not None})
            verb = "resume"
    for worker in team:  # the parts of a call read the clock themselves, so they are timed alone
        sides[worker.cell].turns[0]["parts"] = worker.ask("split")["parts"]
