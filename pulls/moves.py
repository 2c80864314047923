"""Several dependency changes in one branch. Each that moves a package which the benchmarks run is measured."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.model import Matrix
from bumpbench.matrix.requirements import exact_version, name_of
from bumpbench.matrix.sides import ROW

from .dependencies import choices, is_dependency_file, usual_recipe
from .image_cells import Pair, as_matrix
from .projects import read_project
from .use import Use, differences, pinned_by


@dataclass(frozen=True)
class Move:
    package: str
    old: str
    new: str

    def __str__(self) -> str:
        return f"{self.package} {self.old} → {self.new}"


@dataclass(frozen=True)
class Way:
    """One way of installing the project, which the branch changes."""

    matrix: Matrix
    names: str
    # An extra or a group that nobody asked for.
    is_optional: bool = False
    moves: Sequence[Move] = ()


def changed_groups(use: Callable[[], Use], changed: Sequence[str]) -> Iterator[str]:
    """The extras and groups in which the branch may move a package that the benchmarks run."""
    files = {name for name in changed if "/" not in name and is_dependency_file(name)}
    if not files:
        return
    trees = use().trees
    projects = (read_project(tree) for tree in (trees.old, trees.new))
    before, after = ({**each.groups, **each.extras} if each else {} for each in projects)
    has_new_lock = any("lock" in name for name in files.intersection(usual_recipe(trees.new)))
    names: list[str] = []
    with suppress(BadInput):  # a file that is neither used nor changed, such as a setup.py that cannot be run
        names += choices(trees.new)
    for name in dict.fromkeys(names):
        old, new = set(before.get(name, ())), set(after.get(name, ()))
        # Only a pyproject.toml tells cheaply what a group holds.
        is_unknown = not new and ":" not in name
        if is_unknown or use().runs(map(name_of, old | new if has_new_lock else old ^ new)):
            yield name


def _pairs(way: Way) -> list[Pair]:
    sides = zip(way.matrix.cells[::2], way.matrix.cells[1::2], strict=True)
    return [Pair(", ".join(dict.fromkeys([way.names, new.axes.get(ROW, way.names)])), old, new) for old, new in sides]


def asked_to_move(way: Way, measured: Sequence[Way], use: Use) -> set[str]:
    """The packages that the benchmarks run, and of which it asks for a change that no measured way has made."""

    def asked(each: Way) -> set[tuple[str, str]]:
        return {entry for pair in _pairs(each) for entry in differences(pair.old, pair.new, use.trees)}

    left = asked(way)
    for each in measured:
        moved = {move.package for move in each.moves}
        left -= {(package, entry) for package, entry in asked(each) if package in moved}
        versions = {(move.package, version) for move in each.moves for version in (move.old, move.new)}
        left = {(name, entry) for name, entry in left if (name, exact_version(entry.partition(";")[0])) not in versions}
    packages = use.runs(package for package, _ in left)
    return {each for each in packages if not (way.is_optional and use.can_do_without(each))}


def adds_to(measured: Sequence[Way], way: Way, packages: Collection[str]) -> bool:
    """Whether it moves one of the packages as no measured way does. A range is met by any move of its package."""
    known = {move for each in measured for move in each.moves}
    unmoved = set(packages) - {move.package for move in known}
    if not way.moves:  # it cannot be resolved, or only its builds differ
        return bool(unmoved)
    wanted = unmoved | pinned_by(way.matrix.cells).intersection(packages)
    return any(move.package in wanted for move in set(way.moves) - known)


def joined(ways: Sequence[Way]) -> Way:
    """One matrix, with rows for each way."""
    if len(ways) == 1:
        return ways[0]
    first, *others = map(_pairs, ways)
    # Every way has the same changed images.
    pairs = [*first, *(pair for each in others for pair in each if not pair.new.dockerfile)]
    notes = tuple(dict.fromkeys(note for way in ways for note in way.matrix.notes))
    return Way(
        as_matrix(replace(ways[0].matrix, notes=notes), pairs),
        ", ".join(way.names for way in ways),
        moves=list(dict.fromkeys(move for way in ways for move in way.moves)),
    )
