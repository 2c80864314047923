"""conda's match specs, as a cell keeps them: `scikit-learn`, `libopenblas=*=*openmp*`, or a package's URL."""

import re
from collections.abc import Iterable
from dataclasses import replace

from .errors import BadInput
from .model import RUNNING_PYTHON, Cell, Matrix
from .requirements import Wanted

ARCHIVE = re.compile(r"\w+://.*/([^/]+)-([^/-]+)-([^/-]+)\.(?:conda|tar\.bz2)(?:#([0-9a-f]+))?")
# Anaconda's own channel has no place beside the others, and its terms may ask for a licence.
DEFAULTS = "defaults"
DEFAULTS_NOTE = "The channel `defaults` was left out, and conda-forge took its place. Name it by its URL to use it."


def conda_name(spec: str) -> str:
    if archive := ARCHIVE.fullmatch(spec):
        return archive[1]
    return re.split(r"[\s=<>!~\[]", spec.rpartition("::")[2].strip())[0].lower()


def checked_spec(spec: str) -> str:
    try:
        from rattler import MatchSpec
        from rattler.exceptions import InvalidMatchSpecError
    except ImportError:
        raise BadInput("conda packages need py-rattler. Install bumpbench with its `conda` extra.") from None
    try:
        MatchSpec(spec)
    except InvalidMatchSpecError as error:
        raise BadInput(
            f'\'{spec}\' is not a conda match spec ({error}). Write it like "numpy=2.1" or "libopenblas=*=*openmp*".'
        ) from None
    return spec


def axis_spec(name: str, value: str) -> str:
    """The spec for a value of the axis `conda.NAME`. A bare version means its newest release, as on other axes."""
    return checked_spec(name + value if value.startswith(tuple("=<>!~[")) else f"{name}={value}")


def overruled(specs: Iterable[str], by: Iterable[str]) -> tuple[str, ...]:
    """Both lists of specs. Where both name a package, the second decides."""
    by = tuple(by)
    named = set(map(conda_name, by))
    return (*(spec for spec in specs if conda_name(spec) not in named), *by)


def with_python(specs: Iterable[str], python: str | None) -> tuple[str, ...]:
    """Give a spec that allows any Python the version that the user chose elsewhere."""
    return tuple(f"python={python}" if spec == "python" and python else spec for spec in specs)


def in_environment(cell: Cell, wanted: Wanted) -> Cell:
    """A matrix file's cell in the project's conda environment. The cell's own specs and variables decide."""
    if not wanted.conda:
        return cell
    own = [*cell.conda, f"python={cell.python}"] if "python" in cell.axes else cell.conda
    channels = tuple(dict.fromkeys([*wanted.channels, *cell.channels]))
    specs = with_python(wanted.conda, None if cell.python == RUNNING_PYTHON else cell.python)
    return replace(cell, conda=overruled(specs, own), channels=channels, env={**wanted.variables, **cell.env})


def with_channel_note(matrix: Matrix) -> Matrix:
    if DEFAULTS_NOTE in matrix.notes or not any(DEFAULTS in cell.channels for cell in matrix.cells):
        return matrix
    return replace(matrix, notes=(*matrix.notes, DEFAULTS_NOTE))
