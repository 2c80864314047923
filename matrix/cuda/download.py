"""A rough download size for a matrix, without asking an index."""

from collections.abc import Sequence

from bumpbench.matrix.model import Cell

from . import rules, stack
from .check import versions_of


def typical_download_bytes(cells: Sequence[Cell]) -> int:
    """Counts only the CUDA packages and PyTorch, which are far larger than all others."""
    typical = rules.data()["megabytes"]
    distinct = {
        (name, versions_of(cell)[name], stack.package_name(name, cell))
        for cell in cells
        if cell.status == "ok" and not cell.is_existing
        for name in typical.keys() & versions_of(cell).keys()
    }
    return int(sum(typical[name] for name, _, _ in distinct) * 10**6)
