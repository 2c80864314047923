"""The matrix of a branch: an old and a new side for each cell whose dependencies it changes."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.utils import canonicalize_name

from bumpbench.matrix.errors import BadInput, suggest
from bumpbench.matrix.model import Cell, Matrix
from bumpbench.matrix.requirements import split_extras
from bumpbench.matrix.selection import OWN_FILE
from bumpbench.matrix.sides import AXIS
from bumpbench.matrix.text import missing

from .change import Trees, paired
from .ci_job import tested_pythons
from .dependencies import choices
from .formats.registry import ENVIRONMENTS
from .minimums import minimums_note, moved_minimums
from .projects import read_toml
from .pythons import allowed_python, allowed_pythons, named_python, pinned_python
from .tools import Tools
from .ways import Sides


def matrix_file(named: Path | None, changed: Sequence[str], here: Path) -> Path | None:
    """The one that is named, the project's own, or one that the branch changes."""
    if named or (here / OWN_FILE).is_file():
        return (named or here / OWN_FILE).resolve()
    for path in (here / name for name in changed if name.endswith(".toml") and name != "pyproject.toml"):
        if path.is_file() and {b"[matrix]", b"[[benchmark]]"} & set(path.read_bytes().split()):
            return path
    return None


def check_choices(here: Path, files: Sequence[Path], extras: Sequence[str], tools: Tools) -> None:
    """Refuse a --file or an --extra that the project does not have."""
    for path in files:
        if not path.is_file():
            raise BadInput(f"--file: {missing(path)}")
    for extra in extras:
        environments = [name for tool in ENVIRONMENTS if tool.chosen([extra]) for name in tool.in_folder(here, tools)]
        if extra not in environments and canonicalize_name(extra) not in map(canonicalize_name, choices(here)):
            hint = suggest(extra, environments or list(choices(here)))
            raise BadInput(f"--extra: the project has no extra or group '{extra}'. {hint}")


def project_extras(matrix: Matrix, here: Path) -> list[str]:
    """The extras with which the matrix installs the project, as in `packages = [".[gpu]"]`."""
    paths = (split_extras(entry) for cell in matrix.cells for entry in cell.packages)
    return sorted({name for path, extras in paths if path == str(here) for name in re.findall(r"[\w.-]+", extras)})


def on_python(matrix: Matrix, python: str) -> Matrix:
    return replace(matrix, cells=tuple(replace(cell, python=python) for cell in matrix.cells))


@dataclass(frozen=True)
class Frames:
    """The matrix file on each side, or one blank cell. The project's dependencies are added to their cells."""

    old: Matrix
    new: Matrix
    # The Pythons that both sides may have, the likeliest first. Empty if each cell's own is settled.
    pythons: Sequence[str] = ()

    def on(self, python: str) -> "Frames":
        return Frames(on_python(self.old, python), on_python(self.new, python))

    def compared(self, trees: Trees, sides: Sides) -> Matrix:
        """It has no cells if both sides ask for the same."""
        cells = paired(trees, (self.old.cells, sides.old), (self.new.cells, sides.new))
        axes = {
            axis: tuple(dict.fromkeys(cell.axes[axis] for cell in cells)) for cell in cells[:1] for axis in cell.axes
        }
        notes = tuple(dict.fromkeys([*self.new.notes, *_notes(cells)]))
        return replace(self.new, axes=axes, cells=tuple(cells), compare_axis=AXIS, notes=notes)


def _notes(cells: Sequence[Cell]) -> Iterator[str]:
    for old, new in zip(cells[::2], cells[1::2], strict=True):
        if new.lowest:
            before, after = ([*each.packages, *each.constraints] for each in (old, new))
            moved = moved_minimums(before, after, new.minor_python)
            yield minimums_note({name: moved[name] for name in new.lowest})


def _own_pythons(trees: Trees) -> tuple[str, str] | None:
    """Each side's, if the branch names another, or moves the only one that its workflows test."""
    if named_python(trees.old)[1] == named_python(trees.new)[1]:
        old, new = ({*tested_pythons(root)} for root in (trees.old_root, trees.root))
        is_moved = len(old) == len(new) == 1 and old != new and not named_python(trees.new)[1]
        return (old.pop(), new.pop()) if is_moved else None
    for tree in (trees.old, trees.new):
        file, written = named_python(tree)
        if written and not pinned_python(tree):
            raise BadInput(
                f"{tree / file}: '{written}' is not a version of CPython. "
                "Give --python, or name both programs on the axis `interpreter` of a matrix file."
            )
    before, after = pinned_python(trees.old), pinned_python(trees.new)
    return (before, after) if before and after else None


def read_frames(trees: Trees, file: Path | None, read: Callable[[Path | None], Matrix], has_python: bool) -> Frames:
    """`file` is the matrix file, if there is one. `has_python` says that an option names the Python."""
    new = read(file)
    earlier = trees.old_root / file.relative_to(trees.root) if file and file.is_relative_to(trees.root) else None
    old = read(earlier) if earlier and earlier.exists() else new
    if has_python or any(axis == "python" or "python=" in value for c in new.cells for axis, value in c.axes.items()):
        return Frames(old, new)
    if own := _own_pythons(trees):
        return Frames(on_python(old, own[0]), on_python(new, own[1]))
    if len(pythons := {cell.python for cell in (*old.cells, *new.cells)}) > 1:
        return Frames(old, new)
    wanted = pythons.pop()
    if not (allowed := allowed_pythons(wanted, (trees.new, trees.old))):  # the branch moves to another
        before, after = (allowed_python(wanted, [tree]) for tree in (trees.old, trees.new))
        return Frames(on_python(old, before), on_python(new, after))
    frames = Frames(old, new).on(allowed[0])
    is_settled = (file and "python" in read_toml(file)) or any(cell.is_existing or cell.conda for cell in new.cells)
    return frames if is_settled else replace(frames, pythons=allowed)
