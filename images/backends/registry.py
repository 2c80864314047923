"""Choosing the backend, and saying why."""

from bumpbench.images.errors import CellError, EngineError
from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.model import DEFAULT_BASE, Matrix

from .interface import Backend
from .venv import CurrentBackend, VenvBackend


def choose_backend(name: str, matrix: Matrix) -> tuple[Backend, str]:
    """The backend, and a sentence about it for the user."""
    if name == "current":
        return CurrentBackend(matrix.access), "Using the running interpreter."
    cells = [cell for cell in matrix.cells if cell.status == "ok"]
    if name == "venv" or (name == "auto" and any(cell.interpreter for cell in cells)):
        return VenvBackend(matrix.access), "Using virtualenvs."
    folders = sorted({folder for each in matrix.benchmarks for folder in (each.folder, each.imports) if folder})
    if name == "apptainer":
        from .apptainer import ApptainerBackend

        return ApptainerBackend(matrix.access, folders), "Using Apptainer."
    from .docker.backend import DockerBackend

    try:
        backend = DockerBackend(matrix.access, folders)
    except EngineError as error:
        if name == "docker":
            raise BadInput(f"--backend docker: {error}. Start one, set DOCKER_HOST, or use --backend venv.") from None
        return VenvBackend(matrix.access), f"Using virtualenvs: {error}."
    # An image that the user named is never swapped for a virtualenv: its cells fail, and say why.
    if name == "auto" and cells and all(cell.base == DEFAULT_BASE and not cell.image for cell in cells):
        try:
            for cell in {cell.python: cell for cell in cells}.values():
                backend.target(cell)
        except CellError as error:
            backend.close()
            return VenvBackend(matrix.access), f"Using virtualenvs: {error}."
    return backend, f"Using Docker {backend.info.get('ServerVersion', '')}."
