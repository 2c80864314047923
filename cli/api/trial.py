"""The short run with which `init` checks the matrix file that it wrote, and chooses what fits its budget."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from bumpbench.images.cache import cache_folder
from bumpbench.matrix.model import Matrix
from bumpbench.matrix.pace import pace
from bumpbench.matrix.selection import OWN_FILE, unchecked_matrix
from bumpbench.options import BackendName, MeasureOptions
from bumpbench.pulls.branch import project_extras
from bumpbench.pulls.change import Trees, with_project
from bumpbench.pulls.dependencies import usual_recipe
from bumpbench.pulls.fitting import BUDGET_MINUTES, within_budget
from bumpbench.pulls.git import Base, repository_root
from bumpbench.pulls.init import set_python
from bumpbench.pulls.needs import Needs, read_with
from bumpbench.pulls.pythons import allowed_pythons, named_python
from bumpbench.study.model import SuiteCount
from bumpbench.study.progress import Progress
from bumpbench.study.stats.error_budget import MIN_ROUNDS
from bumpbench.study.store import records
from bumpbench.study.store.folder import RunFolder

from .inputs import checked, project_tools
from .measurement import measure, new_folder
from .project_cells import Resolved, leaving_out, runnable, workable

# Each of two sides has a first run, its rounds and a control.
RUNS_FOR_AN_ANSWER = 2 * (MIN_ROUNDS + 2)


@dataclass(frozen=True)
class Trial:
    # The benchmarks that ran and fit the budget, and those that there is no time for.
    chosen: list[str]
    too_slow: list[str]
    # For the environment, or for each benchmark that failed, the cause.
    problems: dict[str, str]
    folder: Path
    # In place of all those, for a project's tests.
    tests: SuiteCount | None = None


def absent_submodules(here: Path) -> list[Path]:
    is_tracked = shutil.which("git") and repository_root(here)
    folders = [path for path in Base(here, "HEAD").tracked() if path.is_dir()] if is_tracked else []
    return [path.relative_to(here) for path in folders if not any(path.iterdir())]


def _seconds_for_an_answer(run: Path) -> dict[str, float]:
    return {
        each.benchmark: RUNS_FOR_AN_ANSWER
        * (each.start_seconds + each.first_call + each.setup_seconds + max(each.seconds, each.cost))
        for each in RunFolder(run).read()
        if isinstance(each, records.Trial)
    }


def _as_pr_builds(matrix: Matrix, here: Path, needs: Needs, backend: str, pythons: Sequence[str] = ()) -> Resolved:
    wanted = read_with(here, usual_recipe(here), project_extras(matrix, here), needs, project_tools())
    cells = tuple(with_project(cell, wanted, Trees(here, here, here, here)) for cell in matrix.cells)
    matrix = checked(runnable(leaving_out(replace(matrix, cells=cells), needs.spare), here, [here]))
    return workable(matrix, pythons, bool(named_python(here)[1]), needs.added, backend)


def try_project(here: Path, needs: Needs, backend: BackendName, progress: Progress) -> Trial:
    """Run the benchmarks in the environment that `pr` would build for the working tree. `needs` are the tests'."""
    matrix = unchecked_matrix(str(here / OWN_FILE), None, None, None)
    written = matrix.cells[0].python
    matrix = _as_pr_builds(matrix, here, needs, backend, allowed_pythons(written, [here])).matrix
    if (python := matrix.cells[0].python) != written:
        set_python(here / OWN_FILE, python)
        progress.say(f"{OWN_FILE} now names Python {python}, since the project does not install as it is on {written}.")
    out = new_folder(cache_folder() / "runs")
    given = MeasureOptions(out=out, backend=backend, budget=f"{pace().init_trials:g}s")
    found = measure(matrix, given, "bumpbench run", progress, most_rounds=0).findings
    if found.interrupted:
        raise KeyboardInterrupt
    if broken := {f"the environment ({each.id})": each.reason or "" for each in found.cells if each.status != "ok"}:
        return Trial([], [], broken, out)
    if found.tests:  # `pr` samples a long suite and leaves out failing tests by itself
        return Trial([], [], {}, out, found.tests)
    problems = {each.benchmark: each.reason or "" for each in found.results if each.status in ("failed", "mismatch")}
    working = [each for each in found.results if (each.status == "ok" or each.unreached)]
    names = [name for name in dict.fromkeys(each.benchmark for each in working) if name not in problems]
    costs = _seconds_for_an_answer(out)
    fitting = within_budget({name: costs[name] for name in names if name in costs}, 60 * BUDGET_MINUTES)
    if not problems and not names:
        problems = {each.benchmark: f"skipped: {each.reason}" for each in found.results if each.status == "skipped"}
    return Trial([name for name in names if name in fitting], [n for n in names if n not in fitting], problems, out)
