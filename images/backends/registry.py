"""The backends by name. A backend's module is imported only when it is chosen, so this module is cheap to import."""

from collections.abc import Callable, Mapping
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from bumpbench.matrix.errors import BadInput, suggest

if TYPE_CHECKING:
    from bumpbench.matrix.model import Matrix

    from .interface import Backend

# Each value of `--backend`, and the function in this folder that opens it. That function takes the matrix, and returns
# the backend and a sentence about it for the user.
BACKENDS: Mapping[str, str] = {
    "auto": "automatic:open_best",
    "docker": "docker.backend:open_docker",
    "venv": "venv:open_venv",
    "current": "venv:open_current",
    "apptainer": "apptainer:open_apptainer",
}


def choose_backend(name: str, matrix: "Matrix") -> tuple["Backend", str]:
    """The backend, and a sentence about it for the user."""
    if name not in BACKENDS:
        raise BadInput(f"--backend: there is no backend '{name}'. {suggest(name, BACKENDS)}")
    open_backend: Callable[[Matrix], tuple[Backend, str]] = resolve_name(f"{__package__}.{BACKENDS[name]}")
    return open_backend(matrix)
