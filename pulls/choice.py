"""Which of a branch's changes are measured. The run shows whether a move matters, so few are left out."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace

from bumpbench.matrix.development_tools import BESIDE_TESTS
from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.model import Matrix
from bumpbench.matrix.requirements import exact_version
from bumpbench.matrix.sides import ROW

from .image_cells import Pair, as_matrix
from .needs import names_in
from .ways import Sides, Way

NAMES_IN_TITLE = 3


@dataclass(frozen=True)
class Move:
    package: str
    old: str
    new: str

    def __str__(self) -> str:
        return f"{self.package} {self.old} → {self.new}"


@dataclass(frozen=True)
class Compared:
    matrix: Matrix
    names: str
    # Empty if a side cannot be resolved, or if only builds or images differ.
    moves: Sequence[Move] = ()


@dataclass
class Choosing:
    """Starts from the project's own way of being installed, and adds a comparison for each move that it lacks."""

    own: Sides
    read: Callable[[Way], Sides]
    # None if both sides install the same.
    compare: Callable[[Way, Sides], Compared | None]
    # Whether the project installs a package, or its code imports it.
    is_used: Callable[[str], bool]
    measured: list[Compared] = field(default_factory=list)
    # The names of the changes that are not measured.
    left_out: list[str] = field(default_factory=list)

    @property
    def moved(self) -> set[str]:
        return {move.package for each in self.measured for move in each.moves}

    def counting(self, packages: Iterable[str], is_aside: bool = False, only_used: bool = False) -> set[str]:
        """Those that are used. While nothing else is measured, also any other that is no linter or the like."""
        takes_any = not (self.measured or is_aside or only_used)
        return {
            name
            for name in packages
            if (not is_aside if not name else self.is_used(name) or (takes_any and not BESIDE_TESTS.fullmatch(name)))
        }

    def add(self, ways: Iterable[Way]) -> None:
        waiting = [way for way in ways if not self._settles(way, only_used=True)]
        self.left_out += [way.name for way in waiting if not self._settles(way, only_used=False)]

    def _settles(self, way: Way, only_used: bool) -> bool:
        """Whether all that it moves is now measured."""
        try:
            sides = self.read(way)
        except BadInput:
            if way.is_aside:  # such as a test's damaged sample
                return False
            raise
        packages = self._unmoved(sides)
        counting = self.counting(packages - (self.own.pinned if way.is_aside else set()), way.is_aside, only_used)
        along = set() if way.is_aside else self._brought_along(sides)
        sought = counting | self.counting(along, only_used=only_used)
        if sought and (found := self.compare(way, sides)):
            fresh = set(found.moves).difference(*(each.moves for each in self.measured))
            if any("" in sought or move.package in sought for move in fresh) or not found.moves:
                # One that is installed on top of another makes the same moves, and takes its place.
                kept = (each for each in self.measured if not each.moves or set(each.moves) - set(found.moves))
                self.measured = [*kept, found]
        # What it may bring along gets a second look, once all that is used has been measured.
        return bool(counting) or not (packages or (only_used and along - sought))

    def _brought_along(self, sides: Sides) -> set[str]:
        """The packages whose constraints moved, where only resolving shows whether the way installs them."""
        unresolved = names_in(set(sides.new.packages) - sides.new.exported) - names_in(self.own.new.packages)
        moved = names_in({*sides.old.constraints} ^ {*sides.new.constraints})
        return moved - self.moved if unresolved else set()

    def _unmoved(self, sides: Sides) -> set[str]:
        """The packages of which it asks for a change that no comparison makes. A range is met by any move."""
        more = names_in(sides.new.packages) - names_in(self.own.new.packages)
        asked = (sides.asked - self.own.asked) | {each for each in sides.asked if each[0] in more}
        made = {(m.package, version) for each in self.measured for m in each.moves for version in (m.old, m.new, None)}
        made |= {(package, version.split()[0]) for package, version in made if version}  # without a file's hash
        return {
            name
            for name, entry in asked - sides.held_by(self.own)
            if (name, exact_version(entry.partition(";")[0])) not in made
        }


def _pairs(compared: Compared) -> list[Pair]:
    cells, names = compared.matrix.cells, compared.names
    sides = zip(cells[::2], cells[1::2], strict=True)
    return [Pair(", ".join(dict.fromkeys([names, new.axes.get(ROW, names)])), old, new) for old, new in sides]


def joined(measured: Sequence[Compared], unmeasured: Collection[str]) -> Matrix:
    """One matrix, with rows for each comparison."""
    matrix = measured[0].matrix
    if len(measured) > 1:
        matrix = as_matrix(matrix, [pair for each in measured for pair in _pairs(each)])
    moves = list(dict.fromkeys(str(move) for each in measured for move in each.moves))
    names = ", ".join(each.names for each in measured)
    title = ", ".join(moves) if 0 < len(moves) <= NAMES_IN_TITLE else f"{len(moves) or 'The'} changes in {names}"
    notes = [note for each in measured for note in each.matrix.notes]
    notes += (f"The branch also changes {each}, which is not measured." for each in unmeasured)
    return replace(matrix, title=title, notes=tuple(dict.fromkeys(notes)))
