"""`--backend auto`: virtualenvs for a project's tests, and otherwise Docker where it can hold the cells."""

from bumpbench.images.errors import CellError, EngineError
from bumpbench.matrix.cuda.stack import source_of
from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.model import DEFAULT_BASE, Cell, Matrix

from .interface import Backend, benchmark_folders
from .venv import VenvBackend, open_venv


def _needs_image(cell: Cell) -> bool:
    return bool(cell.base != DEFAULT_BASE or cell.is_existing or cell.apt or cell.steps) or source_of(cell) == "image"


def open_best(matrix: Matrix) -> tuple[Backend, str]:
    cells = [cell for cell in matrix.cells if cell.status == "ok"]
    if any(cell.interpreter for cell in cells):
        return open_venv(matrix)
    if any(each.tests for each in matrix.benchmarks) and not any(map(_needs_image, cells)):
        return open_venv(matrix)[0], "Using virtualenvs, so that the tests reach this machine's services."
    from .docker.backend import DockerBackend
    from .docker.connection import RemoteEngineError, is_local
    from .docker.gpu_access import gpu_refusal

    try:
        backend = DockerBackend(matrix.access, benchmark_folders(matrix))
    except RemoteEngineError as error:
        raise BadInput(f"{error}. Mend that, or measure on this machine with --backend venv.") from None
    except EngineError as error:
        return VenvBackend(matrix.access, benchmark_folders(matrix)), f"Using virtualenvs: {error}."
    # An image that the user named is never swapped for a virtualenv: its cells fail, and say why.
    # Nor is another machine swapped for this one.
    if is_local(backend.client) and all(cell.base == DEFAULT_BASE and not cell.is_existing for cell in cells):
        one_for_each_python = {(cell.python, cell.build_options): cell for cell in cells}
        try:
            for cell in one_for_each_python.values():
                backend.target(cell)
            if refusal := gpu_refusal(backend, matrix):
                raise CellError("failed", refusal)
        except CellError as error:
            backend.close()
            return VenvBackend(matrix.access, benchmark_folders(matrix)), f"Using virtualenvs: {error}."
    return backend, backend.announcement
