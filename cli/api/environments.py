"""Building and exporting cells' environments, without measuring."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from bumpbench.images.backends.interface import Backend
from bumpbench.images.cache import cached, digest
from bumpbench.images.errors import CellError
from bumpbench.images.export_benchmarks import run_script, write_benchmarks
from bumpbench.images.lock import Lock
from bumpbench.images.resolve.uv import UvError
from bumpbench.images.sizes import check_fits
from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.model import Cell, Matrix, Status
from bumpbench.matrix.secret_files import remove_secrets
from bumpbench.study.measure.environments import build_cells, lock_cells, with_locks
from bumpbench.study.progress import Progress
from bumpbench.study.store.continuing import locks_of_run
from bumpbench.study.store.folder import RunFolder

Locks = Mapping[str, Lock | CellError]


@dataclass(frozen=True)
class Outcome:
    """What came of building or exporting one cell."""

    cell: str
    status: Status
    product: str = ""  # the environment's name, or the path of the exported script
    reason: str = ""
    log: Path | None = None


def exit_status(outcomes: Sequence[Outcome]) -> int:
    statuses = {each.status for each in outcomes}
    return 3 if "failed" in statuses or "ok" not in statuses else 0


def earlier_locks(run: Path | None, matrix: Matrix) -> Locks:
    return locks_of_run(RunFolder(run), matrix) if run else {}


def _not_built(cell: str, error: CellError) -> Outcome:
    log = None
    if error.status == "failed" and error.log:
        log = cached("logs") / f"{digest(error.log)}.log"
        log.write_text(error.log, encoding="utf-8")
    return Outcome(cell, error.status, reason=error.reason, log=log)


def build(matrix: Matrix, cells: Sequence[Cell], kept: Locks, backend: Backend, progress: Progress) -> list[Outcome]:
    # All cells are resolved, because the versions of a cell's indirect dependencies depend on the other cells.
    locks = lock_cells(matrix, backend, progress, kept)
    check_fits(backend.needs(with_locks(cells, locks)))
    return [
        _not_built(name, built) if isinstance(built, CellError) else Outcome(name, "ok", built.environment.name)
        for name, built in build_cells(cells, locks, backend, progress).items()
    ]


def check_export_folder(cells: Sequence[Cell], out: Path) -> None:
    for cell in cells:
        if (out / cell.id).exists():
            raise BadInput(f"{out / cell.id} is there already. Remove it, or give another --out.")


def export(
    matrix: Matrix, cells: Sequence[Cell], kept: Locks, out: Path, backend: Backend, progress: Progress
) -> list[Outcome]:
    """Write a folder for each cell into `out`. The backend must be Docker's."""
    from bumpbench.images.backends.docker.backend import DockerBackend
    from bumpbench.images.export import export_image

    assert isinstance(backend, DockerBackend)
    locks = lock_cells(matrix, backend, progress, kept)
    outcomes = []
    for cell in cells:
        lock, folder = locks[cell.id], out / cell.id
        try:
            if isinstance(lock, CellError):
                raise lock
            if cell.image:
                raise CellError("skipped", f"it is the existing image {cell.image}")
            if cell.dockerfile:
                raise CellError("skipped", f"it has a Dockerfile already: {cell.dockerfile.path}")
            write_benchmarks(matrix, cell, folder, out, progress.say)
            export_image(backend.recipe(cell, lock), folder)
        except (CellError, UvError) as error:
            shutil.rmtree(folder, ignore_errors=True)
            status = error.status if isinstance(error, CellError) else "failed"
            outcomes.append(Outcome(cell.id, status, reason=error.reason))
            continue
        for sentence in remove_secrets(folder, leave=("files", "harness", "sources/tools")):
            progress.say(f"{cell.id}: {sentence}")
        script = folder / "run.sh"
        script.write_text(run_script(matrix, cell), encoding="utf-8")
        script.chmod(0o755)
        outcomes.append(Outcome(cell.id, "ok", str(script)))
    return outcomes
