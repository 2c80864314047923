"""The matrix of a branch: an old and a new side for each cell whose dependencies it changes."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from packaging.utils import canonicalize_name

from bumpbench.matrix.errors import BadInput, suggest
from bumpbench.matrix.model import Cell, Matrix
from bumpbench.matrix.requirements import split_extras
from bumpbench.matrix.selection import OWN_FILE
from bumpbench.matrix.sides import AXIS
from bumpbench.matrix.text import missing

from . import change
from .dependencies import choices
from .minimums import minimums_note, moved_minimums
from .pythons import VERSION_FILE, allowed_python, pinned_python, pinned_text
from .suspects import unreadable

LEFT_OUT = "{} changed too, and is not measured. --file adds it."


def matrix_file(named: Path | None, changed: Sequence[str], here: Path) -> Path | None:
    """The one that is named, the project's own, or one that the branch changes."""
    if named or (here / OWN_FILE).is_file():
        return (named or here / OWN_FILE).resolve()
    for path in (here / name for name in changed if name.endswith(".toml") and name != "pyproject.toml"):
        if path.is_file() and {b"[matrix]", b"[[benchmark]]"} & set(path.read_bytes().split()):
            return path
    return None


def check_choices(here: Path, files: Sequence[Path], extras: Sequence[str]) -> None:
    """Refuse a --file or an --extra that the project does not have."""
    for path in files:
        if not path.is_file():
            raise BadInput(f"--file: {missing(path)}")
    for extra in extras:
        if canonicalize_name(extra) not in map(canonicalize_name, choices(here)):
            raise BadInput(
                f"--extra: the project has no extra or group '{extra}'. {suggest(extra, list(choices(here)))}"
            )


def project_extras(matrix: Matrix, here: Path) -> list[str]:
    """The extras with which the matrix installs the project, as in `packages = [".[gpu]"]`."""
    paths = (split_extras(entry) for cell in matrix.cells for entry in cell.packages)
    return sorted({name for path, extras in paths if path == str(here) for name in re.findall(r"[\w.-]+", extras)})


def _with_pythons(trees: change.Trees, old: Matrix, new: Matrix) -> tuple[Matrix, Matrix]:
    """Each side gets its own Python if the branch pins another. Otherwise both get one that the project allows."""
    if any(axis == "python" or "python=" in value for cell in new.cells for axis, value in cell.axes.items()):
        return old, new

    def on(matrix: Matrix, python: Callable[[str], str]) -> Matrix:
        return replace(matrix, cells=tuple(replace(cell, python=python(cell.python)) for cell in matrix.cells))

    if pinned_text(trees.old) != pinned_text(trees.new):
        for tree in (trees.old, trees.new):
            if pinned_text(tree) and not pinned_python(tree):
                raise BadInput(
                    f"{tree / VERSION_FILE}: '{pinned_text(tree)}' is not a version of CPython. "
                    "Give --python, or name both programs on the axis `interpreter` of a matrix file."
                )
        before, after = pinned_python(trees.old), pinned_python(trees.new)
        if before and after:
            return on(old, lambda _: before), on(new, lambda _: after)
    if {cell.python for cell in old.cells} != {cell.python for cell in new.cells}:
        return old, new
    allowed = partial(allowed_python, folders=(trees.new, trees.old))
    return on(old, allowed), on(new, allowed)


def _notes(cells: Sequence[Cell], others: Iterable[str]) -> Iterator[str]:
    for old, new in zip(cells[::2], cells[1::2], strict=True):
        if new.lowest:
            before, after = ([*each.packages, *each.constraints] for each in (old, new))
            moved = moved_minimums(before, after, new.minor_python)
            yield minimums_note({name: moved[name] for name in new.lowest})
    yield from map(LEFT_OUT.format, others)


def changed_cells(
    trees: change.Trees,
    changed: Sequence[str],
    file: Path | None,
    read_matrix: Callable[[Path | None], Matrix],
    dependency_files: Sequence[Path],
    extras: Sequence[str],
    python_is_given: bool = False,
) -> Iterator[tuple[Matrix, str]]:
    """For each way of installing the project that has changed, the matrix and the names of its files.

    `file` is the matrix file, if there is one.
    """
    new = read_matrix(file)
    earlier = trees.old_root / file.relative_to(trees.root) if file and file.is_relative_to(trees.root) else None
    old = read_matrix(earlier) if earlier and earlier.exists() else new
    if not python_is_given:
        old, new = _with_pythons(trees, old, new)
    named = tuple(os.path.relpath(path.resolve(), trees.new) for path in dependency_files)
    for recipe, before, after in change.differing(trees, changed, named, [*extras, *project_extras(new, trees.new)]):
        cells = change.paired(trees, (old.cells, before), (new.cells, after))
        names = cells[0].axes if cells else ()
        axes = {axis: tuple(dict.fromkeys(cell.axes[axis] for cell in cells)) for axis in names}
        others = change.left_out(trees, [name for name in changed if name not in recipe], after) if recipe else ()
        unknown = [name for name in unreadable(changed, trees.new, trees.old) if name not in recipe]
        unread = (f"{name} changed too, and cannot be read." for name in unknown)
        notes = tuple(dict.fromkeys([*new.notes, *_notes(cells, others), *unread]))
        files = ", ".join(recipe or [file.name if file else VERSION_FILE])
        yield replace(new, axes=axes, cells=tuple(cells), compare_axis=AXIS, notes=notes), files
