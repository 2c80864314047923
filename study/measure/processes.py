"""A fresh process for each round of a benchmark, without paying for a suite's imports each time."""

import random
import time
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from bumpbench.harness.protocol import DEFAULT_TIMEOUT

from .tasks import Task
from .workers import BuiltCell, OutOfTime, Worker, WorkerError, seeded


@dataclass
class Parent:
    key: Hashable
    worker: Worker
    # The benchmark that it has done the imports for, and whether it can still be forked after them.
    ready_for: str | None = None
    forkable: bool = False


class Processes:
    """The processes of one pass over some benchmarks.

    Each cell has one parent, which does the imports and forks a child for each benchmark. Children share their parent's
    luck, so a benchmark gets only one round from a pass. A parent that cannot be forked runs the benchmark itself.
    """

    def __init__(self, tasks: Sequence[Task] = (), for_trials: bool = False) -> None:
        """`tasks` are those that the pass will measure, in order."""
        # All sides get one seed. Their memory is then laid out alike, and a lucky layout helps them all.
        self.seed = random.randrange(1, 2**32)
        self.for_trials, self.import_seconds = for_trials, 0.0
        self._parents: dict[str, Parent] = {}
        self._last = {task.imports_key: task.name for task in tasks}

    def preload(self, cells: Sequence[BuiltCell], task: Task, deadline: float, idle_limit: float | None = None) -> None:
        """Do the benchmark's imports in these cells, all at once."""
        start, asked = time.monotonic(), []
        # The last benchmark needs no child.
        for_children = self._last.get(task.imports_key, task.name) != task.name
        try:
            for built in cells:
                request, parent = task.request(built), self._parent(built, task, deadline)
                if parent.ready_for != task.name:
                    options = {"seed": self.seed, "for_children": for_children, "for_trials": self.for_trials}
                    parent.worker.send(
                        "preload", task.setup_timeout, benchmark=request, idle_limit=idle_limit, **options
                    )
                    asked.append(parent)
            for parent in asked:
                parent.forkable, parent.ready_for = parent.worker.receive()["forkable"], task.name
        except BaseException:
            self.close([parent.worker.cell for parent in asked])
            raise
        finally:
            self.import_seconds += time.monotonic() - start

    def _parent(self, built: BuiltCell, task: Task, deadline: float) -> Parent:
        cell = built.cell.id
        if cell in self._parents and self._parents[cell].key != task.imports_key:
            self.close([cell])
        if cell not in self._parents:
            self._parents[cell] = Parent(task.imports_key, Worker(built, seeded(self.seed), task.timeout, deadline))
        parent = self._parents[cell]
        parent.worker.timeout, parent.worker.deadline = task.timeout or DEFAULT_TIMEOUT, deadline
        return parent

    @contextmanager
    def worker(self, built: BuiltCell, task: Task, deadline: float, seed: int) -> Iterator[Worker]:
        """A process in which the benchmark can be opened. It ends with the block."""
        self.preload([built], task, deadline)
        parent, forked = self._parents[built.cell.id], False
        worker = parent.worker
        try:
            if parent.forkable:
                forked = bool(worker.ask("fork", seed=seed))
            yield worker
        finally:
            parent.ready_for = None
            # After a failure the keeper has ended the child already.
            if forked and not (worker.pending or worker.failed):
                with suppress(WorkerError, OutOfTime):
                    worker.ask("end")
                forked = not worker.failed and time.monotonic() < worker.deadline
            if worker.pending or not forked:
                self.close([built.cell.id])

    def close(self, cells: Sequence[str] | None = None) -> None:
        """End the parents of these cells, or all."""
        names = list(self._parents) if cells is None else cells
        ending = [self._parents.pop(cell).worker for cell in names if cell in self._parents]
        for worker in ending:
            worker.dismiss()
        for worker in ending:
            worker.close()
