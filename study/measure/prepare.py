"""Getting cells ready to measure: build them, verify their labels, and find the benchmarks in them."""

import os
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import replace

from bumpbench.images.backends.interface import Backend
from bumpbench.images.errors import CellError
from bumpbench.images.gpus import for_machine
from bumpbench.images.lock import Lock
from bumpbench.images.sizes import check_fits
from bumpbench.images.threads import thread_pool
from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.model import Cell
from bumpbench.matrix.thresholds import is_skipped
from bumpbench.study.model import differing
from bumpbench.study.stats.sequential import load_distributions
from bumpbench.study.store import continuing
from bumpbench.study.store.records import CellRecord, MoreCells

from .environments import build_cells, lock_cells, with_locks
from .state import RunState
from .tasks import Found, Reader, Task, discover, file_tasks, named_apart, select
from .verify import Verified, verify
from .workers import BuiltCell, WorkerError

Locks = Mapping[str, Lock | CellError]


class Preparation:
    """Fills the state's `built` and `tasks`."""

    def __init__(self, state: RunState, backend: Backend, only: Sequence[str], reader: Reader | None) -> None:
        self.state, self.backend, self.only, self.reader = state, backend, only, reader
        self.definitions = {cell.id: continuing.definition(cell, state.matrix) for cell in state.matrix.cells}
        # For each [[benchmark]] entry, by cell: what its file holds.
        self._found: list[dict[str, list[Found] | WorkerError]] = [{} for _ in state.matrix.benchmarks]

    def prepare(self, cells: Sequence[Cell], locks: Locks) -> None:
        outcomes, progress = self._build(cells, locks), self.state.progress
        ready = [built for built in outcomes.values() if isinstance(built, BuiltCell)]
        progress.show("Verifying", 0, len(ready))
        with thread_pool(os.cpu_count()) as pool:
            probes = {built.cell.id: pool.submit(verify, built, self.backend) for built in ready}
            pool.submit(load_distributions)  # now, so that it is not done between two rounds
            for cell in cells:
                outcome = outcomes[cell.id]
                found = probes[cell.id].result() if isinstance(outcome, BuiltCell) else Verified(error=outcome)
                self._record_cell(cell, locks[cell.id], outcome, found)
            progress.show("Verifying", len(ready), len(ready))
            has_tests = any(each.tests for each in self.state.matrix.benchmarks)
            tasks = select(named_apart(self._find_tasks(pool)), self.only, has_tests)
        self.state.tasks = [task for task in tasks if not is_skipped(task.name, self.state.matrix.skip)]
        if tasks and not (self.state.tasks or has_tests):
            raise BadInput(f"`skip` in {self.state.matrix.origin} leaves nothing to measure. Take a name out of it.")

    def build_for_jobs(self, locks: Locks) -> dict[str, BuiltCell]:
        """Build the matrix's cells. Each job verifies its own, and its records replace the ones written here."""
        cells = self.state.matrix.cells
        outcomes = self._build(cells, locks)
        for cell in cells:
            outcome = outcomes[cell.id]
            error = outcome if isinstance(outcome, CellError) else CellError("skipped", "its job has not run")
            self._record_cell(cell, locks[cell.id], outcome, Verified(error=error))
        return {cell: built for cell, built in outcomes.items() if isinstance(built, BuiltCell)}

    def extend(self, cells: Sequence[Cell]) -> None:
        """Lock and prepare those of a search's cells that the run does not have yet."""
        state = self.state
        fresh = tuple({cell.id: cell for cell in cells if cell.id not in self.definitions}.values())
        if not fresh:
            return
        more = for_machine(replace(state.matrix, cells=fresh), self.backend.gpus())
        definitions = {cell.id: continuing.definition(cell, more) for cell in fresh}
        continuing.check_continues(state.ledger, state.ledger.session, definitions, state.folder.path)
        self.definitions |= definitions
        kept = continuing.own_locks(state.folder, state.ledger, more)
        locks = lock_cells(more, self.backend, state.progress, kept, [built.lock for built in state.built.values()])
        check_fits(self.backend.needs(with_locks(more.cells, locks)))
        state.record(MoreCells({cell.id: dict(cell.axes) for cell in fresh}))
        self.prepare(more.cells, locks)

    def _build(self, cells: Sequence[Cell], locks: Locks) -> dict[str, BuiltCell | CellError]:
        folder = self.state.folder
        for name, lock in locks.items():
            if isinstance(lock, Lock) and not folder.part:
                folder.write_lock(name, lock)
        return build_cells(cells, locks, self.backend, self.state.progress)

    def _find_tasks(self, pool: Executor) -> list[Task]:
        tasks = []
        for entry, found in zip(self.state.matrix.benchmarks, self._found, strict=True):
            if entry.is_apart:
                new = {cell: built for cell, built in self.state.built.items() if cell not in found}
                searches = {cell: pool.submit(discover, built, entry) for cell, built in new.items()}
                found |= {cell: search.result() for cell, search in searches.items()}
                tasks += file_tasks(entry, found)
            elif not entry.tests:
                tasks.append(Task(entry.name, entry, entry.timeout, entry.warmup, reader=self.reader))
        return tasks

    def _record_cell(
        self,
        cell: Cell,
        lock: Lock | CellError,
        built: BuiltCell | CellError,
        found: Verified,
    ) -> None:
        state, loaded, error = self.state, found.loaded, found.error
        earlier = state.ledger.cells.get(cell.id)
        if earlier and earlier.status == "ok" and not error and (changed := differing(earlier.loaded, loaded)):
            raise continuing.refusal(state.folder.path, f"the cell {cell.id} now loads another {changed[0]}")
        record = CellRecord(
            id=cell.id,
            status="ok",
            definition=self.definitions[cell.id],
            lock=lock.key if isinstance(lock, Lock) else None,
            packages=lock.all_versions if isinstance(lock, Lock) else {},
            environment=built.environment.name if isinstance(built, BuiltCell) else None,
            loaded=loaded,
            changelogs=found.changelogs,
            notes=cell.notes,
        )
        if error:
            state.set_aside(record, error)
        elif isinstance(built, BuiltCell):
            state.built[cell.id] = built
            state.record(record)
