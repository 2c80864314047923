"""Measuring in turns: all sides are alive, and each makes a few calls while the others are stopped."""

import random
import time
from collections.abc import Mapping, Sequence

from bumpbench.study.store.records import Trial

from .plan import Plan
from .sides import TURNS_TO_A_SPLIT, Side
from .tasks import Task
from .workers import Worker

NAME = "turns"
MEMORY_HEADROOM = 0.8


def obstacle(trials: Sequence[Trial], schedule: str) -> str | None:
    if exclusive := next(filter(None, (trial.why_exclusive for trial in trials)), None):
        return exclusive
    if schedule != "auto":
        return "the matrix file asks for it" if schedule == "processes" else None
    if any(trial.gpu for trial in trials):
        return "that is the default on a GPU"
    room = min(trial.available_memory + trial.peak_memory for trial in trials)
    if len(trials) > 1 and sum(trial.peak_memory for trial in trials) > MEMORY_HEADROOM * room:
        return "the workers do not fit in memory together"
    return None


def measure(team: Sequence[Worker], sides: Mapping[str, Side], task: Task, how: Plan) -> None:
    end = time.monotonic() + how.longest_seconds
    for number in range(how.turns):
        for worker in random.sample(team, len(team)):
            reply = worker.ask("turn", calls=how.calls[worker.cell], split=not number % TURNS_TO_A_SPLIT)
            sides[worker.cell].add_turn(task, reply)
        if time.monotonic() > end:
            break
