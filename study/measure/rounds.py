"""Measuring one round in some cells."""

import random
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace

from bumpbench.harness.protocol import Message

from .plan import Plan
from .processes import Processes, Start
from .sides import Side
from .tasks import Task
from .ways import WAYS
from .workers import BuiltCell, Worker, WorkerError, ask_all


class Clash(Exception):
    """A side failed, perhaps only because another was at work or alive. The message says how."""


@dataclass(frozen=True)
class Limit:
    """When a piece of work must end. A suite's imports serve many, so they move `deadline` back to at most `last`."""

    deadline: float
    last: float


@contextmanager
def beside_others(team_size: int, overlapping: bool) -> Iterator[None]:
    """Another side may be to blame if a side is blocked, or fails while they are `overlapping`."""
    try:
        yield
    except WorkerError as error:
        if team_size < 2 or error.its_own or error.status != "failed" or not (overlapping or error.blocked):
            raise
        raise Clash(f"it cannot run beside another side ({error.reason})") from None


def take_turns(team: Sequence[Worker], sides: Mapping[str, Side], task: Task, how: Plan) -> float:
    """Returns the seconds that they took."""
    began, core = time.monotonic(), random.randrange(2**16)
    if how.pinned:
        ask_all(team, True, lambda worker: worker.send("pin", cores=[core]))
    with beside_others(len(team), how.way == "slices" or how.runs_at_once):
        WAYS[how.way].measure(team, sides, task, how)
    return time.monotonic() - began


def finish(team: Sequence[Worker], sides: Mapping[str, Side], at_once: bool, loaded: bool) -> dict[str, Message]:
    """Tear the benchmark down. Returns each worker's last reply."""
    replies = ask_all(team, at_once, lambda worker: worker.send("finish", loaded=loaded))
    own = sum("gpu_processes" in reply for reply in replies.values())
    for cell, reply in replies.items():
        sides[cell].facts |= {key: reply[key] for key in ("peak_memory", "gpu_memory", "gpu_state") if key in reply}
        sides[cell].facts["other_gpu_processes"] = max(0, reply.get("gpu_processes", 0) - own)
    return replies


def _warm(team: Sequence[Worker], sides: Mapping[str, Side], how: Plan, outputs: bool) -> None:
    def send(worker: Worker) -> None:
        worker.send("warm", calls=how.warm_calls[worker.cell], seconds=how.warm_seconds, outputs=int(outputs))

    for cell, reply in ask_all(team, how.call_at_once and not outputs, send).items():
        sides[cell].outputs = reply["outputs"]
        sides[cell].facts |= {key: reply[key] for key in ("first_call", "warm_calls")}


def measure_sides(
    processes: Processes,
    cells: Sequence[BuiltCell],
    task: Task,
    how: Plan,
    start: Start,
    limit: Limit,
    outputs: bool = False,
    has_run: bool = True,
) -> dict[str, Side]:
    """These cells' parts of a round, with their processes alive together. Raises Clash, WorkerError and OutOfTime.

    `has_run` says that they have been alive together before.
    """
    began, imported = time.monotonic(), processes.import_seconds
    cells, start = random.sample(cells, len(cells)), replace(start, at_once=how.start_at_once, patience=how.patience)
    sides = {built.cell.id: Side(built.cell.id, how.calls[built.cell.id]) for built in cells}
    with ExitStack() as stack:
        with beside_others(len(cells), how.start_at_once or not has_run):
            team = stack.enter_context(processes.team(cells, task, start, limit.deadline, limit.last))
        with beside_others(len(cells), how.call_at_once or not has_run):
            if how.warm:
                _warm(team, sides, how, outputs)
        in_turns = take_turns(team, sides, task, how)
        with beside_others(len(cells), how.start_at_once):
            finish(team, sides, how.start_at_once, loaded=False)
    elapsed = time.monotonic() - began
    for side in sides.values():
        side.shared_process, side.elapsed = processes.shared, elapsed / len(sides)
        side.start_seconds = max(0.0, elapsed - in_turns - (processes.import_seconds - imported)) / len(sides)
    return sides
