"""Cells to locks: one solve for each cell, then the same version of every unnamed package wherever possible."""

import tempfile
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import Version

from bumpbench.images.cache import digest
from bumpbench.images.errors import CellError
from bumpbench.images.lock import Lock, Package, Target
from bumpbench.images.threads import thread_pool
from bumpbench.matrix.cuda import stack
from bumpbench.matrix.model import EVERY_PACKAGE, LIBRARIES, Cell
from bumpbench.matrix.requirements import name_of

from . import conda
from .commit_wheels import has_commits, with_wheels
from .conda_pip import left_to_conda
from .index import releases, source_archive
from .interpreters import find_python
from .narrowing import extra_index_lines, with_extra_indexes, with_minimums, with_sources
from .pylock import locked_packages
from .pythons import from_one_builder
from .solver_input import SolverInput, check_releases, longer_releases, solver_input
from .uv import UvError, listed, overriding, uv

PARALLEL_SOLVES = 6


class Solver:
    """Solves one cell: first alone, then again to bring its versions in line with the other cells'."""

    def __init__(self, cell: Cell, target: Target, benchmarks: Collection[Path]) -> None:
        self.cell, self.target, self.benchmarks = cell, target, benchmarks
        self.input: SolverInput = solver_input(cell, benchmarks)
        self.wheels_only: list[str] = []
        self.from_conda: list[str] = []
        # What this cell asks for and some other does not, which alignment must leave as it is.
        self.own: set[str | None] = set()

    @property
    def held(self) -> set[str | None]:
        return {*self.input.pinned, *self.own, *self.cell.held}

    def first(self) -> Lock:
        cell, target = self.cell, self.target
        if target.existing:
            libraries = {name: cell.pins[name] for name in LIBRARIES if name in cell.pins}
            return Lock(target.python, libraries=libraries, image=target.image)
        natives = conda.solve(cell) if target.needs_python else ()
        python = next((package.version for package in natives if package.name == "python"), target.python)
        if natives and cell.free_threaded:
            # uv can pick its wheels only by asking the interpreter itself.
            python, self.target = f"{python}t", replace(target, interpreter=str(conda.prefix(natives) / "bin/python"))
        if has_commits(cell):
            own = (
                str(conda.prefix(natives) / "bin/python") if natives else target.interpreter or find_python(cell.python)
            )
            cell = self.cell = with_wheels(cell, own)
            self.input = solver_input(cell, self.benchmarks)
        try:
            if cell.conda:
                self.target = replace(self.target, python=python)
                lines = [*extra_index_lines(cell), *self.input.requirements]
                self.from_conda = left_to_conda(natives, lines, self.input.constraints)
            packages = self._with_wheels(self._solve_or_widen())
        except UvError as error:
            if error.index_problem or not error.no_solution:
                raise CellError("failed", error.reason, error.log) from None
            if not extra_index_lines(cell):  # the check knows only the user's own indexes
                check_releases(cell, self.input)
            raise CellError("excluded", error.reason, error.log) from None
        lock = Lock(
            python=python,
            packages=packages,
            conda=natives,
            archives=tuple(stack.archives_of(cell).values()),
            build_constraints=cell.build_constraints,
            build_options=cell.build_options,
            on_conda=bool(cell.conda),
        )
        return _with_libraries(lock, cell)

    def _solve_or_widen(self) -> tuple[Package, ...]:
        if self.input.apart:  # the solver never sees these, so no failed solve would tell us to widen them
            self.input = solver_input(self.cell, self.benchmarks, longer_releases(self.cell))
        try:
            return self._narrow_and_solve()
        except UvError as error:
            if error.index_problem or not (error.no_solution and (widened := longer_releases(self.cell))):
                raise
        self.input = solver_input(self.cell, self.benchmarks, widened)
        return self._narrow_and_solve()

    def _narrow_and_solve(self) -> tuple[Package, ...]:
        options = [*target_options(self.target), *self.cell.options]
        self.input = with_sources(self.cell, self.input, options)
        self.input = with_minimums(self.cell, self.input, options)
        self.input = with_extra_indexes(self.cell, self.input, options, self.from_conda)
        return self.solve({})

    def _with_wheels(self, packages: tuple[Package, ...]) -> tuple[Package, ...]:
        """If an unpinned package has wheels only for other Pythons, take an older release that has one for ours."""
        for package in packages:
            if not package.source_only or package.url or package.name in self.input.pinned:
                continue
            if any(each.has_wheels and each.version == Version(package.version) for each in releases(package.name)):
                self.wheels_only.append(package.name)
                try:
                    packages = self.solve({})
                except UvError:
                    self.wheels_only.pop()
        return packages

    def solve(self, preferred: Mapping[str, str], fixed: Sequence[str] = ()) -> tuple[Package, ...]:
        cell, wanted = self.cell, self.input
        if not wanted.requirements:
            return ()
        with tempfile.TemporaryDirectory(prefix="bumpbench-") as name:
            folder = Path(name)
            arguments = [
                listed("requirements", wanted.requirements, folder)[1],
                *listed("--constraints", [*wanted.constraints, *fixed], folder),
                *listed("--excludes", self.from_conda, folder),
                *overriding(wanted.overrides, folder),
                *listed("--build-constraints", cell.build_constraints, folder),
                *target_options(self.target),
                *cell.options,
                *(f"--only-binary={name}" for name in self.wheels_only),
            ]
            if cell.as_of:
                arguments.append(f"--exclude-newer={cell.as_of}T23:59:59Z")
                arguments += [f"--exclude-newer-package={name}=false" for name in sorted(wanted.undated)]
            if preferred:
                # uv keeps the versions that it finds in its output file wherever it can.
                output = listed("--output-file", (f"{name}=={version}" for name, version in preferred.items()), folder)
                solved = uv("pip", "compile", *arguments, *output, "--no-header", "--no-annotate")
                exact = [line for line in solved.splitlines() if "==" in line and "@" not in line]
                return self.solve({}, [*fixed, *exact])
            packages = locked_packages(arguments, self.target)
        return (*packages, *map(self._unsolved, wanted.apart))

    def _unsolved(self, entry: str) -> Package:
        name, wanted = name_of(entry) or "", Requirement(entry).specifier
        version = max(wanted.filter(release.version for release in releases(name)), default=None)
        link = source_archive(name, str(version)) if version else None
        if link is None:
            check_releases(self.cell, self.input)
            raise CellError("excluded", f"{entry} has no source archive on the index")
        return Package(name, str(version), tuple((link.hash_option or {}).get("sha256", ())), source_only=True)

    def preferring(self, lock: Lock, preferred: Mapping[str, str]) -> Lock:
        """The lock with as many of those versions as it can take without compiling anything more."""
        fixed = [f"{p.name}=={p.version}" for p in lock.packages if p.name in self.held and not p.url]
        compiled = {package.name for package in lock.packages if package.source_only}
        while preferred:
            try:
                packages = self.solve(lock.versions | dict(preferred), fixed)
            except UvError:
                if len(preferred) == 1:
                    break
                for name, version in preferred.items():
                    lock = self.preferring(lock, {name: version})
                break
            newly_compiled = {package.name for package in packages if package.source_only} - compiled
            if not newly_compiled:
                return replace(lock, packages=packages)
            if newly_compiled.isdisjoint(preferred):
                break
            preferred = {name: version for name, version in preferred.items() if name not in newly_compiled}
        return lock


def target_options(target: Target) -> list[str]:
    if target.interpreter:
        return [f"--python={target.interpreter}"]
    return [f"--python-version={target.python}", f"--python-platform={target.platform}"]


def _with_libraries(lock: Lock, cell: Cell) -> Lock:
    """Note which CUDA libraries the lock promises, and where its wheels put them."""
    libraries = {name: cell.pins[name] for name in LIBRARIES if name in cell.pins}
    wheels: dict[str, str] = {}
    if "cuda" in libraries:
        # A toolkit's third number counts updates; its runtime has a build number in that place.
        libraries["cuda"] = libraries["nvrtc"] = ".".join(map(str, stack.release(cell.pins["cuda"])[:2]))
    for name in stack.libraries_from(cell, "wheels"):
        wheels |= stack.toolkit_wheels(cell.pins[name]) if name == "cuda" else {name: stack.package_name(name, cell)}
    libraries |= {name: lock.versions[wheel] for name, wheel in wheels.items()}
    if "cuda" in stack.libraries_from(cell, "conda"):
        libraries = dict.fromkeys(("cublas", "cufft", "curand", "cusolver", "cusparse"), "") | libraries
    folders = dict.fromkeys(stack.wheel_folder(name, cell.pins["cuda"]) for name in wheels)
    return replace(lock, libraries=libraries, wheel_folders=tuple(folders))


def _solve_key(cell: Cell, target: Target) -> str:
    """Cells that differ only in variables and parameters share a solve."""
    return digest(repr(replace(cell, id="", axes={}, env={}, params={}, notes=())), repr(target))


def resolve_all(
    cells: Sequence[Cell],
    target_of: Callable[[Cell], Target],
    benchmarks: Collection[Path] = (),
    beside: Collection[Lock] = (),
) -> dict[str, Lock | CellError]:
    """Locks by cell id. `beside` are locks that cannot change, which the new ones should agree with."""
    outcomes: dict[str, Lock | CellError] = {}
    solvers: dict[str, Solver] = {}
    keys: dict[str, str] = {}
    offered: dict[str, Target] = {}
    for cell in cells:
        try:
            offered[cell.id] = target_of(cell)
        except CellError as error:
            outcomes[cell.id] = error
    targets = from_one_builder(cells, offered, beside)
    for cell in (cell for cell in cells if cell.id in targets):
        target = targets[cell.id]
        if isinstance(target, CellError):
            outcomes[cell.id] = target
            continue
        key = keys[cell.id] = _solve_key(cell, target)
        if key not in solvers:
            solvers[key] = Solver(cell, target, () if target.existing else benchmarks)

    asked = Counter(entry for solver in solvers.values() for entry in set(solver.input.requirements))
    for solver in solvers.values():
        solver.own = {name_of(entry) for entry in solver.input.requirements if asked[entry] < len(solvers)}

    def attempt(solver: Solver) -> Lock | CellError:
        try:
            return solver.first()
        except CellError as error:
            return error

    with thread_pool(PARALLEL_SOLVES) as pool:
        solved = dict(zip(solvers, pool.map(attempt, solvers.values()), strict=True))
        locks = {key: lock for key, lock in solved.items() if isinstance(lock, Lock)}
        solved |= _aligned(locks, solvers, beside, pool)
    return outcomes | {cell: solved[key] for cell, key in keys.items()}


def _aligned(
    locks: dict[str, Lock], solvers: Mapping[str, Solver], beside: Collection[Lock], pool: ThreadPoolExecutor
) -> dict[str, Lock]:
    """Give each unpinned package the same version in as many locks as possible.

    Every solve took the newest version it could, so the lowest of them is the one that all may share.
    A cell that cannot go that low tries the next lowest, and so on.
    """
    tried: set[tuple[str, str, str]] = set()
    while True:
        seen: dict[str, set[str]] = {}
        for lock in (*locks.values(), *beside):
            for package in lock.packages:
                if not package.url:
                    seen.setdefault(package.name, set()).add(package.version)
        moves: dict[str, dict[str, str]] = {}
        for key, lock in locks.items():
            held = solvers[key].held
            for name, version in lock.versions.items():
                if name in held or EVERY_PACKAGE in held or version not in seen.get(name, ()):
                    continue
                # A build such as +cu121 stays in its family.
                family = [v for v in seen[name] if Version(v).local == Version(version).local]
                lower = [v for v in family if Version(v) < Version(version) and (key, name, v) not in tried]
                if lower:
                    moves.setdefault(key, {})[name] = min(lower, key=Version)
                    tried.add((key, name, moves[key][name]))
        if not moves:
            return locks
        jobs = {key: pool.submit(solvers[key].preferring, locks[key], move) for key, move in moves.items()}
        locks |= {key: job.result() for key, job in jobs.items()}
