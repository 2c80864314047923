"""What pytest's benchmarks and ordinary tests need: their project's folder, pytest in each cell, and defaults."""

from dataclasses import replace
from pathlib import Path

from bumpbench.harness.user import pytest_files
from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.loader import file_benchmark
from bumpbench.matrix.model import Benchmark, Cell, Matrix
from bumpbench.matrix.requirements import name_of
from bumpbench.matrix.text import missing
from bumpbench.options import BenchmarkOptions

# Tests are noisier than benchmarks, and a suite may take any time.
TESTS_THRESHOLD, TESTS_BUDGET = 0.10, 300.0


def named_tests(subject: BenchmarkOptions) -> list[Benchmark]:
    """A test command or a preparation alone stands for all the tests of the current folder."""
    is_own = bool(subject.test_command or subject.prepare)
    entries = []
    for path in dict.fromkeys(subject.tests or ([Path()] if is_own else [])):
        if not path.exists():
            raise BadInput(f"--tests: {missing(path)}")
        entry = replace(file_benchmark(path.resolve()), tests=True)
        if is_own:
            entry = replace(entry, test_command=subject.test_command, prepare=subject.prepare, folder=str(Path.cwd()))
        entries.append(entry)
    return entries


def with_defaults_for_tests(matrix: Matrix, has_threshold: bool) -> Matrix:
    if not any(each.tests for each in matrix.benchmarks):
        return matrix
    matrix = replace(matrix, budget=matrix.budget or TESTS_BUDGET)
    if has_threshold:
        return matrix
    if all(each.tests for each in matrix.benchmarks):
        return replace(matrix, threshold=TESTS_THRESHOLD)
    entries = (replace(e, threshold=e.threshold or TESTS_THRESHOLD) if e.tests else e for e in matrix.benchmarks)
    return replace(matrix, benchmarks=tuple(entries))


def _with_package(cell: Cell) -> Cell:
    is_built = not cell.is_existing
    lacks = "pytest" not in (*cell.pins, *map(name_of, cell.packages))
    return replace(cell, packages=(*cell.packages, "pytest")) if is_built and lacks else cell


def with_pytest(matrix: Matrix) -> Matrix:
    folders = {
        each.target: pytest_files.project_folder(each.target)
        for each in matrix.benchmarks
        if each.tests or (each.kind == "file" and pytest_files.test_files(each.target))
    }
    if not folders:
        return matrix
    benchmarks = tuple(replace(each, folder=folders.get(each.target, each.folder)) for each in matrix.benchmarks)
    return replace(matrix, benchmarks=benchmarks, cells=tuple(map(_with_package, matrix.cells)))
