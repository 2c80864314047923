"""What `watch` compares tonight, and all that can be known about it without building anything."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.version import Version

from bumpbench.images.backends.interface import Backend
from bumpbench.images.cache import digest
from bumpbench.images.errors import CellError
from bumpbench.images.lock import Lock
from bumpbench.images.resolve.newest import fault_of, newest_releases
from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.identity import BESIDE_PACKAGES, identity
from bumpbench.matrix.loader import with_imports
from bumpbench.matrix.model import Cell, Matrix
from bumpbench.matrix.newest import matrix_pairs, paired_matrix, unpinned
from bumpbench.matrix.pins import Latest, pins_of
from bumpbench.matrix.requirements import name_of
from bumpbench.matrix.selection import OWN_FILE, one_cell_matrix, unchecked_matrix
from bumpbench.matrix.sides import ROW
from bumpbench.options import BenchmarkOptions, MeasureOptions
from bumpbench.pulls import projects
from bumpbench.pulls.branch import project_extras
from bumpbench.pulls.change import Trees, with_project
from bumpbench.pulls.dependencies import is_dependency_file, read_recipe, recipes, usual_recipe
from bumpbench.pulls.formats.pip_files import Requirements
from bumpbench.pulls.formats.registry import format_of
from bumpbench.pulls.pythons import project_python
from bumpbench.study.answers import Change
from bumpbench.study.measure.environments import lock_cells
from bumpbench.study.progress import Progress
from bumpbench.study.store.continuing import definition, fingerprints
from bumpbench.study.watch.alerts import Tonight
from bumpbench.study.watch.model import Finding

from .inputs import checked, project_tools, read_benchmarks

# A row's name, its pinned cell and its newest one.
Pair = tuple[str, Cell, Cell]


def _locked_pair(matrix: Matrix, folder: Path, recipe: Sequence[str]) -> Pair:
    extras = project_extras(matrix, folder)
    tools = project_tools()
    wanted = read_recipe(folder, tuple(recipe), extras, tools)
    cell = with_project(matrix.cells[0], wanted, Trees(folder, folder, folder, folder))
    declared = read_recipe(folder, ("pyproject.toml",), extras, tools).packages if projects.is_package(folder) else []
    return "", *unpinned(cell, declared, recipe[0] if recipe else matrix.origin)


def _project_of(lock: Path) -> Path:
    """A folder that holds only lists, such as requirements/, belongs to the one in which pip would run."""
    here, folder = Path.cwd().resolve(), lock.parent
    is_list = isinstance(format_of(lock), Requirements) and lock.is_relative_to(here)
    return here if is_list and not (any(folder.glob("*.toml")) or any(folder.rglob("*.py"))) else folder


def _from_lock(lock: Path, given: MeasureOptions) -> tuple[Matrix, list[Pair]]:
    """The benchmarks are those of the project's matrix file, if there is one."""
    folder = _project_of(lock)
    if (folder / OWN_FILE).is_file():
        matrix = unchecked_matrix(str(folder / OWN_FILE), given.python, given.packages, given.image)
    else:
        matrix = one_cell_matrix(lock.name, given.python or project_python(folder), given.packages, given.image)
    recipe = next((each for each in recipes(lock.parent, [lock.name]) if lock.name in each), (lock.name,))
    recipe = tuple(str(lock.parent.relative_to(folder) / name) for name in recipe)
    return replace(matrix, title=matrix.title or folder.name), [_locked_pair(matrix, folder, recipe)]


def _from_matrix(file: str, given: MeasureOptions) -> tuple[Matrix, list[Pair]]:
    matrix, folder = unchecked_matrix(file, given.python, given.packages, given.image), Path(file).resolve().parent
    if len(matrix.cells) == 1:
        return matrix, [_locked_pair(matrix, folder, usual_recipe(folder))]
    pairs = list(matrix_pairs(matrix))
    if not pairs:
        raise BadInput(f'{file} has no two cells to compare. Add an axis such as numpy = ["2.2.6", "latest"].')
    return matrix, pairs


def watched_matrix(file: str, subject: BenchmarkOptions, given: MeasureOptions, pre: bool, as_of: str | None) -> Matrix:
    """Its cells are the pinned and the newest of each row, in turn."""
    path = Path(file).resolve()
    is_lock = path.is_file() and is_dependency_file(file)
    matrix, pairs = _from_lock(path, given) if is_lock else _from_matrix(file, given)
    benchmarks = read_benchmarks(subject, required=not matrix.benchmarks) or matrix.benchmarks
    if is_lock and not projects.is_package(folder := _project_of(path)):
        benchmarks = [
            each if each.imports else with_imports(each, projects.source_folder(folder)) for each in benchmarks
        ]
    options = ("--prerelease=allow",) if pre else ()
    dated = [
        (
            row,
            replace(old, as_of=as_of or old.as_of),
            replace(new, as_of=as_of or new.as_of, options=(*new.options, *options)),
        )
        for row, old, new in pairs
    ]
    return checked(paired_matrix(replace(matrix, benchmarks=tuple(benchmarks)), dated))


@dataclass(frozen=True)
class Resolved:
    tonight: Tonight
    key: str
    edition: str
    notes: tuple[str, ...]


@dataclass(frozen=True)
class _Row:
    name: str
    cells: tuple[Cell, Cell]
    pinned: Lock
    newest: Lock | CellError
    # The newest release of each watched package, whether or not it can be installed.
    offered: Mapping[str, str]

    @property
    def versions(self) -> dict[str, Change]:
        old = _versions(self.pinned)
        new = _versions(self.newest) if isinstance(self.newest, Lock) else {**old, **self.offered}
        return {n: (old.get(n), new.get(n)) for n in sorted(old | new) if n in self.offered or old.get(n) != new.get(n)}

    @property
    def pins(self) -> dict[str, str]:
        packages = self.newest.packages if isinstance(self.newest, Lock) else ()
        return {each.name: each.url or f"=={each.version}" for each in packages if not _is_local(each.url)}

    def held_back(self) -> Iterator[tuple[str, str, str]]:
        """Each package, the release that was taken, and the newer one."""
        taken = self.newest.versions if isinstance(self.newest, Lock) else {}
        for name, release in self.offered.items():
            if name in taken and Version(Version(taken[name]).public) < Version(Version(release).public):
                yield name, taken[name], release


def _is_local(url: str | None) -> bool:
    return bool(url and url.startswith("file:"))


def _versions(lock: Lock) -> dict[str, str]:
    """Without the user's own project, which both sides share."""
    own = {each.name for each in lock.packages if _is_local(each.url)}
    return {name: version for name, version in lock.all_versions.items() if name not in own}


def _asked_for(cell: Cell) -> list[str]:
    return [name for name, pin in pins_of(cell).items() if isinstance(pin, Latest)]


def _row(old: Cell, new: Cell, locks: Mapping[str, Lock | CellError], backend: Backend) -> _Row:
    pinned, newest = locks[old.id], locks[new.id]
    if isinstance(pinned, CellError):
        raise CellError("failed", f"the pinned versions cannot be resolved: {pinned.reason}", pinned.log)
    names = _asked_for(new) or [each.name for each in pinned.packages if not each.url and new.held]
    elsewhere = set(map(name_of, new.sources))
    offered = newest_releases([name for name in names if name not in elsewhere], new, backend.target(new))
    return _Row(new.axes.get(ROW, ""), (old, new), pinned, newest, offered)


def resolve(matrix: Matrix, backend: Backend, day: str, only: Sequence[str], progress: Progress) -> Resolved:
    """Raises CellError where no new release is at fault, as when the index is down."""
    pairs = list(zip(matrix.cells[::2], matrix.cells[1::2], strict=True))
    for _ in range(2):  # the first locks may come from cached pages, which asking for the newest releases renews
        locks = lock_cells(matrix, backend, progress, {})
        rows = [_row(old, new, locks, backend) for old, new in pairs]
        if not any(any(row.held_back()) or isinstance(row.newest, CellError) for row in rows):
            break
    blocked, notes = [], []
    for row, new in ((row, row.cells[1]) for row in rows):
        for name, taken, release in row.held_back():
            fault = fault_of(name, release, new, backend.target(new))
            # In a lock, one package often caps another. That is a finding only where `latest` was asked for by name.
            if fault or name in _asked_for(new):
                why = f"{taken} is measured in its place; {fault or 'it conflicts with the other packages'}"
                blocked.append(Finding("blocked", row.name, metric=name, releases={name: release}, detail=why))
            else:
                notes.append(f"Other requirements hold {name} at {taken}, although {release} is out.")
    alike = [
        row.name
        for row in rows
        if isinstance(row.newest, Lock) and row.newest.key == row.pinned.key and _run_alike(*row.cells)
    ]
    versions, pins = {row.name: row.versions for row in rows}, {row.name: row.pins for row in rows}
    edition = digest(fingerprints(matrix))
    key = digest(
        [lock.key if isinstance(lock, Lock) else None for lock in locks.values()],
        [definition(replace(cell, as_of=None), matrix) for cell in matrix.cells],
        (edition, versions, [each.releases for each in blocked], only),
        (matrix.threshold, matrix.thresholds, matrix.accept, matrix.tolerance, matrix.memory_threshold),
        *filter(None, [matrix.basis]),
        [(each.threshold, each.tolerance) for each in matrix.benchmarks],
    )
    return Resolved(Tonight(day, versions, pins, blocked, alike, bool(only)), key, edition, tuple(notes))


def _run_alike(old: Cell, new: Cell) -> bool:
    beside = [name for name in BESIDE_PACKAGES if name != "options"]
    return not new.is_existing and identity(old, beside) == identity(new, beside)
