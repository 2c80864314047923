"""The versions of each cell, side by side."""

from collections.abc import Mapping, Sequence

from bumpbench.matrix.cuda.stack import TOOLKIT
from bumpbench.matrix.model import LIBRARIES
from bumpbench.study.model import CellState

from .blocks import Entry, Table
from .figures import ABSENT

ALWAYS_SHOWN = ("python", *LIBRARIES, *TOOLKIT, "cupy", "openblas", "mkl")


# For each package or library, its version in each cell.
Versions = Mapping[str, Sequence[str]]


def _side_by_side(by_cell: Sequence[Mapping[str, str]]) -> dict[str, list[str]]:
    return {name: [each.get(name, ABSENT) for each in by_cell] for name in sorted(set().union(*by_cell))}


def _loaded_entry(cell: CellState, name: str) -> str:
    if name in cell.loaded and name != "python" and name not in cell.used:
        return Entry(f"{cell.loaded[name]} †", "probe_only")
    return cell.loaded.get(name, ABSENT)


def loaded_versions(cells: Sequence[CellState], axes: Sequence[str]) -> Versions:
    """Python, the numerical libraries, the axes, and whatever else a benchmark loaded in different versions."""
    versions = _side_by_side([cell.loaded for cell in cells])
    used = {name for cell in cells for name in cell.used}
    named = {axis.lower() for axis in axes} | set(ALWAYS_SHOWN)
    differing = {name for name, row in versions.items() if len(set(row)) > 1}
    names = [name for name in dict.fromkeys(ALWAYS_SHOWN) if name in versions]
    names += [name for name in versions if name not in names and (name in named or name in used & differing)]
    return {name: [_loaded_entry(cell, name) for cell in cells] for name in names}


def differing_versions(cells: Sequence[CellState]) -> Versions:
    """Every package that is not the same in all cells."""
    versions = _side_by_side([cell.packages or cell.loaded for cell in cells])
    return {name: row for name, row in versions.items() if len(set(row)) > 1}


def versions_table(labels: Sequence[str], versions: Versions) -> Table:
    """Names down and cells across, or the other way round where that is narrower."""
    if len(labels) <= max(4, len(versions)) or not versions:
        return Table(["", *labels], [[name, *row] for name, row in versions.items()])
    by_cell = zip(*versions.values(), strict=True)
    return Table(["cell", *versions], [[label, *row] for label, row in zip(labels, by_cell, strict=True)])
