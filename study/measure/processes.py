"""A process for each benchmark of a pass, with the imports paid for once."""

import random
import time
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from bumpbench.harness.protocol import DEFAULT_TIMEOUT

from .tasks import Task
from .workers import BuiltCell, OutOfTime, Worker, WorkerError, ask_all, seeded

# For tearing down the fixtures that a pass's tests have shared.
LEAVE_SECONDS = 10.0


@dataclass(frozen=True)
class Start:
    """How one benchmark's processes are started."""

    # Whether it may run in a forked child, and whether it may follow another benchmark in one process.
    may_fork: bool = False
    may_share: bool = False
    # Whether the sides import and set up at the same time.
    at_once: bool = True
    # Beside another side, a process that sleeps this long is taken to wait for that side's lock.
    patience: float | None = None
    for_trial: bool = False
    traced: bool = False


@dataclass
class Parent:
    key: Hashable
    worker: Worker
    forkable: bool = False
    has_imported: bool = False
    # Whether it has run a benchmark itself.
    used: bool = False


class Processes:
    """Each cell has one parent, which does the imports and forks a child for each benchmark.

    A parent that cannot be forked runs the benchmarks itself, one after another. Either way they share a memory layout
    and are not independent samples, so a benchmark gets only one round from a pass.
    """

    def __init__(self) -> None:
        # All sides get one seed. Their memory is then laid out alike, and a lucky layout helps them all.
        self.seed = random.randrange(1, 2**32)
        self.import_seconds = 0.0
        # Whether a process of the latest team had run another benchmark before.
        self.shared = False
        self._parents: dict[str, Parent] = {}

    def is_used(self, cell: str) -> bool:
        return cell in self._parents and self._parents[cell].used

    def _parent(self, built: BuiltCell, task: Task, start: Start) -> Parent:
        cell, known = built.cell.id, self._parents.get(built.cell.id)
        if known and (known.key != task.imports_key or (known.used and not (start.may_share and task.can_share))):
            self.close([cell])
        if cell not in self._parents:
            self._parents[cell] = Parent(task.imports_key, Worker(built, seeded(self.seed), task.timeout, 0.0))
        return self._parents[cell]

    @contextmanager
    def team(
        self, cells: Sequence[BuiltCell], task: Task, start: Start, deadline: float, last_moment: float
    ) -> Iterator[list[Worker]]:
        """Workers that have opened the benchmark. The imports move the deadline back, but not past `last_moment`."""
        requests, began = {built.cell.id: task.request(built) for built in cells}, time.monotonic()
        # Another cell's parent may hold a lock or a GPU, unless it can be forked.
        self.close([cell for cell, parent in self._parents.items() if cell not in requests and not parent.forkable])
        parents = [self._parent(built, task, start) for built in cells]
        team, forked, finished = [parent.worker for parent in parents], list[Worker](), False
        self.shared = any(parent.used for parent in parents)
        # After the imports, only fixtures that several tests share can take long. They may serve just this one.
        has_imported = all(parent.has_imported for parent in parents)
        end = min(deadline + (last_moment - began) / 8, last_moment) if has_imported else last_moment
        for worker in team:
            worker.timeout, worker.deadline = task.timeout or DEFAULT_TIMEOUT, end
            worker.idle_limit = start.patience if len(team) > 1 else None
        try:
            self._preload(parents, requests, task, start)
            seed, imports = random.randrange(1, 2**32), time.monotonic() - began
            self.import_seconds += imports
            for parent in parents:
                parent.worker.deadline = min(deadline + imports, last_moment)
                # A child runs a little differently from its parent, so all sides are forked or none is.
                if all(each.forkable for each in parents):
                    parent.worker.ask("fork", seed=seed)
                    forked.append(parent.worker)
            for parent in parents if not forked else ():
                parent.used, parent.forkable = True, False
            options = {"seed": seed, "traced": start.traced}
            ask_all(
                team, start.at_once, lambda w: w.send("open", task.setup_timeout, benchmark=requests[w.cell], **options)
            )
            yield team
            finished = True
        finally:
            self.close([worker.cell for worker in team if not self._recovers(worker, worker in forked, finished)])

    def _preload(
        self, parents: Sequence[Parent], requests: dict[str, dict[str, object]], task: Task, start: Start
    ) -> None:
        options = {"seed": self.seed, "for_children": start.may_fork and not self.shared, "for_trials": start.for_trial}
        options["traced"] = start.traced
        replies = ask_all(
            [parent.worker for parent in parents],
            start.at_once,
            lambda worker: worker.send("preload", task.setup_timeout, benchmark=requests[worker.cell], **options),
        )
        for parent in parents:
            parent.forkable, parent.has_imported = replies[parent.worker.cell]["forkable"], True

    @staticmethod
    def _recovers(worker: Worker, forked: bool, finished: bool) -> bool:
        """End the benchmark's child, if it has one. Returns whether the parent can serve another benchmark."""
        if worker.pending or worker.closed:
            return False
        if not forked:
            return finished or worker.status == "skipped"
        with suppress(WorkerError, OutOfTime):
            worker.deadline = time.monotonic() + LEAVE_SECONDS
            # After a failure the keeper has ended the child already.
            return worker.status != "ok" or bool(worker.ask("end"))
        return False

    def close(self, cells: Sequence[str] | None = None) -> None:
        """End the parents of these cells, or all."""
        ending = [self._parents.pop(cell).worker for cell in (list(self._parents) if cells is None else cells)]
        for worker in ending:
            worker.deadline, worker.idle_limit = time.monotonic() + LEAVE_SECONDS, None
        with suppress(WorkerError, OutOfTime):
            ask_all([worker for worker in ending if worker.is_idle], True, lambda worker: worker.send("leave"))
        for worker in ending:
            worker.dismiss()
        for worker in ending:
            worker.close()
