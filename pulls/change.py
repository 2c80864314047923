"""A branch's dependency change, as pairs of cells."""

import filecmp
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import unquote

from bumpbench.matrix.conda import in_environment
from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.identity import DEPENDENCIES, UNORDERED, identity
from bumpbench.matrix.model import EVERY_PACKAGE, Cell
from bumpbench.matrix.pins import LocalPath, requirement_pin
from bumpbench.matrix.requirements import DISTRIBUTION_FILES, Wanted, exact_version, name_of, split_extras
from bumpbench.matrix.sides import in_row

from .dependencies import is_dependency_file, read_recipe, recipes, usual_recipe
from .formats.interface import Recipe
from .minimums import moved_minimums, ranges
from .projects import is_package, read_toml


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

    def present_links(self, place: str) -> str:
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


def _read(trees: Trees, recipe: Recipe, extras: Sequence[str]) -> tuple[Wanted, Wanted]:
    # A branch may bring the project's first lock.
    had_it = not recipe or any((trees.old / name).exists() for name in recipe)
    old = read_recipe(trees.old, recipe if had_it else usual_recipe(trees.old), extras)
    old.packages = list(map(trees.present, old.packages))
    old.sources = {key: trees.present_links(place) for key, place in old.sources.items()}
    return old, read_recipe(trees.new, recipe, extras)


def _content(wanted: Wanted) -> object:
    """What is asked for, whatever its order."""
    return {name: set(value) if name in UNORDERED else value for name, value in vars(wanted).items()}


def _keep_locked(old: Wanted, new: Wanted, usual: Wanted) -> None:
    """A minimum that the project's lock meets on both sides changes nothing that is installed."""
    locked = {name_of(each): version for each in _entries(usual) if (version := exact_version(each.partition(";")[0]))}
    for name in moved_minimums(_entries(old), _entries(new)).keys() & locked.keys():
        if all(ranges(_entries(side))[name].contains(locked[name], prereleases=True) for side in (old, new)):
            for side in (old, new):
                side.constraints.append(f"{name}=={locked[name]}")


def _entries(side: Wanted | Cell) -> list[str]:
    return [*side.packages, *side.constraints]


def differing(
    trees: Trees, changed: Sequence[str], named: Recipe, extras: Sequence[str]
) -> Iterator[tuple[Recipe, Wanted, Wanted]]:
    """The ways of installing the project that the branch changes, the most exact first; failing any, the usual one."""
    usual, found = named or usual_recipe(trees.new), False
    for recipe in [named] if named else dict.fromkeys(recipes(trees.new, changed)):
        try:
            old, new = _read(trees, recipe, extras)
        except BadInput:
            # A lock includes no other file, so one that is unchanged and unused may be for another platform.
            is_spare = found or all("lock" in name for name in recipe)
            if recipe == usual or not set(recipe).isdisjoint(changed) or not is_spare:
                raise
            continue
        if _content(old) != _content(new):
            _keep_locked(old, new, read_recipe(trees.new, usual, extras))
            found = True
            yield tuple(name for name in recipe if (trees.new / name).exists()) or recipe[:1], old, new
    if not found:
        yield (), *_read(trees, usual, extras)


def find(trees: Trees, changed: Sequence[str], named: Recipe, extras: Sequence[str]) -> tuple[Recipe, Wanted, Wanted]:
    """The first way of installing the project that the branch changes; failing that, the usual one."""
    return next(differing(trees, changed, named, extras))


def left_out(trees: Trees, changed: Sequence[str], measured: Wanted) -> Iterator[str]:
    """Changed files that ask for something which the measured dependencies do not have."""
    known = {name_of(entry) for entry in (*measured.packages, *measured.constraints)}
    for name in filter(is_dependency_file, changed):
        before, after = (read_recipe(tree, (name,), ()) for tree in (trees.old, trees.new))
        old, new = ({*wanted.packages, *wanted.constraints} for wanted in (before, after))
        other_conda = set(before.conda) != set(after.conda) and not measured.conda
        if other_conda or {name_of(entry) for entry in old ^ new} - {None, *known}:
            yield name


def _without_own_release(wanted: Wanted, project: Path) -> Wanted:
    """A compiled file pins a release of the project itself if a tool needs it. The working tree takes its place."""
    own = name_of(read_toml(project / "pyproject.toml").get("project", {}).get("name", ""))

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
