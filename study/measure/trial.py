"""The trial: a benchmark's first run in some cells. It shows the pace, the output and what is loaded.

Where the sides can be alive together, their processes go on to take turns, so the trial is also the first round.
"""

import math
import random
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, replace

from bumpbench.harness.protocol import Message
from bumpbench.images.errors import CellError
from bumpbench.matrix.units import known_unit
from bumpbench.study.model import Metric
from bumpbench.study.stats.slices import SLICE_FROM_SECONDS
from bumpbench.study.store.records import Round, Trial, parse_as

from .plan import equal_counts, plan, why_not_resident
from .processes import Processes
from .rounds import Side, finish, overlapping, round_of, take_turns
from .slicing import Overlap
from .state import RunState
from .tasks import Task, entry_name
from .verify import Survey, loaded_versions, mismatches, used_names
from .workers import BuiltCell, OutOfTime, Worker, WorkerError

TRIAL_WARM_SECONDS = 0.75
# Beside another side, a worker that sleeps this long, and three times as long as that side took, may wait for its lock.
BLOCKED_SECONDS = 2.0


@dataclass(frozen=True)
class Allotment:
    """The time that one benchmark's trial gets."""

    deadline: float
    warm_seconds: float
    # Seconds of turns for each side, and at most for all sides. Without a length, the trial is no round.
    length: float | None = None
    allowance: float = 0.0
    # A suite's imports serve all its benchmarks. They may go on until then, and move `deadline` back.
    import_deadline: float = 0.0


@dataclass
class Started:
    """A worker that has made its first call."""

    built: BuiltCell
    worker: Worker
    # Its replies so far.
    facts: Message
    seconds: float


def start(
    stack: ExitStack,
    processes: Processes,
    built: BuiltCell,
    task: Task,
    deadline: float,
    seed: int,
    idle_limit: float | None = None,
) -> Started:
    began, request = time.monotonic(), task.request(built)
    with ExitStack() as attempt:
        worker = attempt.enter_context(processes.worker(built, task, deadline, seed))
        worker.ask("open", task.setup_timeout, benchmark=request, seed=seed, idle_limit=idle_limit)
        opened = time.monotonic()
        facts = worker.ask("first", outputs=2, idle_limit=idle_limit) | {"start_seconds": opened - began}
        stack.push(attempt.pop_all())
    return Started(built, worker, facts, time.monotonic() - began)


def described(started: Started, task: Task) -> Trial:
    cell, facts = started.built.cell.id, started.facts
    metrics = [Metric(name, pattern.unit, pattern.higher_is_better) for name, pattern in task.entry.metrics.items()]
    metrics += [_own_metric(name, unit) for name, unit in facts["units"].items()]
    metrics += task.read(cell, facts["text"])
    record = parse_as(Trial, facts)
    return replace(record, cell=cell, benchmark=task.name, entry=entry_name(task.entry), metrics=tuple(metrics))


def _own_metric(name: str, written: str) -> Metric:
    """As in asv, lower is better, unless the unit is a rate."""
    unit = known_unit(written)
    return Metric(
        name,
        unit.kind if unit and unit.kind in ("s", "B") and unit.size == 1 else written,
        bool(unit and unit.higher_is_better),
    )


def trial(built: BuiltCell, task: Task, deadline: float) -> tuple[Trial, Survey]:
    """The trial in one cell, with nothing recorded. Also returns what the process reported about itself."""
    with closing(Processes()) as processes, ExitStack() as stack:
        started = start(stack, processes, built, task, deadline, processes.seed)
        started.facts |= started.worker.ask("settle", seconds=task.warmup or TRIAL_WARM_SECONDS)
        started.facts |= started.worker.ask("finish", loaded=True)
    return described(started, task), parse_as(Survey, started.facts)


class Tryout:
    """One benchmark's trial in some cells. It records what comes of it."""

    def __init__(self, state: RunState, task: Task, processes: Processes, allotment: Allotment) -> None:
        self.state, self.task, self.processes, self.allotment = state, task, processes, allotment
        self.seed, self.unrecorded_since = random.randrange(1, 2**32), time.monotonic()
        self.why_exclusive: str | None = None
        self.why_no_overlap: str | None = None
        self.round: Round | None = None
        # The cell that is being started, and since when.
        self.starting: tuple[str, float] | None = None
        self.waiting: list[BuiltCell] = []

    def run(self, cells: Sequence[str]) -> None:
        """Raises OutOfTime. The cells that had their trial by then keep it."""
        self.waiting = [self.state.built[cell] for cell in cells]
        clash = self._try_together()
        for built in list(self.waiting):
            began = time.monotonic()
            with ExitStack() as stack:
                try:
                    started = self._start(stack, built)
                except WorkerError as error:
                    self.state.fail(self.task, error)
                    continue
                # If it takes as long alone, it was not waiting for the other side.
                if clash and clash[0].cell == built.cell.id and time.monotonic() - began < clash[1]:
                    self.why_exclusive = f"it cannot run beside another side ({clash[0].reason})"
                self._complete([started], as_round=False)

    def _try_together(self) -> tuple[WorkerError, float] | None:
        """Take cells off the list for as long as they can be alive together.

        Returns a failure that may be the other sides' fault, and the time within which it must work alone to show that.
        """
        team: list[Started] = []
        waiting, clash = self.waiting, None
        with ExitStack() as stack:
            while waiting and self._has_room(team):
                limit = BLOCKED_SECONDS + 3 * max(each.seconds for each in team) if team else None
                began = time.monotonic()
                try:
                    team.append(self._start(stack, waiting[0], limit))
                except WorkerError as error:
                    if limit and error.status == "failed" and not error.its_own and error.cell not in self.task.errors:
                        clash = error, limit if time.monotonic() - began >= limit else math.inf
                        break
                    self.state.fail(self.task, error)
                except OutOfTime:
                    self._salvage(team)
                    raise
                waiting.pop(0)
            self._complete(team, as_round=not waiting)
        return clash

    def _start(self, stack: ExitStack, built: BuiltCell, idle_limit: float | None = None) -> Started:
        self.starting = built.cell.id, time.monotonic()
        deadline, began = self.allotment.deadline, time.monotonic()
        self.processes.preload([built], self.task, max(deadline, self.allotment.import_deadline), idle_limit)
        imports = time.monotonic() - began
        self.allotment = replace(self.allotment, deadline=min(deadline + imports, self.state.deadline))
        started = start(stack, self.processes, built, self.task, self.allotment.deadline, self.seed, idle_limit)
        started.seconds += imports
        started.facts["start_seconds"] += imports
        self.starting = None
        return started

    def _has_room(self, team: Sequence[Started]) -> bool:
        if not team:
            return True
        peaks = [each.facts["peak_memory"] for each in team]
        room = team[0].facts["available_memory"] + peaks[0]
        gpu = any(each.facts["gpu"] for each in team)
        return not why_not_resident(self.state.matrix.schedule, gpu, [*peaks, max(peaks)], room)

    def _salvage(self, team: Sequence[Started]) -> None:
        """One side used up the allotment. The others have answered, and keep their trial if the budget has room."""
        self.allotment = replace(self.allotment, deadline=self.state.deadline, warm_seconds=0.01)
        with suppress(OutOfTime):
            self._complete(team, as_round=False)

    def _complete(self, team: Sequence[Started], as_round: bool) -> None:
        """Warm the workers up, let them take turns if this is a round, and record it all."""
        try:
            if team:
                self._measure(team, as_round)
        except Overlap as overlap:
            self.why_no_overlap = str(overlap)
            self.waiting += [each.built for each in team]
        except WorkerError as error:  # the others begin again, alone
            self.state.fail(self.task, error)
            self.waiting += [each.built for each in team if each.built.cell.id != error.cell]

    def _measure(self, team: Sequence[Started], as_round: bool) -> None:
        task, allotment = self.task, self.allotment
        for each in team:
            each.worker.deadline = allotment.deadline
        self._settle(team)
        trials = {each.built.cell.id: described(each, task) for each in team}
        how = plan(task, trials, self.state.matrix.schedule, allotment.allowance, False, allotment.length)
        workers, sides = [each.worker for each in team], {cell: Side(how.calls[cell]) for cell in trials}
        as_round = as_round and allotment.length is not None and how.resident
        if as_round:
            as_round = time.monotonic() + sum(trial.seconds for trial in trials.values()) < allotment.deadline
        if as_round:
            self._even_out(team, trials)
            long_calls = len(team) > 1 and any(trial.seconds >= SLICE_FROM_SECONDS for trial in trials.values())
            how = replace(how, watched=long_calls and all(trial.sliceable for trial in trials.values()))
            began = time.monotonic()
            take_turns(workers, sides, task, how)
            in_turns = time.monotonic() - began
            self.unrecorded_since += in_turns
        replies = finish(workers, sides, loaded=True)
        for each in team:
            each.facts |= replies[each.built.cell.id]
            sides[each.built.cell.id].first_call = each.facts["first_call"] if how.warm else None
            self._record(each)
        if as_round and all(cell in self.state.built for cell in sides):
            self.round = round_of(task, how, sides, in_turns)
            self.state.record(self.round)

    def _settle(self, team: Sequence[Started]) -> None:
        """Sides with one thread each warm up at the same time, if there is a core for each."""
        together = len(team) > 1 and all(each.facts["one_thread"] and each.facts["cores"] >= len(team) for each in team)
        with overlapping(together):
            for some in [team] if together else [[each] for each in team]:
                for each in some:
                    each.worker.send("settle", seconds=self.task.warmup or self.allotment.warm_seconds)
                for each in some:
                    each.facts |= each.worker.receive()

    def _even_out(self, team: Sequence[Started], trials: dict[str, Trial]) -> None:
        """A benchmark may drift from call to call, so all sides are timed after the same number of calls."""
        made = {each.built.cell.id: each.facts["calls_made"] for each in team}
        wanted = equal_counts(made, trials)
        for each in team:
            if missing := wanted[each.worker.cell] - made[each.worker.cell]:
                each.worker.ask("turn", calls=missing)

    def _elapsed(self) -> float:
        since, self.unrecorded_since = self.unrecorded_since, time.monotonic()
        return self.unrecorded_since - since

    def _record(self, started: Started) -> None:
        state, built, seen = self.state, started.built, parse_as(Survey, started.facts)
        record = replace(described(started, self.task), elapsed=self._elapsed())
        record = replace(record, why_exclusive=self.why_exclusive, why_no_overlap=self.why_no_overlap)
        if self.task.entry.kind != "command":  # what a command loads is in processes of its own
            used, versions = used_names(seen), loaded_versions(seen, built.lock)
            record = replace(record, used=tuple(used), loaded={name: versions[name] for name in used})
        if wrong := mismatches(built.cell, built.lock, seen, built.existing):
            # The trial is marked too, so that a continued run repeats it.
            reason = f"in {self.task.name}, {'; '.join(wrong)}"
            record = replace(record, status="mismatch", reason=reason)
            state.set_aside(state.ledger.cells[record.cell], CellError("mismatch", reason))
        state.record(record)


def try_alone(state: RunState, task: Task, cells: Sequence[str]) -> None:
    """For a search: try the benchmark in those of the cells where it has not been tried. Raises OutOfTime."""
    for cell in state.untried(task, cells):
        state.progress.show("Searching", 0, 1, f"{task.name}: {cell}")
        with state.measuring(), closing(Processes()) as processes:
            allotment = Allotment(state.deadline, min(TRIAL_WARM_SECONDS, state.seconds_left / 8))
            Tryout(state, task, processes, allotment).run([cell])
