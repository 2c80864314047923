"""Measuring one round."""

import random
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from bumpbench.study.model import Description
from bumpbench.study.store.records import Round, RoundSide, parse_as

from .plan import Plan
from .tasks import Task
from .workers import BuiltCell, Worker, WorkerError, workers

# Timing a call in parts takes one more call, so it follows only one turn in this many.
TURNS_TO_A_SPLIT = 4


@dataclass
class _Side:
    """One cell's part of a round, while it is being measured."""

    calls: int
    seconds: list[float] = field(default_factory=list)
    waited: list[float] = field(default_factory=list)
    metrics: dict[str, list[list[float]]] = field(default_factory=dict)
    parts: dict[str, list[tuple[int, float]]] = field(default_factory=dict)
    throttled: list[int] = field(default_factory=list)
    outputs: list[Description] = field(default_factory=list)
    first_call: float | None = None
    warm_calls: int | None = None
    peak_memory: int | None = None
    gpu_memory: int | None = None
    other_gpu_processes: int = 0
    gpu_state: dict[str, float] = field(default_factory=dict)


def measure_round(built_cells: Sequence[BuiltCell], task: Task, how: Plan, outputs: bool, deadline: float) -> Round:
    start = time.monotonic()
    order = random.sample(built_cells, len(built_cells))
    # All sides get one seed. Their memory is then laid out alike, and a lucky layout helps them all.
    seed, core = random.randrange(1, 2**32), random.randrange(2**16)
    # A command is a fresh process at every turn, so its workers are only launchers and can all stay.
    resident = how.why_processes is None or task.entry.kind == "command"
    sides = {built.cell.id: _Side(how.calls[built.cell.id]) for built in order}
    for together in [order] if resident else [[built] for built in order]:
        with workers(together, task.timeout, deadline, seed) as team:
            for built, worker in zip(together, team, strict=True):
                worker.send("open", task.setup_timeout, benchmark=task.request(built), seed=seed)
            for worker in team:
                worker.receive()
            for worker in team:
                if how.pinned:
                    worker.ask("pin", cores=[core])
                if how.warm:
                    _warm(worker, sides[worker.cell], task, how, outputs)
            for number in range(how.turns):
                for worker in random.sample(team, len(team)):
                    _take_turn(worker, sides[worker.cell], task, number)
            _finish(team, sides)
    return Round(
        benchmark=task.name,
        at=round(time.time(), 3),
        elapsed=time.monotonic() - start,
        schedule="processes" if how.why_processes else "turns",
        why_processes=how.why_processes,
        pinned=how.pinned,
        cells={cell: parse_as(RoundSide, vars(side)) for cell, side in sides.items()},
    )


def _warm(worker: Worker, side: _Side, task: Task, how: Plan, outputs: bool) -> None:
    warm = worker.ask("warm", calls=how.warm_calls[worker.cell], seconds=task.warmup or 0, outputs=int(outputs))
    side.first_call, side.outputs, side.warm_calls = warm["first_call"], warm["outputs"], warm["warm_calls"]


def _take_turn(worker: Worker, side: _Side, task: Task, number: int) -> None:
    reply = worker.ask("turn", calls=side.calls, split=not number % TURNS_TO_A_SPLIT)
    side.seconds.append(round(reply["seconds"], 9))
    side.waited.append(round(reply["waited"], 9))
    read = {metric.name: values for metric, values in task.read(worker.cell, reply.get("text")).items()}
    metrics = reply.get("metrics", {}) | read
    if number and metrics.keys() != side.metrics.keys():
        changed = min(metrics.keys() ^ side.metrics.keys())
        raise WorkerError(worker.cell, "failed", f"only some runs of the command report '{changed}'")
    if not number and "outputs" in reply:
        side.outputs = reply["outputs"]
    for name, values in metrics.items():
        side.metrics.setdefault(name, []).append(values)
    for name, seconds in reply.get("parts", {}).items():
        side.parts.setdefault(name, []).append((number, round(seconds, 12)))
    if reply.get("throttled"):
        side.throttled.append(number)


def _finish(team: Sequence[Worker], sides: Mapping[str, _Side]) -> None:
    replies = {worker.cell: worker.ask("finish", loaded=False) for worker in team}
    own = sum("gpu_processes" in reply for reply in replies.values())
    for cell, reply in replies.items():
        side = sides[cell]
        side.peak_memory, side.gpu_memory = reply["peak_memory"], reply.get("gpu_memory")
        side.gpu_state = reply.get("gpu_state", {})
        side.other_gpu_processes = max(0, reply.get("gpu_processes", 0) - own)
