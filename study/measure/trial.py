"""The trial: running a benchmark alone in a cell, to learn its pace, its output and what it loads."""

import random
import time
from collections.abc import Sequence
from dataclasses import replace

from bumpbench.images.errors import CellError
from bumpbench.matrix.units import known_unit
from bumpbench.study.model import Metric
from bumpbench.study.store.records import Trial, parse_as

from .state import RunState
from .tasks import Task, entry_name
from .verify import Survey, loaded_versions, mismatches, used_names
from .workers import NO_TIME, BuiltCell, OutOfTime, WorkerError, workers

TRIAL_WARM_SECONDS = 0.75


def trial(built: BuiltCell, task: Task, deadline: float) -> tuple[Trial, Survey]:
    """Returns the record, and what the process reported about itself. None of its times is evidence."""
    start, cell = time.monotonic(), built.cell.id
    request = task.request(built)
    with workers([built], task.timeout, deadline) as (worker,):
        worker.ask("open", task.setup_timeout, benchmark=request, seed=random.getrandbits(32))
        opened = time.monotonic()
        seconds = task.warmup or min(TRIAL_WARM_SECONDS, (deadline - opened) / 8)
        warm = worker.ask("warm", calls=0, seconds=seconds, outputs=2)
        finish = worker.ask("finish", loaded=True)
    metrics = [Metric(name, pattern.unit, pattern.higher_is_better) for name, pattern in task.entry.metrics.items()]
    metrics += [_own_metric(name, unit) for name, unit in warm["units"].items()]
    metrics += task.read(cell, warm["text"])
    seen = parse_as(Survey, finish)
    record = replace(
        parse_as(Trial, finish | warm | {"start_seconds": opened - start}),
        cell=cell,
        benchmark=task.name,
        entry=entry_name(task.entry),
        elapsed=time.monotonic() - start,
        metrics=tuple(metrics),
    )
    if task.entry.kind != "command":  # what a command loads is in processes of its own
        used, versions = used_names(seen), loaded_versions(seen, built.lock)
        record = replace(record, used=tuple(used), loaded={name: versions[name] for name in used})
    return record, seen


def _own_metric(name: str, written: str) -> Metric:
    """As in asv, lower is better, unless the unit is a rate."""
    unit = known_unit(written)
    return Metric(
        name,
        unit.kind if unit and unit.kind in ("s", "B") and unit.size == 1 else written,
        bool(unit and unit.higher_is_better),
    )


class Trials:
    """Gives benchmarks their trials, and records the outcome."""

    def __init__(self, state: RunState) -> None:
        self.state = state
        self._tried: set[tuple[str, str]] = set()

    def try_once(self, task: Task, cells: Sequence[str]) -> None:
        """Try the benchmark in the cells where it has not been tried. Raises OutOfTime."""
        state = self.state
        for cell in cells:
            if cell in state.built and (task.name, cell) not in self._tried and not state.ledger.runs(cell, task.name):
                state.progress.show("Searching", 0, 1, f"{task.name}: {cell}")
                self._try(task, state.built[cell], state.deadline)

    def try_all(self, wanted: Sequence[tuple[Task, str]], deadline: float, share: bool) -> list[tuple[Task, str]]:
        """With `share`, each gets an equal part of the time that is left. Returns those that ran out of time."""
        state, late = self.state, list[tuple[Task, str]]()
        for done, (task, cell) in enumerate(wanted):
            state.progress.show("Trying", done, len(wanted), task.name)
            now = time.monotonic()
            try:
                if late and late[-1][0] is task:  # it would run out of time in the next cell too
                    raise OutOfTime
                if cell in state.built:
                    self._try(task, state.built[cell], now + (deadline - now) / (len(wanted) - done if share else 1))
            except OutOfTime:
                late.append((task, cell))
                state.fail(task, WorkerError(cell, "skipped", NO_TIME))
        state.progress.show("Trying", len(wanted), len(wanted))
        return late

    def _try(self, task: Task, built: BuiltCell, deadline: float) -> None:
        state, cell = self.state, built.cell
        self._tried.add((task.name, cell.id))
        try:
            record, seen = trial(built, task, deadline)
        except WorkerError as error:
            state.fail(task, error)
            return
        if wrong := mismatches(cell, built.lock, seen, built.existing):
            # The trial is marked too, so that a continued run repeats it.
            reason = f"in {task.name}, {'; '.join(wrong)}"
            record = replace(record, status="mismatch", reason=reason)
            state.set_aside(state.ledger.cells[cell.id], CellError("mismatch", reason))
        state.record(record)
