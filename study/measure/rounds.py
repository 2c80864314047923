"""Measuring: the trial that comes before a benchmark's rounds, and one round."""

import math
import random
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass

from bumpbench.matrix.units import known_unit
from bumpbench.study.model import Metric, Record

from .tasks import Task
from .verify import loaded_versions, used_names
from .workers import Subject, Worker, WorkerError, workers

# Long enough to hide the cold caches after a switch, short enough that both sides meet the same noise.
TURN_SECONDS = 0.004
# Of turns, for each side. Long rounds meet rare slow calls. Brief ones buy more processes in the same time, and it is
# the offsets of processes, not the noise of calls, that an interval is wide from.
LONG_ROUND_SECONDS, BRIEF_ROUND_SECONDS = 0.2, 0.05
# With fewer turns, a slowdown of every tenth call would miss most rounds.
FEW_TURNS = 10
MOST_TURNS = 100
LONGEST_ROUND_SECONDS = 3.0  # for each side; slow calls get fewer than FEW_TURNS
TRIAL_WARM_SECONDS = 0.75
MEMORY_HEADROOM = 0.8
# A step in parts is a step more, so only so many turns are followed by one.
TURNS_TO_A_SPLIT = 4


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


def trial(subject: Subject, task: Task, deadline: float) -> tuple[Record, Record]:
    """Run the benchmark alone, to learn its pace, its output and what it loads. None of its times is evidence.

    Returns the check record and what the process reported about itself.
    """
    start = time.monotonic()
    request = task.request(subject)
    with workers([subject], task.timeout, deadline) as (worker,):
        worker.ask("open", task.setup_timeout, benchmark=request, seed=random.getrandbits(32))
        opened = time.monotonic()
        warm = worker.ask(
            "warm", calls=0, seconds=task.warmup or min(TRIAL_WARM_SECONDS, (deadline - opened) / 8), outputs=2
        )
        seen = worker.ask("finish", loaded=True)
    record = warm | {key: seen.get(key) for key in ("peak_memory", "gpu_memory", "available_memory", "effective")}
    record |= {"start_seconds": opened - start, "elapsed": time.monotonic() - start}
    metrics = [Metric(name, pattern.unit, pattern.higher_is_better) for name, pattern in task.source.metrics.items()]
    metrics += [_own_metric(name, unit) for name, unit in warm["units"].items()]
    metrics += task.read(subject.cell.id, record.pop("text"))
    del record["units"]
    record["metrics"] = list(map(asdict, metrics))
    if task.source.kind != "command":  # what a command loads is in processes of its own
        used = used_names(seen)
        versions = loaded_versions(seen, subject.lock)
        record |= {"used": used, "loaded": {name: versions[name] for name in used}}
    return record, seen


def _own_metric(name: str, written: str) -> Metric:
    """As in asv, lower is better, unless the unit is a rate."""
    unit = known_unit(written)
    return Metric(
        name,
        unit.kind if unit and unit.kind in ("s", "B") and unit.size == 1 else written,
        bool(unit and unit.higher_is_better),
    )


def _why_processes(task: Task, checks: Sequence[Record], schedule: str) -> str | None:
    if task.source.kind == "command":
        return "the benchmark is a whole command"
    if schedule != "auto":
        return "the matrix file asks for it" if schedule == "processes" else None
    if any(check["gpu"] for check in checks):
        return "that is the default on a GPU"
    room = min(check["available_memory"] + check["peak_memory"] for check in checks)
    if len(checks) > 1 and sum(check["peak_memory"] for check in checks) > MEMORY_HEADROOM * room:
        return "the workers do not fit in memory together"
    return None


def plan(task: Task, checks: Mapping[str, Record], schedule: str, allowance: float, brief: bool) -> Plan:
    """`allowance` is the time that the turns of a round should not exceed, for the budget's sake."""
    pace = {cell: max(check["seconds"], 1e-9) for cell, check in checks.items()}
    slowest = max(pace.values())
    # Sides of like speed make the same number of calls, so that a fixed cost per turn weighs alike on both.
    calls = {
        cell: (checks[cell].get("calls") or 1)
        if checks[cell]["single"]
        else max(1, round(TURN_SECONDS / (slowest if slowest < 2 * own else own)))
        for cell, own in pace.items()
    }
    turn = sum(max(calls[cell] * pace[cell], check.get("cost", 0)) for cell, check in checks.items()) / len(checks)
    start = max(check["start_seconds"] + check["first_call"] for check in checks.values())
    # A round that is dear to start is worth staying in for longer.
    length = max(BRIEF_ROUND_SECONDS if brief else LONG_ROUND_SECONDS, start / 4)
    turns = max(FEW_TURNS, min(MOST_TURNS, FEW_TURNS * round(length / turn / FEW_TURNS)))
    # A slow call that comes by count comes at the same place in every fresh process, so a round must get that far.
    turns = max(turns, *(math.ceil(1.5 * check["spike_after"] / calls[cell]) for cell, check in checks.items()))
    turns = max(1, min(turns, int(min(LONGEST_ROUND_SECONDS, allowance / len(checks)) / turn)))
    if task.source.kind == "command" or any(check.get("cost") for check in checks.values()):
        turns = min(turns, FEW_TURNS)
    timed = all(check.get("timed", True) for check in checks.values())
    return Plan(
        warm=timed and task.source.kind != "command",
        calls=calls,
        # A margin over what was needed before.
        warm_calls={cell: min(2 * check["warm_calls"], check["warm_calls"] + 5) for cell, check in checks.items()},
        turns=turns if timed else 1,
        pinned=not any(check["threaded"] or check["gpu"] for check in checks.values()),
        why_processes=_why_processes(task, list(checks.values()), schedule),
        seconds=start + len(checks) * ((turns + 2) * turn + (task.warmup or 0)),
    )


def measure_round(subjects: Sequence[Subject], task: Task, how: Plan, outputs: bool, deadline: float) -> Record:
    start = time.monotonic()
    order = random.sample(subjects, len(subjects))
    # One seed for all sides: where their memory lies alike, they then share a round's luck instead of adding to it.
    seed, core = random.randrange(1, 2**32), random.randrange(2**16)
    # A command is a fresh process at every turn, so its workers are only launchers and can all stay.
    resident = how.why_processes is None or task.source.kind == "command"
    sides: dict[str, Record] = {}
    for together in [order] if resident else [[subject] for subject in order]:
        with workers(together, task.timeout, deadline, seed) as team:
            for subject, worker in zip(together, team, strict=True):
                worker.send("open", task.setup_timeout, benchmark=task.request(subject), seed=seed)
            for worker in team:
                worker.receive()
            for worker in team:
                if how.pinned:
                    worker.ask("pin", cores=[core])
                sides[worker.cell] = _warm(worker, task, how, outputs)
            _take_turns(team, task, how, sides)
            ends = {worker.cell: worker.ask("finish", loaded=False) for worker in team}
            own = sum("gpu_processes" in ended for ended in ends.values())
            for cell, ended in ends.items():
                sides[cell] |= {key: ended[key] for key in ("peak_memory", "gpu_memory") if key in ended}
                if (others := ended.get("gpu_processes", 0) - own) > 0:
                    sides[cell]["other_gpu_processes"] = others
    return {
        "kind": "round",
        "benchmark": task.name,
        "at": round(time.time(), 3),
        "elapsed": time.monotonic() - start,
        "schedule": "processes" if how.why_processes else "turns",
        "why": how.why_processes,
        "pinned": how.pinned,
        "cells": sides,
    }


def _warm(worker: Worker, task: Task, how: Plan, outputs: bool) -> Record:
    side: Record = {"calls": how.calls[worker.cell], "seconds": [], "waited": [], "metrics": {}}
    if how.warm:
        warm = worker.ask("warm", calls=how.warm_calls[worker.cell], seconds=task.warmup or 0, outputs=int(outputs))
        side |= {key: warm[key] for key in ("first_call", "outputs", "warm_calls")}
    return side


def _take_turns(team: Sequence[Worker], task: Task, how: Plan, sides: Mapping[str, Record]) -> None:
    for number in range(how.turns):
        for worker in random.sample(team, len(team)):
            side = sides[worker.cell]
            reply = worker.ask("turn", calls=side["calls"], split=not number % TURNS_TO_A_SPLIT)
            side["seconds"].append(round(reply["seconds"], 9))
            side["waited"].append(round(reply["waited"], 9))
            read = {metric.name: values for metric, values in task.read(worker.cell, reply.get("text")).items()}
            metrics = reply.get("metrics", {}) | read
            if number and metrics.keys() != side["metrics"].keys():
                changed = min(metrics.keys() ^ side["metrics"].keys())
                raise WorkerError(worker.cell, "failed", f"only some runs of the command report '{changed}'")
            if not number and "outputs" in reply:
                side["outputs"] = reply["outputs"]
            for name, values in metrics.items():
                side["metrics"].setdefault(name, []).append(values)
            for name, seconds in reply.get("parts", {}).items():
                side.setdefault("parts", {}).setdefault(name, []).append([number, round(seconds, 12)])
            if reply.get("throttled"):
                side.setdefault("throttled", []).append(number)
