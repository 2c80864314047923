"""Resolving and building cells."""

import threading
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from bumpbench.images.backends.interface import Backend
from bumpbench.images.errors import CellError
from bumpbench.images.lock import Lock
from bumpbench.images.resolve.narrowing import lend_logins
from bumpbench.images.resolve.solver import resolve_all
from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.model import Cell, Matrix
from bumpbench.matrix.secrets import remember, remember_indexes
from bumpbench.study.progress import Progress

from .workers import BuiltCell


def lock_cells(
    matrix: Matrix,
    backend: Backend,
    progress: Progress,
    kept: Mapping[str, Lock | CellError],
    beside: Sequence[Lock] = (),
) -> dict[str, Lock | CellError]:
    """A lock for each cell, or what stands in its way. Those in `kept` are not resolved again.

    Packages that a cell does not name follow the kept locks, and those `beside`.
    """
    outcomes: dict[str, Lock | CellError] = {}
    for cell in matrix.cells:
        remember_indexes(cell.sources.values())
        locations = (archive.location for archive in cell.archives)
        for entry in (*cell.packages, *cell.constraints, *cell.force, *cell.pins.values(), *locations):
            remember(entry)
        if cell.status != "ok":
            outcomes[cell.id] = CellError(cell.status, cell.reason or "")
        elif cell.id in kept:
            try:
                backend.target(cell)
                outcomes[cell.id] = lock = kept[cell.id]
                lend_logins(lock.packages if isinstance(lock, Lock) else (), cell.sources.values())
            except CellError as error:
                outcomes[cell.id] = error
    fresh = [cell for cell in matrix.cells if cell.id not in outcomes]
    files = [Path(benchmark.target) for benchmark in matrix.benchmarks if benchmark.is_apart]
    progress.show("Resolving", 0, len(fresh))
    try:
        outcomes |= resolve_all(
            fresh, backend.target, files, [*beside, *(lock for lock in kept.values() if isinstance(lock, Lock))]
        )
    except BadInput as error:
        raise BadInput(f"{matrix.origin}: {error}") from None
    progress.show("Resolving", len(fresh), len(fresh))
    return {cell.id: outcomes[cell.id] for cell in matrix.cells}


def with_locks(cells: Sequence[Cell], locks: Mapping[str, Lock | CellError]) -> list[tuple[Cell, Lock]]:
    return [(cell, lock) for cell in cells if isinstance(lock := locks[cell.id], Lock)]


def build_cells(
    cells: Sequence[Cell], locks: Mapping[str, Lock | CellError], backend: Backend, progress: Progress
) -> dict[str, BuiltCell | CellError]:
    locked = with_locks(cells, locks)
    missing = {cell.id for cell, lock in locked if not backend.is_built(cell, lock)}
    total, start, counting = len(missing), time.monotonic(), threading.Lock()

    def built(cell: Cell) -> None:
        with counting:
            if cell.id in missing:
                missing.remove(cell.id)
                done = total - len(missing)
                progress.show("Building", done, total, cell.id, (time.monotonic() - start) / done * len(missing))

    if missing:
        progress.show("Building", 0, total, str(backend.needs(locked)))
    environments = backend.build(locked, built)
    outcomes: dict[str, BuiltCell | CellError] = {
        cell: error for cell, error in locks.items() if isinstance(error, CellError)
    }
    for cell, lock in locked:
        made = environments[cell.id]
        outcomes[cell.id] = (
            made if isinstance(made, CellError) else BuiltCell(cell, lock, made, backend.target(cell).existing)
        )
    return {cell.id: outcomes[cell.id] for cell in cells}
