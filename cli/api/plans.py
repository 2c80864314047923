"""The plan of a run: which cells can run, and how much there is to download."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from bumpbench.images.gpus import for_machine, selected_gpus
from bumpbench.images.sizes import LARGE_GROWTH
from bumpbench.matrix.cuda import stack
from bumpbench.matrix.cuda.download import typical_download_bytes
from bumpbench.matrix.cuda.estimate import typical_measuring_seconds
from bumpbench.matrix.model import Cell, Matrix, Status
from bumpbench.study.progress import Progress


@dataclass(frozen=True)
class PlannedCell:
    id: str
    axes: Mapping[str, str]
    status: Status
    reason: str | None
    notes: tuple[str, ...]
    cuda_source: str | None
    packages: Mapping[str, str] | None = None  # known once the cell is resolved


@dataclass(frozen=True)
class Plan:
    matrix: Matrix
    cells: tuple[PlannedCell, ...]
    download_bytes: int
    disk_bytes: int
    resolved: bool  # if not, the sizes are rough and count only the CUDA packages

    @property
    def measuring_seconds(self) -> float:
        return typical_measuring_seconds(self.matrix)


def _planned(cell: Cell) -> PlannedCell:
    source = stack.source_of(cell) if "cuda" in cell.pins else None
    return PlannedCell(cell.id, cell.axes, cell.status, cell.reason, cell.notes, source)


def rough_plan(matrix: Matrix) -> Plan:
    """Needs no index and no engine."""
    matrix = for_machine(matrix, selected_gpus(matrix.access.gpus))
    download = typical_download_bytes(matrix.cells)
    return Plan(matrix, tuple(map(_planned, matrix.cells)), download, int(download * LARGE_GROWTH), resolved=False)


def resolved_plan(matrix: Matrix, backend_name: str, progress: Progress) -> Plan:
    """With the solver's answer for each cell, and the size of what is not yet built."""
    from bumpbench.images.errors import CellError
    from bumpbench.study.measure.environments import lock_cells, with_locks

    from .measurement import open_backend

    matrix = for_machine(matrix, selected_gpus(matrix.access.gpus))
    with open_backend(backend_name, matrix, progress) as backend:
        locks = lock_cells(matrix, backend, progress, {})
        needs = backend.needs(with_locks(matrix.cells, locks))
    cells = {cell.id: _planned(cell) for cell in matrix.cells}
    for name, lock in locks.items():
        if isinstance(lock, CellError):
            cells[name] = replace(cells[name], status=lock.status, reason=lock.reason)
        else:
            cells[name] = replace(cells[name], packages=lock.all_versions)
    return Plan(matrix, tuple(cells.values()), needs.download, sum(needs.disk.values()), resolved=True)
