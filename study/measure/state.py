"""What the stages of a run share: its folder and ledger, its cells and benchmarks, and the time that is left."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from bumpbench.images.errors import CellError
from bumpbench.matrix.model import Matrix
from bumpbench.matrix.values import keep_labels
from bumpbench.study.judge.verdicts import Judge
from bumpbench.study.progress import Progress
from bumpbench.study.store.continuing import Watch
from bumpbench.study.store.folder import RunFolder, as_stored
from bumpbench.study.store.ledger import Ledger
from bumpbench.study.store.records import CellRecord, Check, Record, Round
from bumpbench.study.store.suite_records import SuitePass

from .tasks import Task
from .workers import BuiltCell, WorkerError


class RunState:
    def __init__(self, matrix: Matrix, folder: RunFolder, ledger: Ledger, progress: Progress) -> None:
        self.matrix, self.folder, self.ledger, self.progress = matrix, folder, ledger, progress
        keep_labels(label for cell in matrix.cells for label in (cell.id, *cell.axes.values()))
        self.watch, self.judge = Watch(matrix), Judge(ledger)
        # The cells that are built and verified, by id.
        self.built: dict[str, BuiltCell] = {}
        self.tasks: list[Task] = []
        # The suites and cells whose tests have been prepared.
        self.prepared: set[tuple[str, str]] = set()
        # The node or GPU, in a run that has several.
        self.place: str | None = None
        # Stands for the pass under way: the count of rounds before it.
        self.pass_number = 0
        # Whether the cells can reach a GPU.
        self.has_gpu = False
        # Benchmarks and cells that have had their trial, or have failed, since the run was last started.
        self._tried: set[tuple[str, str]] = set()
        # Of the budget: the seconds that are spent, and since when more are being spent.
        self._spent, self._since = 0.0, math.inf

    @property
    def seconds_left(self) -> float:
        """Seconds of measuring left. Building does not count."""
        return (self.matrix.budget or math.inf) - self._spent - max(0.0, time.monotonic() - self._since)

    @property
    def deadline(self) -> float:
        return time.monotonic() + self.seconds_left

    @contextmanager
    def measuring(self) -> Iterator[None]:
        """The time in this block is taken from the budget."""
        self._since = time.monotonic()
        try:
            yield
        finally:
            self._spent, self._since = self._spent + time.monotonic() - self._since, math.inf

    def spend(self, seconds: float) -> None:
        """Take time that was not measuring from the budget."""
        self._spent += seconds

    def untried(self, task: Task, cells: Sequence[str]) -> list[str]:
        """A benchmark that failed in an earlier start is tried again. One that ran keeps its trial."""
        ready = [cell for cell in cells if cell in self.built and (task.name, cell) not in self._tried]
        return [cell for cell in ready if not self.ledger.runs(cell, task.name)]

    def as_tried(self, task: Task, cells: Sequence[str]) -> Task:
        """The task, set up in the way that its earlier rounds were."""
        once = any(trial.settings.get("setup") == "once" for trial in self.ledger.trials(cells, task.name).values())
        return replace(task, setup_once=once or self.ledger.session.method == 1)

    def keep_apart(self, task: Task, cells: Sequence[str], why: str) -> None:
        """The sides have disturbed each other. At first they only stop working at the same time; then being alive."""
        for trial in self.ledger.trials(cells, task.name).values():
            limit = replace(trial, why_exclusive=why) if trial.why_no_overlap else replace(trial, why_no_overlap=why)
            self.record(replace(limit, elapsed=0.0))

    def record(self, record: Record, final: bool = True) -> None:
        """After a check that is not `final`, the benchmark may be tried again in that cell."""
        if isinstance(record, Round | SuitePass):
            self.watch.check()
        if isinstance(record, Round):
            record = replace(record, place=self.place, pass_number=self.pass_number)
        if isinstance(record, Check) and final:
            self._tried.add((record.benchmark, record.cell))
        self.folder.append(record)
        self.ledger.add(as_stored(record))

    def fail(self, task: Task, error: WorkerError, final: bool = True) -> None:
        """Record that the benchmark does not run in that cell."""
        log = self.folder.write_log(error.cell, task.name, error.log)
        check = Check(cell=error.cell, benchmark=task.name, status=error.status, reason=error.reason, log=log)
        self.record(check, final)

    def set_aside(self, cell: CellRecord, error: CellError) -> None:
        """Record that nothing can be measured in the cell."""
        log = self.folder.write_log(cell.id, "cell", error.log)
        self.record(replace(cell, status=error.status, reason=error.reason, log=log))
        self.built.pop(cell.id, None)
