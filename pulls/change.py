"""A branch's dependency change, as pairs of cells."""

import filecmp
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import unquote

from bumpbench.matrix.conda import in_environment
from bumpbench.matrix.identity import DEPENDENCIES, identity
from bumpbench.matrix.model import EVERY_PACKAGE, Cell
from bumpbench.matrix.pins import LocalPath, requirement_pin
from bumpbench.matrix.requirements import DISTRIBUTION_FILES, Wanted, exact_version, name_of, split_extras
from bumpbench.matrix.sides import in_row

from .minimums import moved_minimums
from .projects import is_package, read_project


@dataclass(frozen=True)
class Trees:
    """The project's folder in the working tree, and in the merge base as `git.Base.lay_out` wrote it."""

    new: Path
    old: Path
    root: Path
    old_root: Path
    # Whether `old_root` holds the base's code too, and the old side is to run it.
    base_code: bool = False

    def present(self, entry: str) -> str:
        """Replace a folder in the merge base with the same one in the working tree, so both sides run the same code."""
        pin = requirement_pin(entry)
        if isinstance(pin, LocalPath) and pin.path.is_relative_to(self.old_root) and pin.path.is_dir():
            return _moved(pin, self.old_root, self.root) or entry
        return entry

    def in_present(self, old: Wanted) -> Wanted:
        sources = {key: self._present_links(place) for key, place in old.sources.items()}
        return replace(old, packages=list(map(self.present, old.packages)), sources=sources)

    def _present_links(self, place: str) -> str:
        """Replace the URL of a folder of wheels in the merge base with the working tree's, if they hold the same."""
        path = Path(unquote(place.removeprefix("file://")))
        if not (path.is_relative_to(self.old_root) and path.is_dir()):
            return place
        own = self.root / path.relative_to(self.old_root)
        names = {each.name for folder in (path, own) for each in folder.glob("*")}
        wheels = [name for name in names if name.endswith(DISTRIBUTION_FILES)]
        return own.as_uri() if filecmp.cmpfiles(path, own, wheels)[1:] == ([], []) else place

    def past(self, entry: str) -> str:
        """Replace a folder in the working tree with the same one in the merge base."""
        pin = requirement_pin(entry)
        if isinstance(pin, LocalPath) and pin.path.is_relative_to(self.root) and pin.path.is_dir():
            return _moved(pin, self.root, self.old_root) or entry
        return entry


def _moved(pin: LocalPath, source: Path, target: Path) -> str | None:
    """None if the other tree has no such folder."""
    path = target / pin.path.relative_to(source)
    return f"{path}{pin.extras}" if path.is_dir() else None


def _entries(side: Cell) -> list[str]:
    return [*side.packages, *side.constraints]


def _without_own_release(wanted: Wanted, project: Path) -> Wanted:
    """A compiled file pins a release of the project itself if a tool needs it. The working tree takes its place."""
    own = read_project(project).name

    def others(entries: Sequence[str]) -> list[str]:
        return [each for each in entries if not (name_of(each) == own and exact_version(each.partition(";")[0]))]

    return replace(wanted, packages=others(wanted.packages), constraints=others(wanted.constraints))


def with_project(cell: Cell, wanted: Wanted, trees: Trees) -> Cell:
    """The project's own files overrule the matrix file's list of packages, but not its axes."""
    if cell.dockerfile:  # it installs what it needs by itself
        return cell
    cell = in_environment(cell, wanted)
    project = [str(trees.new)] if is_package(trees.new) else []
    if project:
        wanted = _without_own_release(wanted, trees.new)
    named = {name_of(entry) for entry in wanted.packages} - {None}
    entries = [*(trees.present(each) for each in cell.packages if name_of(each) not in named), *wanted.packages]
    if any(split_extras(entry)[0] == str(trees.new) for entry in entries):
        project = []
    return replace(
        cell,
        packages=tuple(dict.fromkeys([*entries, *project])),
        constraints=tuple(dict.fromkeys([*cell.constraints, *wanted.constraints])),
        pins={**{name: version for name, version in wanted.pins.items() if name != "python"}, **cell.pins},
        force=(*cell.force, *(entry for entry in wanted.force if name_of(entry) not in cell.pins)),
        options=tuple(dict.fromkeys([*cell.options, *wanted.options])),
        sources={**cell.sources, **wanted.sources},
    )


def without(cell: Cell, names: Collection[str], folders: Collection[Path] = ()) -> Cell:
    """Those packages are then installed only if another asks for them, and still at their versions."""
    spare = [each for each in cell.packages if name_of(each) in names and "://" not in each]
    kept = (each for each in cell.packages if each not in spare and Path(split_extras(each)[0]) not in folders)
    return replace(
        cell, packages=tuple(kept), constraints=(*cell.constraints, *(re.sub(r"\[.*?]", "", e) for e in spare))
    )


def _sides(trees: Trees, old: Cell, new: Cell, row: str | None) -> list[Cell]:
    before, after = ({*cell.packages, *cell.constraints} for cell in (old, new))
    moved = {name for entry in before ^ after if (name := name_of(entry))}
    # Both sides install the working tree's project, which declares the new requirements. So the old side forces its
    # own versions of the packages that moved, and takes the new side's constraints for packages that it never named.
    has_code = any(isinstance(pin, LocalPath) and pin.path.is_dir() for pin in map(requirement_pin, old.packages))
    overruled = moved - set(map(name_of, old.force)) if has_code and not trees.base_code else set()
    forced = [entry for entry in old.packages if name_of(entry) in overruled]
    known = set(map(name_of, before))
    old = replace(
        old,
        packages=tuple(map(trees.past, old.packages)) if trees.base_code else old.packages,
        force=(*old.force, *forced),
        constraints=(*old.constraints, *(entry for entry in new.constraints if name_of(entry) not in known)),
    )
    held = tuple(sorted(moved & known))
    if old.as_of != new.as_of:  # each day has its own versions, so none may follow the other side's
        held = (EVERY_PACKAGE,)
    lowest = tuple(
        name for name in moved_minimums(_entries(old), _entries(new), new.minor_python) if name not in new.pins
    )
    return in_row(row, *(replace(cell, held=held, lowest=lowest) for cell in (old, new)))


def paired(trees: Trees, old: tuple[Sequence[Cell], Wanted], new: tuple[Sequence[Cell], Wanted]) -> list[Cell]:
    """Old and new of each cell whose dependencies the branch changes. The cells are a matrix file's, or one blank."""
    before, after = (
        [with_project(cell, wanted, trees) for cell in cells if cell.status == "ok"] for cells, wanted in (old, new)
    )
    fields = DEPENDENCIES if old[1].variables == new[1].variables else (*DEPENDENCIES, "env")
    had, has = ({identity(cell, fields) for cell in cells} for cells in (before, after))
    fresh = [cell for cell in after if identity(cell, fields) not in had]
    gone = [cell for cell in before if identity(cell, fields) not in has]

    def predecessor(cell: Cell) -> Cell:
        """The old cell that shares most axis values. Ties go to a cell that the branch removed, then to the last."""
        return max(reversed(before), key=lambda other: (len(other.axes.items() & cell.axes.items()), other in gone))

    if not before:
        return []
    pairs = []
    for cell in fresh:
        row = ", ".join(f"{axis} {value}" for axis, value in cell.axes.items()) if len(fresh) > 1 else None
        pairs += _sides(trees, predecessor(cell), cell, row)
    return pairs
