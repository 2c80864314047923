"""What a file or folder of pytest's benchmarks needs: its project's folder, and pytest in each cell."""

from dataclasses import replace

from bumpbench.harness.user import pytest_files
from bumpbench.matrix.model import Cell, Matrix
from bumpbench.matrix.requirements import name_of


def _with_package(cell: Cell) -> Cell:
    is_built = not cell.is_existing
    lacks = "pytest" not in (*cell.pins, *map(name_of, cell.packages))
    return replace(cell, packages=(*cell.packages, "pytest")) if is_built and lacks else cell


def with_pytest(matrix: Matrix) -> Matrix:
    folders = {
        each.target: pytest_files.project_folder(each.target)
        for each in matrix.benchmarks
        if each.kind == "file" and pytest_files.test_files(each.target)
    }
    if not folders:
        return matrix
    benchmarks = tuple(replace(each, folder=folders.get(each.target, each.folder)) for each in matrix.benchmarks)
    return replace(matrix, benchmarks=benchmarks, cells=tuple(map(_with_package, matrix.cells)))
