"""What `pr` measures: the dependency change between a branch and its base."""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from bumpbench.matrix.dockerfiles import is_dockerfile, with_build_options
from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.identity import SYSTEM, identity
from bumpbench.matrix.loader import with_imports
from bumpbench.matrix.model import Matrix
from bumpbench.matrix.selection import one_cell_matrix, unchecked_matrix
from bumpbench.matrix.sides import AXIS
from bumpbench.options import BenchmarkOptions, BranchOptions, MeasureOptions
from bumpbench.pulls import change, projects
from bumpbench.pulls.branch import LEFT_OUT, changed_cells, check_choices, matrix_file, project_extras
from bumpbench.pulls.dependencies import is_dependency_file, read_recipe, usual_recipe
from bumpbench.pulls.discovery import Suites
from bumpbench.pulls.dockerfiles import Branch
from bumpbench.pulls.git import Base, find_base, usual_base
from bumpbench.pulls.image_cells import Choice, with_images
from bumpbench.pulls.moves import Move, Way, adds_to, asked_to_move, changed_groups, joined
from bumpbench.pulls.pythons import project_python
from bumpbench.pulls.suites import find_tests
from bumpbench.pulls.survey import Chosen, Survey, survey
from bumpbench.pulls.suspects import unreadable
from bumpbench.pulls.use import Use
from bumpbench.pulls.wheels import code_wheel

from .inputs import check_installs, checked, read_benchmarks

if TYPE_CHECKING:
    from bumpbench.images.lock import Lock

NAMES_IN_TITLE = 3
BASE_CODE_NOTE = "The old side runs the base's code, so a change may come from the code as well as from a dependency."
EXTRAS_HINT = "An extra or a group that the benchmarks do not use counts only with --extra."


@dataclass(frozen=True)
class NoChange:
    reason: str


def _read_matrix(here: Path, given: MeasureOptions, file: Path | None) -> Matrix:
    if file:
        return unchecked_matrix(str(file), given.python, given.packages, given.image)
    return one_cell_matrix("pr", given.python or project_python(here), given.packages, given.image)


def _locks(matrix: Matrix, backend: str) -> list["Lock | None"]:
    """For each cell. None where it cannot be resolved."""
    from bumpbench.images.backends.registry import choose_backend
    from bumpbench.images.lock import Lock
    from bumpbench.study.measure.environments import lock_cells
    from bumpbench.study.progress import Progress

    with closing(choose_backend(backend, matrix)[0]) as chosen:
        return [
            each if isinstance(each, Lock) else None for each in lock_cells(matrix, chosen, Progress(), {}).values()
        ]


def _use(trees: change.Trees, matrix: Matrix, subject: BenchmarkOptions, extras: Sequence[str], backend: str) -> Use:
    from bumpbench.harness.frameworks import REGISTRY
    from bumpbench.images.resolve.local_projects import source_files

    here = trees.new
    wanted = read_recipe(here, usual_recipe(here), [*extras, *project_extras(matrix, here)])
    cells = tuple(change.with_project(cell, wanted, trees) for cell in matrix.cells if cell.status == "ok")

    def resolve() -> set[str] | None:
        locks = _locks(replace(matrix, cells=cells), backend)
        return {name for lock in locks if lock for name in lock.all_versions} if all(locks) else None

    benchmarks = read_benchmarks(subject, required=False) or matrix.benchmarks
    return Use(trees, source_files(here), benchmarks, [each.name for each in REGISTRY], cells, resolve)


def _ways(
    trees: change.Trees,
    found: Survey,
    groups: Iterable[str],
    branch: BranchOptions,
    given: MeasureOptions,
    images: Branch,
    choice: Choice,
) -> Iterator[Way]:
    """First the project's files, then each changed environment of tox or Hatch, and then each of the groups."""
    read_matrix = partial(_read_matrix, trees.new, given)
    file = matrix_file(branch.matrix, found.changed, trees.new)
    others = [path for path in branch.file or () if not is_dockerfile(path.name)]

    def with_extras(*added: str) -> Iterator[Way]:
        extras = [*added, *(branch.extra or ())]
        for matrix, names in changed_cells(trees, found.changed, file, read_matrix, others, extras, bool(given.python)):
            names = " in ".join([*added, names])
            names = next((str(each) for each in found.environments if each.choice in added), names)
            matrix, names = with_images(matrix, names, read_matrix(file).cells, images, choice)
            if any(cell.dockerfile for cell in matrix.cells):
                matrix = with_build_options(matrix, given.target, given.build_arg or (), given.context)
            if matrix.cells:
                yield Way(matrix, names)

    yield from with_extras()
    for environment in found.environments:
        yield from with_extras(environment.choice)
    # A changed lock, which comes first, holds all of a group's moves.
    most = 1 if any("lock" in name for name in usual_recipe(trees.new) if name in found.changed) else None
    for group in groups:
        try:
            yield from (replace(way, is_optional=True) for way in islice(with_extras(group), most))
        except BadInput:
            if not (branch.extra or project_extras(read_matrix(file), trees.new)):  # it may conflict with those
                raise


def _version_changes(matrix: Matrix, backend: str) -> list[Move] | None:
    """Resolve both sides, and list the versions that differ. None if both sides install the same."""
    locks = _locks(matrix, backend)
    moves, differ = dict[Move, None](), False
    for cells, (old, new) in zip(matrix.groups(), zip(locks[::2], locks[1::2], strict=True), strict=True):
        if old is None or new is None:
            differ = True
            continue
        beside = ("env",) if old.image else (*SYSTEM, "env")
        differ |= old.key != new.key or len({identity(c, beside) for c in matrix.cells if c.id in cells}) > 1
        before, after = ({"python": lock.python, **lock.all_versions} for lock in (old, new))
        for name in before | after:
            if before.get(name) != after.get(name):
                moves[Move(name, before.get(name, "none"), after.get(name, "none"))] = None
    return list(moves) if differ else None


def _with_own_code(matrix: Matrix, trees: change.Trees) -> Matrix:
    """For --base-code in a project that cannot be installed: each side gets its modules as a wheel."""
    from bumpbench.images.resolve.local_projects import source_files

    targets = [Path(each.target) for each in matrix.benchmarks if each.is_apart]
    benchmarks = [path.relative_to(trees.new) for path in targets if path.is_relative_to(trees.new)]
    wheels = {}
    for side, tree in (("old", trees.old), ("new", trees.new)):
        files = [
            file for file in source_files(tree) if not any(file.is_relative_to(tree / each) for each in benchmarks)
        ]
        wheels[side] = str(code_wheel(trees.old_root.parent / side, projects.source_folder(tree), files))
    if any(each.kind == "command" for each in matrix.benchmarks):
        raise BadInput(
            "--base-code: a command would run the working tree's files on both sides. "
            "Add a [build-system] to the project, or use -b."
        )
    source = str(projects.source_folder(trees.new))
    return replace(
        matrix,
        cells=tuple(replace(cell, packages=(*cell.packages, wheels[cell.axes[AXIS]])) for cell in matrix.cells),
        benchmarks=tuple(replace(each, imports=None) if each.imports == source else each for each in matrix.benchmarks),
    )


def _with_benchmarks(matrix: Matrix, subject: BenchmarkOptions, trees: change.Trees) -> Matrix:
    benchmarks = read_benchmarks(subject, required=not matrix.benchmarks) or matrix.benchmarks
    matrix = replace(matrix, benchmarks=tuple(benchmarks))
    if trees.base_code:
        if any(cell.dockerfile for cell in matrix.cells):
            raise BadInput("--base-code does not work with a Dockerfile. Compare two checkouts with `compare`.")
        matrix = replace(matrix, notes=(*matrix.notes, BASE_CODE_NOTE))
    if projects.is_package(trees.new) and not any(cell.dockerfile for cell in matrix.cells):
        return checked(matrix)
    if trees.base_code:
        return checked(_with_own_code(matrix, trees))
    # Where the project is not installed, benchmarks import it from the checkout.
    benchmarks = [
        each if each.imports else with_imports(each, projects.source_folder(trees.new)) for each in benchmarks
    ]
    return checked(replace(matrix, benchmarks=tuple(benchmarks)))


def _check_nothing_was_missed(trees: change.Trees, found: Survey, base: Base) -> None:
    if found.unmeasured:
        raise BadInput(
            f"the branch changes {found.unmeasured[0]}, and `pr` cannot measure that. "
            "Check out the base beside it, and use `compare OLD NEW`."
        )
    if unread := unreadable(found.changed, trees.new, trees.old):
        raise BadInput(
            f"{unread[0]} has changed and looks like a dependency file, but bumpbench cannot read it by its name. "
            "If it is a requirements file or a conda environment, name it with --file. If not, use `compare OLD NEW`."
        )
    outside = [path for path in base.changed() if not path.is_relative_to(trees.new)]
    elsewhere = [path for path in outside if is_dependency_file(str(path)) or unreadable([str(path)], trees.new)]
    if elsewhere and not usual_recipe(trees.new):
        raise BadInput(f"this folder has no dependency files, and {elsewhere[0]} has changed. Run `pr` in its folder.")


def _check_pins_are_measured(found: Survey, measured: Sequence[Way]) -> None:
    moved = {move.package for way in measured for move in way.moves}
    files = {name for way in measured for name in way.names.split(", ")}
    for name, packages in found.unread_pins.items():
        if name not in files and (left := sorted(packages - moved)):
            raise BadInput(
                f"the branch changes the version of {left[0]} in {name}, and `pr` cannot measure that. "
                "Name a requirements file that holds the version with --file, or use `compare OLD NEW`."
            )


def _titled(way: Way, unmeasured: Iterable[str]) -> Matrix:
    moves, names = list(map(str, way.moves)), way.names.split(", ")
    title = ", ".join(moves) if 0 < len(moves) <= NAMES_IN_TITLE else f"{len(moves) or 'The'} changes in {way.names}"
    notes = [note for note in way.matrix.notes if note not in map(LEFT_OUT.format, names)]
    notes += (f"The branch also changes {each}, which is not measured." for each in unmeasured if each not in names)
    return replace(way.matrix, title=title, notes=tuple(notes))


def _with_tests(here: Path, subject: BenchmarkOptions, own: Matrix) -> tuple[BenchmarkOptions, Suites]:
    """The project's tests, if nothing else is to be measured; and what any tests need besides the project."""
    from bumpbench.images.resolve.local_projects import source_files

    benchmarks = read_benchmarks(subject, required=False) or own.benchmarks
    named = [Path(each.target) for each in benchmarks if each.tests]
    inside = [path.relative_to(here) for path in named if path.is_relative_to(here)]
    if benchmarks and not inside:
        return subject, Suites((), (), ())
    found = find_tests(here, source_files(here), inside)
    return subject if benchmarks else replace(subject, tests=[here / path for path in found.paths]), found


def _matrix(
    trees: change.Trees, images: Branch, branch: BranchOptions, subject: BenchmarkOptions, given: MeasureOptions
) -> Matrix | NoChange:
    here, base, files, extras = trees.new, images.base, branch.file or (), branch.extra or ()
    changed = [str(path.relative_to(here)) for path in images.changed if path.is_relative_to(here)]
    check_choices(here, files, extras)
    file = matrix_file(branch.matrix, changed, here)
    subject, needs = _with_tests(here, subject, _read_matrix(here, given, file))
    is_open = not (files or extras)
    extras = list(dict.fromkeys([*extras, *needs.extras]))
    branch, given = replace(branch, extra=extras), replace(given, packages=[*needs.packages, *(given.packages or ())])
    own = _read_matrix(here, given, file)
    use = cache(partial(_use, trees, own, subject, extras, given.backend))
    dockerfiles = [path.resolve() for path in files if is_dockerfile(path.name)]
    choice = Choice(dockerfiles, len(files) > len(dockerfiles), given.target, given.context, lambda f: use().runs_in(f))
    found = survey(
        trees, changed, base, use, Chosen([path.resolve() for path in files], extras, choice.asks_for_images)
    )
    no_change = f"No dependency change since {branch.base} ({base.commit[:10]})"
    reason = f"{no_change}, so there is nothing to measure."
    no_change += " in what the benchmarks run on"
    if "pyproject.toml" in changed:
        reason = f"{no_change}, so there is nothing to measure. {EXTRAS_HINT}"
    if found.elsewhere:
        reason = (
            f"Nothing to measure since {branch.base} ({base.commit[:10]}): {', '.join(found.elsewhere)} changed, "
            "which is not what the benchmarks run on. --file or --extra measures it all the same."
        )
    has_groups = is_open and not choice.asks_for_images and not any(cell.dockerfile for cell in own.cells)
    groups = (each for each in changed_groups(use, found.changed) if each not in extras) if has_groups else ()
    measured: list[Way] = []
    for way in _ways(trees, found, groups, branch, given, images, choice):
        # The first change to what the project installs always counts. Any other must matter to the benchmarks.
        is_first = not (measured or way.is_optional)
        packages = set() if is_first else asked_to_move(way, measured, use())
        if not (is_first or packages):
            continue
        matrix = _with_benchmarks(way.matrix, subject, trees)
        moves = _version_changes(matrix, given.backend)
        way = replace(way, matrix=matrix, moves=moves or ())
        if moves is not None and (is_first or adds_to(measured, way, packages)):
            # One that is installed on top of another makes the same moves, and takes its place.
            measured = [*(each for each in measured if not each.moves or set(each.moves) - set(way.moves)), way]
        elif not found.elsewhere:
            reason = f"{no_change}: {way.names} changed, but both sides install the same packages. {EXTRAS_HINT}"
    if not (files or measured):
        _check_nothing_was_missed(trees, found, base)
    _check_pins_are_measured(found, measured)
    if not measured:
        return NoChange(reason)
    left = [*(() if branch.base_code else found.unmeasured), *found.elsewhere, *map(str, found.environments)]
    return _titled(joined(measured), (each for each in left if each.split()[0] not in extras))


@contextmanager
def branch_matrix(
    branch: BranchOptions, subject: BenchmarkOptions, given: MeasureOptions
) -> Iterator[Matrix | NoChange]:
    """The matrix to measure. Its old cells refer to a temporary copy of the base, which lasts until the block ends."""
    check_installs(given, "pr")
    here = Path.cwd().resolve()
    ref = branch.base or usual_base(here)
    base, branch = find_base(here, ref), replace(branch, base=ref)
    with tempfile.TemporaryDirectory(prefix="bumpbench-") as name:
        old_root = Path(name).resolve() / "base"
        old_root.mkdir()
        (base.check_out if branch.base_code else base.lay_out)(old_root)
        trees = change.Trees(here, old_root / here.relative_to(base.root), base.root, old_root, branch.base_code)
        try:
            found = _matrix(trees, Branch(base, here, Path(tempfile.mkdtemp(dir=name))), branch, subject, given)
        except BadInput as error:
            raise BadInput(str(error).replace(f"{old_root}/", f"{base.commit[:10]}:")) from None
        yield found


def only_the_old_side_failed(run: Path) -> bool:
    from bumpbench.reports.files import read_findings

    found = read_findings(run)
    failed = {each.cell for each in found.results if each.status == "failed"}
    failed |= {cell.id for cell in found.cells if cell.status in ("failed", "excluded")}
    return {cell.axes.get(AXIS) for cell in found.cells if cell.id in failed} == {"old"}
