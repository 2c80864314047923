"""Making a project's cells work here: a Python that they resolve on, and nothing in them that need not be built."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from bumpbench.images.backends.registry import choose_backend
from bumpbench.images.errors import CellError
from bumpbench.images.lock import Lock, Target
from bumpbench.images.resolve.index import has_linux_wheels
from bumpbench.images.resolve.interpreters import find_python, host_platform, installed_python
from bumpbench.images.resolve.local_projects import build_failure, snapshot, source_files
from bumpbench.images.resolve.solver import resolve_all
from bumpbench.images.resolve.uv import UNBUILT
from bumpbench.matrix.loader import with_imports
from bumpbench.matrix.model import Cell, Matrix
from bumpbench.matrix.requirements import name_of, split_extras
from bumpbench.pulls.branch import on_python
from bumpbench.pulls.change import without
from bumpbench.pulls.dependencies import usual_recipe
from bumpbench.pulls.projects import is_package, source_folder
from bumpbench.study.measure.environments import lock_cells
from bumpbench.study.progress import Progress

# The Pythons that are fetched if none of the installed ones will do.
FETCHED = tuple(f"3.{minor}" for minor in range(8, 15))
COMPILED = (".pyx", ".c", ".cc", ".cpp", ".cu", ".rs", ".f90")

Resolve = Callable[[Matrix], list[Lock | CellError]]


@dataclass(frozen=True)
class Resolved:
    matrix: Matrix
    # For each of its cells.
    locks: Sequence[Lock | CellError]

    @property
    def errors(self) -> list[CellError]:
        return [each for each in self.locks if isinstance(each, CellError)]

    @property
    def compiled(self) -> dict[str, str]:
        """The releases that have no wheel here, as NAME==VERSION, each with the Python of its cell."""
        locks = (each for each in self.locks if isinstance(each, Lock))
        return {
            f"{p.name}=={p.version}": lock.python
            for lock in locks
            for p in lock.packages
            if p.source_only and not p.url
        }

    @property
    def faults(self) -> tuple[bool, int]:
        """Whether it fails, and how many releases it compiles that have wheels for another Python."""
        return bool(self.errors), sum(has_linux_wheels(*release.split("==")) for release in self.compiled)


def _apart(matrix: Matrix) -> list[Path]:
    return [Path(each.target) for each in matrix.benchmarks if each.is_apart]


def on_backend(backend: str) -> Resolve:
    def resolve(matrix: Matrix) -> list[Lock | CellError]:
        with closing(choose_backend(backend, matrix)[0]) as chosen:
            return list(lock_cells(matrix, chosen, Progress(), {}).values())

    return resolve


def _on_paper(matrix: Matrix) -> list[Lock | CellError]:
    """For this machine, without fetching the Python."""
    locks = resolve_all(
        matrix.cells, lambda cell: Target(f"{cell.python}.99", platform=host_platform()), _apart(matrix)
    )
    return [locks[cell.id] for cell in matrix.cells]


def leaving_out(matrix: Matrix, names: Collection[str], folders: Collection[Path] = (), note: str = "") -> Matrix:
    cells = tuple(without(cell, names, folders) for cell in matrix.cells)
    return replace(matrix, cells=cells, notes=(*matrix.notes, *filter(None, [note])))


def runnable(matrix: Matrix, here: Path, folders: Collection[Path]) -> Matrix:
    """An application that does not build as a package runs from its folder. `folders` are its own on each side."""
    cells = [cell for cell in matrix.cells if any(split_extras(each)[0] == str(here) for each in cell.packages)]
    # Compiled code must be built, and without a file of dependencies only the build knows them.
    if cells and usual_recipe(here) and not any(file.suffix in COMPILED for file in source_files(here)):
        interpreter = find_python(cells[-1].python)
        if failure := interpreter and build_failure(snapshot(str(here), _apart(matrix)), interpreter):
            cause = failure.partition("` (")[2].rpartition("). ")[0]
            note = f"The project does not build as a package, so it runs from its folder: {cause}."
            matrix, cells = leaving_out(matrix, (), folders, note), []
    if cells and is_package(here) and not any(cell.dockerfile for cell in matrix.cells):
        return matrix
    entries = (each if each.imports else with_imports(each, source_folder(here)) for each in matrix.benchmarks)
    return replace(matrix, benchmarks=tuple(entries))


def _folders(cell: Cell) -> list[Path]:
    return [path for each in cell.packages if each.startswith("/") and (path := Path(split_extras(each)[0])).is_dir()]


def _with_sources(old: Cell, new: Cell, matrix: Matrix, resolve: Resolve) -> Cell:
    """The old side installs the branch's code, which may ask for a new package. That keeps its source there too."""
    sources, lines = new.sources.items() - old.sources.items(), set(new.packages) - set(old.packages)
    if not (set(_folders(old)) & set(_folders(new)) and (sources or any("/" in each for each in lines))):
        return old
    (after,), (before,) = (resolve(replace(matrix, cells=(c,))) for c in (new, without(old, (), _folders(old))))
    if isinstance(after, CellError):
        return replace(old, status="failed", reason=after.reason)
    known = {*map(name_of, old.packages), *(before.versions if isinstance(before, Lock) else ())}
    own = {snapshot(str(folder), _apart(matrix)) for folder in _folders(old)}
    tied = (f"{p.name} @ {p.url}" for p in after.packages if p.url and p.name not in known and p.url not in own)
    return replace(old, constraints=(*old.constraints, *tied))


def _unbuilt(found: Resolved, optional: Collection[str], compiling: bool) -> Iterator[tuple[str, str]]:
    """Each of those packages that fails to build, with the reason. Without `compiling`, as far as the solver saw."""
    for error in found.errors:
        if (failed := UNBUILT.search(error.reason)) and (name := name_of(failed[1])) in optional:
            yield str(name), error.reason
    for release, python in found.compiled.items() if compiling else ():
        interpreter = name_of(release) in optional and installed_python(python)
        if reason := interpreter and build_failure(release, interpreter):
            yield str(name_of(release)), reason


def _resolved(matrix: Matrix, resolve: Resolve) -> Resolved:
    pairs = zip(matrix.cells[::2], matrix.cells[1::2], strict=False)
    tied = {old.id: _with_sources(old, new, matrix, resolve) for old, new in pairs}
    whole = replace(matrix, cells=tuple(tied.get(cell.id, cell) for cell in matrix.cells))
    return Resolved(whole, resolve(whole))


def _built(matrix: Matrix, found: Resolved, resolve: Resolve, optional: set[str], compiling: bool) -> Resolved:
    """`found` is what `matrix` resolves to. An `optional` package that does not build is left out."""
    for name, reason in _unbuilt(found, optional, compiling):
        note = f"{name} is left out, since only a list for development asks for it. {reason}."
        fewer = leaving_out(matrix, [name], note=note)
        return _built(fewer, _resolved(fewer, resolve), resolve, optional - {name}, compiling)
    return found


def _better_python(matrix: Matrix, first: Resolved, others: Sequence[str], optional: set[str]) -> str | None:
    """The one on which the fewest releases must be compiled. One that is installed comes before one to fetch."""
    best, fewest = None, (True, 0) if first.errors else first.faults
    usable = [each for each in others if each in FETCHED or installed_python(each)] if fewest > (False, 0) else []
    for python in sorted(usable, key=lambda each: not installed_python(each)):
        other = on_python(matrix, python)
        if (faults := _built(other, _resolved(other, _on_paper), _on_paper, optional, False).faults) < fewest:
            best, fewest = python, faults
        if fewest == (False, 0):
            break
    return best


def workable(
    matrix: Matrix, pythons: Sequence[str], is_named: bool, optional: Collection[str], backend: str
) -> Resolved:
    """The first of `pythons` is the matrix's. If the project names it, it is given up only when it fails."""
    resolve, optional = on_backend(backend), set(optional)
    found = _resolved(matrix, resolve)
    first = _built(matrix, found, resolve, optional, compiling=False)
    is_hopeless = any(error.status == "failed" and not UNBUILT.search(error.reason) for error in first.errors)
    is_settled = len(pythons) < 2 or is_hopeless or (is_named and not first.errors)
    if not is_settled and (best := _better_python(matrix, first, pythons[1:], optional)):
        why = "does not resolve" if first.errors else "would have to compile packages"
        note = f"The Python is {best}, since the project {why} on {pythons[0]}. --python chooses another."
        matrix = on_python(replace(matrix, notes=(*matrix.notes, note)), best)
        found = _resolved(matrix, resolve)
    return _built(matrix, found, resolve, optional, compiling=True)
