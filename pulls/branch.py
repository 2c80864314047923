"""The matrix of a branch: an old and a new side for each cell whose dependencies it changes."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from bumpbench.matrix.errors import BadInput, suggest
from bumpbench.matrix.model import RUNNING_PYTHON, Matrix
from bumpbench.matrix.selection import OWN_FILE
from bumpbench.matrix.sides import AXIS
from bumpbench.matrix.text import missing

from . import change, projects
from .formats.pixi_lock import environments


def matrix_file(named: Path | None, changed: Sequence[str], here: Path) -> Path | None:
    """The one that is named, the project's own, or one that the branch changes."""
    if named or (here / OWN_FILE).is_file():
        return (named or here / OWN_FILE).resolve()
    for path in (here / name for name in changed if name.endswith(".toml") and name != "pyproject.toml"):
        if path.is_file() and {b"[matrix]", b"[[benchmark]]"} & set(path.read_bytes().split()):
            return path
    return None


def project_python(here: Path) -> str:
    """The minor version in .python-version, or else the running one."""
    file = here / ".python-version"
    pinned = file.read_text(encoding="utf-8").split() if file.is_file() else []
    return ".".join(pinned[0].split(".")[:2]) if pinned and pinned[0].startswith("3.") else RUNNING_PYTHON


def check_choices(here: Path, files: Sequence[Path], extras: Sequence[str]) -> None:
    """Refuse a --file or an --extra that the project does not have."""
    for path in files:
        if not path.is_file():
            raise BadInput(f"--file: {missing(path)}")
    known = [*projects.choices(projects.read_toml(here / "pyproject.toml")), *(environments(here) if extras else ())]
    for extra in extras:
        if extra not in known:
            raise BadInput(f"--extra: pyproject.toml has no extra or group '{extra}'. {suggest(extra, known)}")


def changed_cells(
    trees: change.Trees,
    changed: Sequence[str],
    file: Path | None,
    read_matrix: Callable[[Path | None], Matrix],
    dependency_files: Sequence[Path],
    extras: Sequence[str],
) -> tuple[Matrix, str]:
    """The matrix, and the names of the files that the change is in. `file` is the matrix file, if there is one."""
    new = read_matrix(file)
    earlier = trees.old_root / file.relative_to(trees.root) if file and file.is_relative_to(trees.root) else None
    old = read_matrix(earlier) if earlier and earlier.exists() else new
    named = tuple(os.path.relpath(path.resolve(), trees.new) for path in dependency_files)
    recipe, before, after = change.find(trees, changed, named, extras)
    cells = change.paired(trees, (old.cells, before), (new.cells, after))
    axes = {axis: tuple(dict.fromkeys(cell.axes[axis] for cell in cells)) for axis in (cells[0].axes if cells else ())}
    others = change.left_out(trees, changed, after) if recipe else ()
    notes = (*new.notes, *(f"{name} changed too, and is not measured. --file adds it." for name in others))
    files = ", ".join(recipe or [file.name if file else ""])
    return replace(new, axes=axes, cells=tuple(cells), compare_axis=AXIS, notes=notes), files
