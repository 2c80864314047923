"""The cells that `watch` compares: the pinned versions, and the newest."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from .errors import BadInput
from .model import EVERY_PACKAGE, Cell, Matrix
from .pins import Latest, parse_pin
from .requirements import exact_version, name_of
from .sides import AXIS, in_row


def _is_latest(value: str) -> bool:
    return isinstance(parse_pin(value.rpartition("=")[2].strip()), Latest)


def matrix_pairs(matrix: Matrix) -> Iterator[tuple[str, Cell, Cell]]:
    """Each row's name, its pinned cell and its newest one.

    Every axis that has `latest` moves at once, from its first other value. Without any, the matrix's own comparisons
    are taken, since a range or a branch moves too.
    """
    cells = {tuple(cell.axes.items()): cell for cell in matrix.cells}
    moving = {
        axis: [v for v in values if not _is_latest(v)]
        for axis, values in matrix.axes.items()
        if any(map(_is_latest, values))
    }
    pinned = {axis: values[0] for axis, values in moving.items() if values}
    if pinned:
        newest = [cell for cell in matrix.cells if all(_is_latest(cell.axes.get(axis, "")) for axis in pinned)]
        pairs = [(cells.get(tuple({**cell.axes, **pinned}.items())), cell) for cell in newest]
    else:
        by_id = {cell.id: cell for cell in matrix.cells}
        pairs = [(by_id[group[0]], by_id[other]) for group in matrix.groups() for other in group[1:]]
    for old, new in pairs:
        if old and old.status == new.status == "ok":
            named = (
                f"{axis} {value}"
                for axis, value in new.axes.items()
                if axis not in pinned and len(matrix.axes[axis]) > 1
            )
            yield ", ".join(named), old, new


def _is_exact(entry: str) -> bool:
    return bool(exact_version(entry.partition(";")[0]))


def _loosened(entry: str) -> str:
    return re.sub(r"\s*==[^;]*", "", entry, count=1) if _is_exact(entry) else entry


def unpinned(cell: Cell, overruled: Collection[str], origin: str) -> tuple[Cell, Cell]:
    """The cell as it is, and without its exact pins. `overruled` are the pins in the project's own metadata."""
    if cell.conda or cell.is_existing:
        raise BadInput(
            f"{origin}: only pins of Python packages can be lifted. Give a matrix file with the pinned and the newest "
            'value on an axis, such as "conda.numpy" = ["2.2", "*"].'
        )
    if not any(map(_is_exact, (*cell.packages, *cell.constraints, *cell.force))):
        raise BadInput(
            f"{origin} pins no version, so there is no baseline. "
            'Give a lock file, or an axis such as numpy = ["2.2.6", "latest"].'
        )
    old = replace(cell, held=(EVERY_PACKAGE,))
    return old, replace(
        old,
        packages=tuple(map(_loosened, cell.packages)),
        constraints=tuple(each for each in cell.constraints if not _is_exact(each)),
        force=(*map(_loosened, cell.force), *(_loosened(each) for each in overruled if _is_exact(each))),
        sources={key if key.startswith("*") else name_of(key) or key: index for key, index in cell.sources.items()},
    )


def with_pins(cell: Cell, pins: Mapping[str, str]) -> Cell:
    """The newest cell as it was on an earlier night."""
    return replace(cell, pins={**cell.pins, **pins}, held=(EVERY_PACKAGE,))


def paired_matrix(matrix: Matrix, pairs: Sequence[tuple[str, Cell, Cell]]) -> Matrix:
    cells = [cell for pair in pairs for cell in in_row(*pair)]
    values = {axis: tuple(dict.fromkeys(cell.axes[axis] for cell in cells)) for axis in cells[0].axes}
    return replace(matrix, axes=values, cells=tuple(cells), compare_axis=AXIS)
