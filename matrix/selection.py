"""The cells that a command's options select or derive from a matrix."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from .cells import at, cell_id
from .errors import BadInput, suggest
from .identity import identity
from .loader import load, locate
from .model import STACK, Cell, Matrix
from .pins import CommitPin
from .requirements import name_of, read_requirements
from .sides import side, split_requirements

OWN_FILE = "bumpbench.toml"


def extra_packages(given: Sequence[str] | None) -> list[str]:
    return [entry for text in given or () for entry in split_requirements(text)]


def unchecked_matrix(file: str, python: str | None, packages: Sequence[str] | None, image: str | None) -> Matrix:
    """A matrix file or an example, with --python, --with and --image applied."""
    with at("--with"):  # these paths are relative to the working directory, not to the matrix file
        extra = read_requirements(extra_packages(packages), Path.cwd())
    entries = [*extra.packages, *(f"{name}=={version}" for name, version in extra.pins.items())]
    matrix = load(locate(file), python, entries, image)
    cells = tuple(replace(cell, constraints=(*cell.constraints, *extra.constraints)) for cell in matrix.cells)
    return replace(matrix, cells=cells) if extra.constraints else matrix


def one_cell_matrix(origin: str, python: str | None, packages: Sequence[str] | None, image: str | None) -> Matrix:
    """What --python, --with and --image describe when there is no matrix file."""
    cell = side("rest", "", extra_packages(packages), python, image)
    return Matrix("", origin, {}, (replace(cell, axes={}),), (), None)


def chosen_cells(matrix: Matrix, wanted: Sequence[str]) -> list[Cell]:
    """Cells by id or by number in the plan; all of them when none is named."""
    by_id = {cell.id: cell for cell in matrix.cells}
    known = {str(number): cell for number, cell in enumerate(matrix.cells, 1)} | by_id
    for name in wanted:
        if name not in known:
            raise BadInput(f"--cell: {matrix.origin} has no cell '{name}'. {suggest(name, by_id)}")
    return [known[name] for name in wanted] or list(matrix.cells)


def with_release(cell: Cell, package: str, release: str) -> Cell:
    """The cell with that release of the package, which becomes its only axis."""
    axes = {package: release}
    cell = replace(cell, id=cell_id(axes), axes=axes, status="ok", reason=None)
    if package == "python":
        return replace(cell, python=release)
    # Without `==`, 2.1 would mean the newest 2.1.x.
    pins = {**cell.pins, package: release if package in STACK else f"=={release}"}
    return replace(cell, pins=pins, force=tuple(package if name_of(each) == package else each for each in cell.force))


def with_commit(cell: Cell, package: str, pin: CommitPin) -> Cell:
    """The cell with that commit of the package. Its version, such as 0.1.dev3, need not meet what others require."""
    force = (*(each for each in cell.force if name_of(each) != package), package)
    return replace(cell, pins={**cell.pins, package: pin.written}, force=force, status="ok", reason=None)


def cell_to_bisect(matrix: Matrix, package: str, wanted: Sequence[str], file: str) -> Cell:
    """The cell in which a package's releases are tried. The chosen cells may differ in that package only."""
    cells = [cell for cell in chosen_cells(matrix, wanted) if cell.status == "ok" or wanted]
    if len({identity(with_release(cell, package, "0.0")) for cell in cells}) != 1:
        raise BadInput(f"{file} has {len(cells)} cells that differ in more than {package}. Choose one with --cell.")
    return cells[0]
