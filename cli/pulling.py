"""`pr` and `comment`."""

import os
import sys
import tempfile
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from bumpbench.matrix.errors import BadInput, suggest
from bumpbench.matrix.identity import SYSTEM, identity
from bumpbench.matrix.loader import with_imports
from bumpbench.matrix.model import RUNNING_PYTHON, Matrix
from bumpbench.matrix.sides import AXIS, side
from bumpbench.matrix.text import missing
from bumpbench.pulls import change, projects
from bumpbench.pulls.dependencies import is_dependency_file, usual_recipe
from bumpbench.pulls.git import find_base

from .inputs import OWN_FILE, checked, extra_packages, read_benchmarks, unchecked_matrix
from .options import BackendName, Branch, Measuring, Subject

MAX_SUMMARY_BYTES = 2**20
NAMES_IN_TITLE = 3


def _matrix_file(named: Path | None, changed: Sequence[str], here: Path) -> Path | None:
    """The one that is named, the project's own, or one that the branch changes."""
    if named or (here / OWN_FILE).is_file():
        return (named or here / OWN_FILE).resolve()
    for path in (here / name for name in changed if name.endswith(".toml") and name != "pyproject.toml"):
        if path.is_file() and {b"[matrix]", b"[[benchmark]]"} & set(path.read_bytes().split()):
            return path
    return None


def project_python(here: Path) -> str:
    pinned = (here / ".python-version").read_text().split() if (here / ".python-version").is_file() else []
    return ".".join(pinned[0].split(".")[:2]) if pinned and pinned[0].startswith("3.") else RUNNING_PYTHON


def _stack(file: Path | None, given: Measuring, here: Path) -> Matrix:
    if file:
        return unchecked_matrix(str(file), given.python, given.packages, given.image)
    cell = side("rest", "", extra_packages(given.packages), given.python or project_python(here), given.image)
    return Matrix("", "pr", {}, (replace(cell, axes={}),), (), None)


def _changed_cells(trees: change.Trees, changed: Sequence[str], branch: Branch, given: Measuring) -> tuple[Matrix, str]:
    """With the names of the files that the change is in."""
    for path in (path for path in branch.file or () if not path.is_file()):
        raise BadInput(f"--file: {missing(path)}")
    known = projects.choices(projects.read_toml(trees.new / "pyproject.toml"))
    for extra in (extra for extra in branch.extra or () if extra not in known):
        raise BadInput(f"--extra: pyproject.toml has no extra or group '{extra}'. {suggest(extra, known)}")
    file = _matrix_file(branch.matrix, changed, trees.new)
    new = _stack(file, given, trees.new)
    earlier = trees.old_root / file.relative_to(trees.root) if file and file.is_relative_to(trees.root) else None
    old = _stack(earlier, given, trees.new) if earlier and earlier.exists() else new
    named = tuple(os.path.relpath(path.resolve(), trees.new) for path in branch.file or ())
    recipe, before, after = change.find(trees, changed, named, branch.extra or ())
    cells = change.paired(trees, (old.cells, before), (new.cells, after))
    axes = {axis: tuple(dict.fromkeys(cell.axes[axis] for cell in cells)) for axis in (cells[0].axes if cells else ())}
    others = change.left_out(trees, changed, after) if recipe else ()
    notes = (*new.notes, *(f"{name} changed too, and is not measured. --file adds it." for name in others))
    files = ", ".join(recipe or [file.name if file else ""])
    return replace(new, axes=axes, cells=tuple(cells), compare_axis=AXIS, notes=notes), files


def _moves(matrix: Matrix, backend: str) -> list[str] | None:
    """What the solver makes of the change. None if it makes the same of both sides."""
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
        differ |= old.key != new.key or len({identity(c, SYSTEM) for c in matrix.cells if c.id in cells}) > 1
        before, after = ({"python": lock.python, **lock.all_versions} for lock in (old, new))
        for name in (name for name in before | after if before.get(name) != after.get(name)):
            moves[f"{name} {before.get(name, 'none')} → {after.get(name, 'none')}"] = None
    return list(moves) if differ else None


def pr(branch: Branch, subject: Subject, given: Measuring) -> int:
    """Returns the exit status."""
    if given.backend == BackendName.current:
        raise BadInput("--backend current installs nothing, and pr must. Use venv or docker.")
    here = Path.cwd().resolve()
    base = find_base(here, branch.base)
    changed = [str(path.relative_to(here)) for path in base.changed() if path.is_relative_to(here)]
    since = f"since {branch.base} ({base.commit[:10]})"
    with tempfile.TemporaryDirectory(prefix="bumpbench-") as name:
        old_root = Path(name).resolve()
        base.lay_out(old_root)
        trees = change.Trees(here, old_root / here.relative_to(base.root), base.root, old_root)
        try:
            matrix, files = _changed_cells(trees, changed, branch, given)
        except BadInput as error:
            raise BadInput(str(error).replace(f"{old_root}/", f"{base.commit[:10]}:")) from None
        outside = [path for path in base.changed() if is_dependency_file(str(path)) and not path.is_relative_to(here)]
        if not matrix.cells and outside and not usual_recipe(here) and not branch.file:
            raise BadInput(
                f"this folder has no dependency files, and {outside[0]} has changed. Run `pr` in its folder."
            )
        if not matrix.cells:
            hint = " Extras and groups count only with --extra." * ("pyproject.toml" in changed)
            print(f"No dependency change {since}, so there is nothing to measure.{hint}")
            return 0
        benchmarks = read_benchmarks(subject, required=not matrix.benchmarks) or matrix.benchmarks
        if not projects.is_package(here):
            source = here / "src" if (here / "src").is_dir() else here
            benchmarks = [with_imports(each, source) if not each.imports else each for each in benchmarks]
        matrix = checked(replace(matrix, benchmarks=tuple(benchmarks)))
        moves = _moves(matrix, given.backend)
        if moves is None:
            hint = "Extras and groups count only with --extra."
            print(f"No dependency change {since}: {files} changed, but both sides install the same packages. {hint}")
            return 0
        return _measure(matrix, moves, files, given)


def _measure(matrix: Matrix, moves: Sequence[str], files: str, given: Measuring) -> int:
    from bumpbench.images.cache import cache_folder
    from bumpbench.study.search.blame import blame

    from .measuring import measure, new_folder

    title = ", ".join(moves) if 0 < len(moves) <= NAMES_IN_TITLE else f"{len(moves) or 'The'} changes in {files}"
    # Not in the checkout, which `pr` leaves as it is.
    given = replace(given, out=given.out or new_folder(cache_folder() / "runs"))
    status = measure(replace(matrix, title=title), given, blame)
    _summarise(given.out or Path(), given.template)
    return status


def _bodies(folder: Path, template: Path | None) -> list[str]:
    from bumpbench.reports.files import read_findings
    from bumpbench.reports.markdown import for_github

    return for_github(read_findings(folder), template)


def _summarise(folder: Path, template: Path | None) -> None:
    """In Actions, add the report to the job's summary, once."""
    if not (summary := os.environ.get("GITHUB_STEP_SUMMARY")):
        return
    job = " ".join(os.environ.get(f"GITHUB_{name}", "") for name in ("RUN_ID", "RUN_ATTEMPT", "JOB"))
    stamp = folder / ".summarised"
    if job.strip() and stamp.is_file() and stamp.read_text() == job:
        return
    with open(summary, "a", encoding="utf-8") as file:
        file.write(next(body for body in _bodies(folder, template) if len(body.encode()) < MAX_SUMMARY_BYTES) + "\n")
    if job.strip() and not stamp.is_symlink():
        stamp.write_text(job)


def comment(folder: Path, place: tuple[str, str, int | None], name: str, template: Path | None) -> int:
    """`place` is the API's URL, the repository and the pull request. Returns the exit status."""
    from bumpbench.pulls.github import GitHub, GitHubError

    bodies = _bodies(folder, template)
    _summarise(folder, template)
    github = GitHub(place[0], place[1], (os.environ.get("GITHUB_TOKEN") or os.environ.get("GH_TOKEN") or "").strip())
    try:
        print(github.comment(place[2] or github.pull_of_event(os.environ), name, bodies))
    except GitHubError as error:
        print(f"error: {error}", file=sys.stderr)
        return 3
    return 0
