"""Measuring whole processes: each side makes all its calls with no pause, as its users would run it."""

from collections.abc import Mapping, Sequence

from bumpbench.study.store.records import Trial

from .plan import Plan
from .sides import TURNS_TO_A_SPLIT, Side
from .tasks import Task
from .workers import Worker, ask_all

NAME = "processes"


def obstacle(trials: Sequence[Trial], schedule: str) -> str | None:
    return None


def measure(team: Sequence[Worker], sides: Mapping[str, Side], task: Task, how: Plan) -> None:
    def send(worker: Worker) -> None:
        # A benchmark's timeout is for one call, and this request makes many.
        limits = {"seconds": how.longest_seconds / len(how.calls), "timeout": worker.timeout + 2 * how.longest_seconds}
        counts = {"calls": how.calls[worker.cell], "turns": how.turns, "lead": how.lead}
        worker.send("run", split_every=TURNS_TO_A_SPLIT, **counts, **limits)

    for cell, reply in ask_all(team, how.runs_at_once, send).items():
        sides[cell].facts["calls_before"] = 1 + how.warm_calls[cell] + reply["calls_before"]
        for turn in reply["turns"]:
            sides[cell].add_turn(task, turn)
