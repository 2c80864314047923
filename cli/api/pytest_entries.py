"""What pytest's benchmarks and ordinary tests need: their project's folder, pytest in each cell, and defaults."""

from dataclasses import replace
from pathlib import Path

from bumpbench.harness.user import pytest_files
from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.loader import file_benchmark
from bumpbench.matrix.model import Benchmark, Cell, Matrix
from bumpbench.matrix.requirements import name_of
from bumpbench.matrix.runners import usual_command
from bumpbench.matrix.text import missing
from bumpbench.options import BenchmarkOptions
from bumpbench.study.store.records import TESTS_THRESHOLDS

# A suite may take any time.
TESTS_BUDGET = 300.0


def named_tests(subject: BenchmarkOptions) -> list[Benchmark]:
    """A test command or a preparation alone stands for all the tests of the current folder."""
    is_own = bool(subject.test_command or subject.prepare)
    entries = []
    for path in dict.fromkeys(subject.tests or ([Path()] if is_own else [])):
        if not path.exists():
            raise BadInput(f"--tests: {missing(path)}")
        entry = replace(file_benchmark(path.resolve()), tests=True)
        if is_own or path.resolve() == Path.cwd().resolve():
            entry = replace(
                entry, test_command=subject.test_command, prepare=subject.prepare, folder=str(Path.cwd().resolve())
            )
        entries.append(entry)
    return entries


def with_defaults_for_tests(matrix: Matrix, has_threshold: bool) -> Matrix:
    if not any(each.tests for each in matrix.benchmarks):
        return matrix
    matrix = replace(matrix, budget=matrix.budget or TESTS_BUDGET, has_threshold=has_threshold)
    is_all_tests = all(each.tests for each in matrix.benchmarks)
    return replace(matrix, threshold=TESTS_THRESHOLDS[1]) if is_all_tests and not has_threshold else matrix


def _with_package(cell: Cell) -> Cell:
    is_built = not cell.is_existing
    lacks = "pytest" not in (*cell.pins, *map(name_of, cell.packages))
    return replace(cell, packages=(*cell.packages, "pytest")) if is_built and lacks else cell


def _with_folder(entry: Benchmark) -> Benchmark:
    """Tests that come with a command of their own, or are a whole project, have their folder already."""
    if entry.tests and (entry.test_command or entry.prepare or entry.folder == entry.target):
        return entry
    folder, here = Path(pytest_files.project_folder(entry.target)), Path.cwd().resolve()
    is_marked = any((folder / name).exists() for name in (*pytest_files.INI_FILES, "setup.py", "manage.py"))
    return replace(entry, folder=str(here if entry.tests and here in folder.parents and not is_marked else folder))


def _needs_pytest(entry: Benchmark) -> bool:
    if not entry.tests:
        return True
    return "pytest" in (entry.test_command or usual_command(Path(entry.folder or entry.target), [Path(entry.target)]))


def with_pytest(matrix: Matrix) -> Matrix:
    entries = {
        place: _with_folder(each)
        for place, each in enumerate(matrix.benchmarks)
        if each.tests or (each.kind == "file" and pytest_files.test_files(each.target))
    }
    cells = tuple(map(_with_package, matrix.cells)) if any(map(_needs_pytest, entries.values())) else matrix.cells
    benchmarks = tuple(entries.get(place, each) for place, each in enumerate(matrix.benchmarks))
    return replace(matrix, benchmarks=benchmarks, cells=cells)
