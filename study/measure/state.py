"""What the stages of a run share: its folder and ledger, its cells and benchmarks, and the time that is left."""

import math
import time
from dataclasses import replace

from bumpbench.images.errors import CellError
from bumpbench.matrix.model import Matrix
from bumpbench.study.progress import Progress
from bumpbench.study.store.continuing import Watch
from bumpbench.study.store.folder import RunFolder
from bumpbench.study.store.ledger import Ledger
from bumpbench.study.store.records import CellRecord, Check, Record, Round

from .tasks import Task
from .workers import BuiltCell, WorkerError


class RunState:
    def __init__(self, matrix: Matrix, folder: RunFolder, ledger: Ledger, progress: Progress) -> None:
        self.matrix, self.folder, self.ledger, self.progress = matrix, folder, ledger, progress
        self.watch = Watch(matrix)
        # The cells that are built and verified, by id.
        self.built: dict[str, BuiltCell] = {}
        self.tasks: list[Task] = []
        # The node or GPU, in a run that has several.
        self.place: str | None = None
        self._spent_before = ledger.measuring_seconds

    @property
    def seconds_left(self) -> float:
        """Seconds of measuring left. Building does not count."""
        return (self.matrix.budget or math.inf) - (self.ledger.measuring_seconds - self._spent_before)

    @property
    def deadline(self) -> float:
        return time.monotonic() + self.seconds_left

    def record(self, record: Record) -> None:
        if isinstance(record, Round):
            self.watch.check()
            record = replace(record, place=self.place)
        self.folder.append(record)
        self.ledger.add(record)

    def fail(self, task: Task, error: WorkerError) -> None:
        """Record that the benchmark does not run in that cell."""
        log = self.folder.write_log(error.cell, task.name, error.log)
        self.record(Check(cell=error.cell, benchmark=task.name, status=error.status, reason=error.reason, log=log))

    def set_aside(self, cell: CellRecord, error: CellError) -> None:
        """Record that nothing can be measured in the cell."""
        log = self.folder.write_log(cell.id, "cell", error.log)
        self.record(replace(cell, status=error.status, reason=error.reason, log=log))
        self.built.pop(cell.id, None)
