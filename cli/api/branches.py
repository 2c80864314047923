"""What `pr` measures: the dependency change between a branch and its base."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from bumpbench.matrix.dockerfiles import is_dockerfile, with_build_options
from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.identity import SYSTEM, identity
from bumpbench.matrix.loader import with_imports
from bumpbench.matrix.model import Matrix
from bumpbench.matrix.selection import one_cell_matrix, unchecked_matrix
from bumpbench.options import BenchmarkOptions, BranchOptions, MeasureOptions
from bumpbench.pulls import change, projects
from bumpbench.pulls.branch import changed_cells, check_choices, matrix_file, project_python
from bumpbench.pulls.dependencies import is_dependency_file, usual_recipe
from bumpbench.pulls.dockerfiles import Branch
from bumpbench.pulls.git import find_base
from bumpbench.pulls.image_cells import Choice, with_images

from .inputs import check_installs, checked, read_benchmarks

NAMES_IN_TITLE = 3
EXTRAS_HINT = "Extras and groups count only with --extra."


@dataclass(frozen=True)
class NoChange:
    reason: str


def _changed_cells(
    trees: change.Trees, changed: Sequence[str], branch: BranchOptions, given: MeasureOptions, images: Branch
) -> tuple[Matrix, str]:
    def read_matrix(file: Path | None) -> Matrix:
        if file:
            return unchecked_matrix(str(file), given.python, given.packages, given.image)
        return one_cell_matrix("pr", given.python or project_python(trees.new), given.packages, given.image)

    files, extras = branch.file or (), branch.extra or ()
    check_choices(trees.new, files, extras)
    file = matrix_file(branch.matrix, changed, trees.new)
    others = [path for path in files if not is_dockerfile(path.name)]
    matrix, names = changed_cells(trees, changed, file, read_matrix, others, extras)
    choice = Choice([path.resolve() for path in files if path not in others], bool(others), given.target, given.context)
    matrix, names = with_images(matrix, names, read_matrix(file).cells, images, choice)
    if any(cell.dockerfile for cell in matrix.cells):
        matrix = with_build_options(matrix, given.target, given.build_arg or (), given.context)
    return matrix, names


def _version_changes(matrix: Matrix, backend: str) -> list[str] | None:
    """Resolve both sides, and list the versions that differ. None if both sides install the same."""
    from bumpbench.images.backends.registry import choose_backend
    from bumpbench.images.lock import Lock
    from bumpbench.study.measure.environments import lock_cells
    from bumpbench.study.progress import Progress

    with closing(choose_backend(backend, matrix)[0]) as chosen:
        locks = list(lock_cells(matrix, chosen, Progress(), {}).values())
    moves, differ = dict[str, None](), False
    for cells, (old, new) in zip(matrix.groups(), zip(locks[::2], locks[1::2], strict=True), strict=True):
        if not (isinstance(old, Lock) and isinstance(new, Lock)):
            differ = True
            continue
        beside = ("env",) if old.image else (*SYSTEM, "env")
        differ |= old.key != new.key or len({identity(c, beside) for c in matrix.cells if c.id in cells}) > 1
        before, after = ({"python": lock.python, **lock.all_versions} for lock in (old, new))
        for name in before | after:
            if before.get(name) != after.get(name):
                moves[f"{name} {before.get(name, 'none')} → {after.get(name, 'none')}"] = None
    return list(moves) if differ else None


def _with_benchmarks(matrix: Matrix, subject: BenchmarkOptions, here: Path) -> Matrix:
    benchmarks = read_benchmarks(subject, required=not matrix.benchmarks) or matrix.benchmarks
    # Where the project is not installed, benchmarks import it from the checkout.
    if not projects.is_package(here) or any(cell.dockerfile for cell in matrix.cells):
        source = here / "src" if (here / "src").is_dir() else here
        benchmarks = [each if each.imports else with_imports(each, source) for each in benchmarks]
    return checked(replace(matrix, benchmarks=tuple(benchmarks)))


@contextmanager
def branch_matrix(
    branch: BranchOptions, subject: BenchmarkOptions, given: MeasureOptions
) -> Iterator[Matrix | NoChange]:
    """The matrix to measure. Its old cells refer to a temporary copy of the base, which lasts until the block ends."""
    check_installs(given, "pr")
    here = Path.cwd().resolve()
    base = find_base(here, branch.base)
    changed = [str(path.relative_to(here)) for path in base.changed() if path.is_relative_to(here)]
    since = f"since {branch.base} ({base.commit[:10]})"
    with tempfile.TemporaryDirectory(prefix="bumpbench-") as name, tempfile.TemporaryDirectory() as store:
        old_root = Path(name).resolve()
        base.lay_out(old_root)
        trees = change.Trees(here, old_root / here.relative_to(base.root), base.root, old_root)
        try:
            matrix, files = _changed_cells(trees, changed, branch, given, Branch(base, here, Path(store)))
        except BadInput as error:
            raise BadInput(str(error).replace(f"{old_root}/", f"{base.commit[:10]}:")) from None
        outside = [path for path in base.changed() if is_dependency_file(str(path)) and not path.is_relative_to(here)]
        if not matrix.cells and outside and not usual_recipe(here) and not branch.file:
            raise BadInput(
                f"this folder has no dependency files, and {outside[0]} has changed. Run `pr` in its folder."
            )
        if not matrix.cells:
            hint = f" {EXTRAS_HINT}" if "pyproject.toml" in changed else ""
            yield NoChange(f"No dependency change {since}, so there is nothing to measure.{hint}")
            return
        matrix = _with_benchmarks(matrix, subject, here)
        moves = _version_changes(matrix, given.backend)
        if moves is None:
            same = f"{files} changed, but both sides install the same packages"
            yield NoChange(f"No dependency change {since}: {same}. {EXTRAS_HINT}")
        elif 0 < len(moves) <= NAMES_IN_TITLE:
            yield replace(matrix, title=", ".join(moves))
        else:
            yield replace(matrix, title=f"{len(moves) or 'The'} changes in {files}")
