"""A run from start to end: lock, build, verify, try, measure."""

import datetime
import math
import os
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace

from filelock import FileLock, Timeout

from bumpbench.images.backends.interface import Backend
from bumpbench.images.cache import digest
from bumpbench.images.errors import CellError, EngineError
from bumpbench.images.gpus import for_machine
from bumpbench.images.lock import Lock
from bumpbench.images.sizes import check_fits
from bumpbench.images.threads import thread_pool
from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.model import Cell, Matrix
from bumpbench.study.model import Findings, Record
from bumpbench.study.progress import Progress
from bumpbench.study.results.findings import findings, intact
from bumpbench.study.stats.sequential import critical
from bumpbench.study.store import continuing
from bumpbench.study.store.folder import RunFolder
from bumpbench.study.store.ledger import Ledger

from .claims import claimed
from .environments import build_cells, lock_cells, probe, with_locks
from .machine import describe_machine
from .rounds import trial
from .scheduler import Scheduler
from .tasks import Reader, Task, discover, file_tasks, named_apart, select, source_name
from .verify import mismatches
from .workers import NO_TIME, OutOfTime, Subject, WorkerError

# A search that goes on from the comparison of the matrix's cells, with cells of its own choice.
Inquiry = Callable[["Experiment"], None]
# Of a budget, what that first comparison may take.
OPENING_SHARE = 0.5
CONTINUES = "The same command with the same --out continues it."


@dataclass(frozen=True)
class Executor:
    """Has jobs measure the groups of the built cells. Returns notes for the report."""

    name: str
    run: Callable[["Experiment", dict[str, Subject]], list[str]]


@dataclass(frozen=True)
class Request:
    matrix: Matrix
    folder: RunFolder
    command: str  # that repeats the run
    only: Sequence[str] = ()
    # An earlier run whose locks are used in place of resolving.
    locks_from: RunFolder | None = None
    inquiry: Inquiry | None = None
    reader: Reader | None = None
    executor: Executor | None = None


class Experiment:
    def __init__(self, request: Request, backend: Backend, progress: Progress) -> None:
        self.request, self.backend, self.progress = request, backend, progress
        self.matrix, self.folder = for_machine(request.matrix, backend.gpus()), request.folder
        with intact(self.folder):
            self.ledger = Ledger(self.folder.records())
        # With nothing measured, and no job that may be measuring, there is nothing to mix up, so it starts afresh.
        self.continues = bool(
            self.ledger.rounds or (self.ledger.session.get("executor") == "slurm" and not self.ledger.end)
        )
        self.watch = continuing.Watch(self.matrix)
        if not self.continues:
            self.ledger = Ledger()
        self.place: str | None = None
        self.definitions = {cell.id: continuing.definition(cell, self.matrix) for cell in self.matrix.cells}
        self.subjects: dict[str, Subject] = {}
        self.tasks: list[Task] = []
        # For each of the matrix's benchmarks, by cell: what its file holds.
        self._found: list[dict[str, list[Record] | WorkerError]] = [{} for _ in self.matrix.benchmarks]
        self._spent_before = self.ledger.measuring_seconds
        self._tried: set[tuple[str, str]] = set()

    @property
    def seconds_left(self) -> float:
        """Of the budget, which building does not draw on."""
        return (self.matrix.budget or math.inf) - (self.ledger.measuring_seconds - self._spent_before)

    @property
    def deadline(self) -> float:
        return time.monotonic() + self.seconds_left

    def run(self) -> Findings:
        session = self._session()
        if self.continues:
            continuing.check_continues(self.ledger, session, self.definitions, self.folder.path)
            self.progress.say(f"Continuing {self.folder.path}, which has {len(self.ledger.rounds)} rounds.")
        locks = lock_cells(self.matrix, self.backend, self.progress, self._kept_locks())
        check_fits(self.backend.needs(with_locks(self.matrix.cells, locks)))
        self.folder.create()
        try:
            with FileLock(self.folder.path / ".lock", timeout=0):
                return self._run(session, locks)
        except Timeout:
            raise BadInput(f"another run is writing to {self.folder.path}. Wait, or give another --out.") from None

    def _run(self, session: Record, locks: Mapping[str, Lock | CellError]) -> Findings:
        self.folder.drop_torn_line()
        for part in () if self.continues else self.folder.parts():  # none of them holds a round
            part.unlink()
        self.record(session)
        notes, interrupted, cost = list[str](), True, {}
        try:
            if self.request.executor:
                notes += self._hand_out(self.request.executor, locks)
            else:
                self.prepare(self.matrix.cells, locks)
                wall, cpu = time.monotonic(), time.process_time()
                notes += self.measure()
                cost = {"wall_seconds": time.monotonic() - wall, "own_cpu_seconds": time.process_time() - cpu}
            interrupted = False
        except KeyboardInterrupt:
            notes.append(f"The run was interrupted. {CONTINUES}")
        except continuing.Changed as error:
            notes.append(f"The run ended early: {error}. Put it back to continue, or give another --out.")
        except EngineError as error:
            notes.append(f"The run ended early: {error}. {CONTINUES}")
        if self.request.executor:
            self.ledger = Ledger(self.folder.records())
        if notes or self.ledger.finished or not self.request.executor:  # a detached run has not ended
            self.record({"kind": "end", "interrupted": interrupted, "notes": notes, **cost})
        return findings(self.ledger)

    def _hand_out(self, executor: Executor, locks: Mapping[str, Lock | CellError]) -> list[str]:
        built = self._build(self.matrix.cells, locks)
        for cell in self.matrix.cells:  # its job's record comes later, and replaces this one
            outcome = built[cell.id]
            error = outcome if isinstance(outcome, CellError) else CellError("skipped", "its job has not run")
            self._record_cell(cell, locks[cell.id], outcome, {}, error)
        return executor.run(self, {cell: subject for cell, subject in built.items() if isinstance(subject, Subject)})

    def measure(self, claim: bool = True) -> list[str]:
        """Returns notes for the report."""
        with claimed(self.backend.gpus(), self.progress) if claim else nullcontext():
            inquiry = self.request.inquiry
            cut_short = self._measure(self.tasks, OPENING_SHARE if inquiry else 1)
            if inquiry:
                inquiry(self)
            if inquiry and cut_short and not self.ledger.answers:  # nothing to look into yet, so the rest is theirs too
                cut_short = self._measure(self.tasks, 1)
                inquiry(self)
        return [f"The budget of {self.matrix.budget:g} s ended the measuring."] if cut_short else []

    def record(self, record: Record) -> None:
        if record["kind"] == "round":
            self.watch.check()
            record = record | {"place": self.place} if self.place else record
        self.folder.append(record)
        self.ledger.add(record)

    def _session(self) -> Record:
        matrix, ledger = self.matrix, self.ledger
        rules = matrix.threshold, matrix.thresholds, list(self.request.only)
        work = digest(list(self.definitions), matrix.groups(), self.watch.fingerprints, rules)
        # Jobs that are done stay so until all are, or until there is other work for them.
        again = bool(ledger.finished and ledger.end) or work != ledger.session.get("work", work)
        return {
            "kind": "session",
            "fresh": not self.continues,
            "executor": self.request.executor and self.request.executor.name,
            "work": work,
            "batch": ledger.session.get("batch", 0) + again,
            "title": matrix.title,
            "command": self.request.command,
            "started": datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
            "backend": self.backend.name,
            "machine": describe_machine(self.backend.gpus()),
            "axes": list(matrix.axes),
            "compare_axis": matrix.compare_axis,
            "cells": {cell.id: dict(cell.axes) for cell in matrix.cells},
            "groups": matrix.groups(),
            "threshold": matrix.threshold,
            "memory_threshold": matrix.memory_threshold,
            "tolerances": {
                source_name(each): matrix.tolerance if each.tolerance is None else each.tolerance
                for each in matrix.benchmarks
            },
            "thresholds": dict(matrix.thresholds),
            "source_thresholds": {source_name(each): each.threshold for each in matrix.benchmarks if each.threshold},
            "accept": dict(matrix.accept),
            "fingerprints": self.watch.fingerprints,
            "notes": list(matrix.notes),
            "inquiry": self.request.inquiry is not None,
        }

    def _kept_locks(self) -> Mapping[str, Lock | CellError]:
        if self.continues:
            return continuing.own_locks(self.folder, self.ledger, self.matrix)
        return continuing.locks_of_run(self.request.locks_from, self.matrix) if self.request.locks_from else {}

    def extend(self, cells: Sequence[Cell]) -> None:
        """Lock, build and verify those of the cells that the run does not have yet."""
        fresh = tuple({cell.id: cell for cell in cells if cell.id not in self.definitions}.values())
        if not fresh:
            return
        more = for_machine(replace(self.matrix, cells=fresh), self.backend.gpus())
        definitions = {cell.id: continuing.definition(cell, more) for cell in fresh}
        continuing.check_continues(self.ledger, self.ledger.session, definitions, self.folder.path)
        self.definitions |= definitions
        kept, beside = continuing.own_locks(self.folder, self.ledger, more), [s.lock for s in self.subjects.values()]
        locks = lock_cells(more, self.backend, self.progress, kept, beside)
        check_fits(self.backend.needs(with_locks(more.cells, locks)))
        self.record({"kind": "more", "cells": {cell.id: dict(cell.axes) for cell in fresh}})
        self.prepare(more.cells, locks)

    def _build(self, cells: Sequence[Cell], locks: Mapping[str, Lock | CellError]) -> dict[str, Subject | CellError]:
        for name, lock in locks.items():
            if isinstance(lock, Lock) and not self.folder.part:
                self.folder.write_lock(name, lock)
        return build_cells(cells, locks, self.backend, self.progress)

    def prepare(self, cells: Sequence[Cell], locks: Mapping[str, Lock | CellError]) -> None:
        built = self._build(cells, locks)
        subjects = [subject for subject in built.values() if isinstance(subject, Subject)]
        self.progress.show("Verifying", 0, len(subjects))
        with thread_pool(os.cpu_count()) as pool:
            probes = {subject.cell.id: pool.submit(probe, subject, self.backend) for subject in subjects}
            pool.submit(critical, 1, 0.05)  # imports SciPy now, so that it is not done between two rounds
            for cell in cells:
                outcome = built[cell.id]
                loaded, error = probes[cell.id].result() if isinstance(outcome, Subject) else ({}, outcome)
                self._record_cell(cell, locks[cell.id], outcome, loaded, error)
            self.progress.show("Verifying", len(subjects), len(subjects))
            tasks = []
            for benchmark, found in zip(self.matrix.benchmarks, self._found, strict=True):
                if benchmark.kind == "file":
                    new = [each for name, each in self.subjects.items() if name not in found]
                    jobs = {each.cell.id: pool.submit(discover, each, benchmark) for each in new}
                    found |= {name: job.result() for name, job in jobs.items()}
                    tasks += file_tasks(benchmark, found)
                else:
                    limits = benchmark.timeout, benchmark.warmup
                    tasks.append(Task(benchmark.name, benchmark, *limits, reader=self.request.reader))
        self.tasks = select(named_apart(tasks), self.request.only)

    def _record_cell(
        self,
        cell: Cell,
        lock: Lock | CellError,
        built: Subject | CellError,
        loaded: Mapping[str, str],
        error: CellError | None,
    ) -> None:
        earlier = self.ledger.cells.get(cell.id, {})
        if earlier.get("status") == "ok" and not error and earlier["loaded"] != loaded:
            changed = [name for name in earlier["loaded"] | loaded if earlier["loaded"].get(name) != loaded.get(name)]
            raise continuing.refusal(self.folder.path, f"the cell {cell.id} now loads another {changed[0]}")
        record: Record = {
            "kind": "cell",
            "id": cell.id,
            "status": "ok",
            "definition": self.definitions[cell.id],
            "lock": lock.key if isinstance(lock, Lock) else None,
            "packages": lock.all_versions if isinstance(lock, Lock) else {},
            "environment": built.environment.name if isinstance(built, Subject) else None,
            "loaded": loaded,
            "notes": cell.notes,
        }
        if error:
            self._set_aside(record, error)
        elif isinstance(built, Subject):
            self.subjects[cell.id] = built
            self.record(record)

    def _set_aside(self, record: Record, error: CellError) -> None:
        log = self.folder.write_log(record["id"], "cell", error.log)
        self.record(record | {"status": error.status, "reason": error.reason, "log": log})
        self.subjects.pop(record["id"], None)

    def _measure(self, tasks: Sequence[Task], share: float) -> bool:
        """With that share of what is left of the budget. Returns whether that ended it."""
        deadline = time.monotonic() + self.seconds_left * share

        def schedule(until: float) -> bool:
            return self.scheduler(until).run(self.matrix.groups(), tasks)

        # A benchmark that failed is tried again; one that ran keeps its pace, so that its rounds stay alike.
        wanted = [(task, cell) for task in tasks for cell in self.subjects if not self.ledger.runs(cell, task.name)]
        late = self._try_all(wanted, deadline, share=len(tasks) > 1)
        if late:  # those that outran their share of the budget wait until the others have had theirs
            schedule((time.monotonic() + deadline) / 2)
            late = self._try_all(late, deadline, share=False)
        return schedule(deadline) or bool(late)

    def scheduler(self, deadline: float, most_rounds: int | None = None) -> Scheduler:
        ledger, schedule = self.ledger, self.matrix.schedule
        return Scheduler(ledger, self.subjects, self.record, self.fail, self.progress, schedule, deadline, most_rounds)

    def try_once(self, task: Task, cells: Sequence[str]) -> None:
        """Give the benchmark its trial in the cells that have had none. Raises OutOfTime."""
        for cell in cells:
            if cell in self.subjects and (task.name, cell) not in self._tried and not self.ledger.runs(cell, task.name):
                self.progress.show("Searching", 0, 1, f"{task.name}: {cell}")
                self._try(task, self.subjects[cell], self.deadline)

    def _try_all(self, wanted: Sequence[tuple[Task, str]], deadline: float, share: bool) -> list[tuple[Task, str]]:
        """Returns those that ran out of time."""
        late: list[tuple[Task, str]] = []
        for done, (task, cell) in enumerate(wanted):
            self.progress.show("Trying", done, len(wanted), task.name)
            now = time.monotonic()
            try:
                if late and late[-1][0] is task:  # it would do the same in the next cell
                    raise OutOfTime
                if cell in self.subjects:
                    self._try(task, self.subjects[cell], now + (deadline - now) / (len(wanted) - done if share else 1))
            except OutOfTime:
                late.append((task, cell))
                self.fail(task, WorkerError(cell, "skipped", NO_TIME))
        self.progress.show("Trying", len(wanted), len(wanted))
        return late

    def _try(self, task: Task, subject: Subject, deadline: float) -> None:
        cell = subject.cell
        self._tried.add((task.name, cell.id))
        try:
            check, seen = trial(subject, task, deadline)
        except WorkerError as error:
            self.fail(task, error)
            return
        check["source"] = source_name(task.source)
        if wrong := mismatches(cell, subject.lock, seen, subject.existing):
            # The check is marked too, so that a continued run tries it again rather than trust it.
            check |= {"status": "mismatch", "reason": f"in {task.name}, {'; '.join(wrong)}"}
            self._set_aside(self.ledger.cells[cell.id], CellError("mismatch", check["reason"]))
        self.record({"kind": "check", "cell": cell.id, "benchmark": task.name, **check})

    def fail(self, task: Task, error: WorkerError) -> None:
        log = self.folder.write_log(error.cell, task.name, error.log)
        outcome = {"status": error.status, "reason": error.reason, "log": log}
        self.record({"kind": "check", "cell": error.cell, "benchmark": task.name, **outcome})
