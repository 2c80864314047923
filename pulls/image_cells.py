"""Adding a branch's changed images to the cells of its changed dependency files."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from bumpbench.matrix.cells import cell_id
from bumpbench.matrix.model import Cell, Matrix
from bumpbench.matrix.sides import AXIS, ROW
from bumpbench.matrix.text import read_text

from .dependencies import is_dependency_file
from .dockerfiles import Branch, ImageChange, found_changes, may_run_python


@dataclass(frozen=True)
class Choice:
    """What the options say."""

    dockerfiles: Sequence[Path]
    other_files: bool  # whether --file names any that is not a Dockerfile
    target: str | None
    context: Path | None

    @property
    def asks_for_images(self) -> bool:
        return bool(self.dockerfiles or self.target or self.context)


@dataclass(frozen=True)
class Pair:
    row: str
    old: Cell
    new: Cell


def _of_matrix_file(pairs: Sequence[Pair], cells: Sequence[Cell], branch: Branch) -> Iterator[Pair]:
    """The pairs of a matrix file that has Dockerfiles. `pairs` are those that edits to the file itself make."""
    yield from (pair for pair in pairs if not pair.new.dockerfile)
    for cell in cells:
        if not cell.dockerfile or cell.status != "ok":
            continue
        row = ", ".join(f"{axis} {value}" for axis, value in cell.axes.items()) or "image"
        old = next((pair.old for pair in pairs if pair.new.dockerfile == cell.dockerfile), cell)
        if not old.dockerfile or old.dockerfile.path != cell.dockerfile.path:
            yield Pair(row, old, cell)
        elif change := branch.change(cell.dockerfile, old.dockerfile):
            yield Pair(row, replace(cell, dockerfile=change.old), cell)


def _installs_the_same(path: Path, branch: Branch) -> bool:
    """A Makefile holds all of a project's chores, so only its lines that install or name a version count."""
    earlier = branch.earlier(path) if path.name in ("Makefile", "justfile") and path.is_file() else None
    if earlier is None:
        return False
    before, after = (set(read_text(each).splitlines()) for each in (earlier, path))
    return not any(re.search(r"install|sync|==|\d\.\d|[\w-]\.(txt|lock)\b", line) for line in before ^ after)


def _is_the_projects(path: Path, dockerfile: Path, here: Path) -> bool:
    """Whether it is a dependency file of the project's, and not one that lies with the Dockerfile in another folder."""
    lies_with_it = dockerfile.parent != here and path.is_relative_to(dockerfile.parent)
    return path.is_relative_to(here) and is_dependency_file(str(path.relative_to(here))) and not lies_with_it


def _follows_the_python(change: ImageChange, pairs: Sequence[Pair]) -> bool:
    """Whether the Dockerfile only makes the move to another Python that the project's own files make."""
    tags = ((f"python:{pair.old.minor_python}", f"python:{pair.new.minor_python}") for pair in pairs)
    return any(old != new and change.old.text.replace(old, new) == change.new.text for old, new in tags)


def _pair(change: ImageChange, template: Cell, here: Path) -> Pair:
    """The template gives its variables and parameters. The Dockerfile decides what is installed."""
    old, new = (
        Cell("", {}, env=template.env, params=template.params, dockerfile=file) for file in (change.old, change.new)
    )
    return Pair(os.path.relpath(change.new.path, here), old, new)


def as_matrix(matrix: Matrix, pairs: Sequence[Pair]) -> Matrix:
    cells = []
    for pair in pairs:
        for side, cell in (("old", pair.old), ("new", pair.new)):
            axes = {ROW: pair.row, AXIS: side} if len(pairs) > 1 else {AXIS: side}
            cells.append(replace(cell, id=cell_id(axes).replace(f"{AXIS}-", ""), axes=axes))
    values = {
        axis: tuple(dict.fromkeys(cell.axes[axis] for cell in cells)) for axis in (cells[0].axes if cells else ())
    }
    return replace(matrix, axes=values, cells=tuple(cells))


def with_images(
    matrix: Matrix, files: str, cells: Sequence[Cell], branch: Branch, choice: Choice
) -> tuple[Matrix, str]:
    """`matrix` and `files` are the change in the dependency files. `cells` are the matrix file's, or one blank."""
    here = branch.here
    sides = zip(matrix.cells[::2], matrix.cells[1::2], strict=True)
    pairs = [Pair(new.axes.get(ROW, files), old, new) for old, new in sides]
    if any(cell.dockerfile for cell in cells) and not choice.dockerfiles:
        return as_matrix(matrix, list(_of_matrix_file(pairs, cells, branch))), files
    if choice.other_files and not choice.dockerfiles:
        return matrix, files
    changes, notes = [], list(matrix.notes)
    for change in found_changes(branch, choice.dockerfiles, choice.target, choice.context):
        name = os.path.relpath(change.new.path, here)
        inputs = [path for path in change.files if not _installs_the_same(path, branch)]
        if _follows_the_python(change, pairs):
            inputs = [path for path in inputs if path != Path(change.new.path)]
        if choice.asks_for_images:
            changes.append(change)
        elif not inputs or not may_run_python(change.new, here):
            continue
        # The project's own dependency files can be measured without its image, which is quicker and needs no engine.
        elif all(_is_the_projects(path, Path(change.new.path), here) for path in inputs):
            notes.append(f"{name} installs from {inputs[0].name} too. `--file {name}` measures in its image.")
        else:
            changes.append(change)
    if not changes and not choice.dockerfiles:
        return replace(matrix, notes=tuple(notes)), files
    in_images = {path for change in changes for path in change.files}
    changed = {here / name for name in files.split(", ")}.intersection(branch.changed)
    if (choice.dockerfiles and not choice.other_files) or (changed and changed <= in_images):
        pairs = []
    names = [files] if pairs else []
    names += [os.path.relpath(path, here) for path in sorted(in_images)]
    template = next((cell for cell in cells if cell.status == "ok"), cells[0])
    pairs += [_pair(change, template, here) for change in changes]
    return as_matrix(replace(matrix, notes=tuple(notes)), pairs), ", ".join(names)
