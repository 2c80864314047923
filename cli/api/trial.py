"""The short run with which `init` checks the matrix file that it wrote, and chooses what fits its budget."""

import shutil
from dataclasses import dataclass, replace
from pathlib import Path

from bumpbench.images.cache import cache_folder
from bumpbench.matrix.pace import pace
from bumpbench.matrix.selection import OWN_FILE, unchecked_matrix
from bumpbench.options import BackendName, MeasureOptions
from bumpbench.pulls.branch import project_extras
from bumpbench.pulls.change import Trees, with_project
from bumpbench.pulls.dependencies import read_recipe, usual_recipe
from bumpbench.pulls.fitting import BUDGET_MINUTES, within_budget
from bumpbench.pulls.git import Base
from bumpbench.study.progress import Progress
from bumpbench.study.stats.error_budget import MIN_ROUNDS
from bumpbench.study.store import records
from bumpbench.study.store.folder import RunFolder

from .inputs import checked, project_tools
from .measurement import measure, new_folder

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


def absent_submodules(here: Path) -> list[Path]:
    folders = [path for path in Base(here, "HEAD").tracked() if path.is_dir()] if shutil.which("git") else []
    return [path.relative_to(here) for path in folders if not any(path.iterdir())]


def _seconds_for_an_answer(run: Path) -> dict[str, float]:
    return {
        each.benchmark: RUNS_FOR_AN_ANSWER
        * (each.start_seconds + each.first_call + each.setup_seconds + max(each.seconds, each.cost))
        for each in RunFolder(run).read()
        if isinstance(each, records.Trial)
    }


def try_project(here: Path, backend: BackendName, progress: Progress) -> Trial:
    """Run the benchmarks in the environment that `pr` would build for the working tree."""
    matrix = unchecked_matrix(str(here / OWN_FILE), None, None, None)
    wanted = read_recipe(here, usual_recipe(here), project_extras(matrix, here), project_tools())
    cells = tuple(with_project(cell, wanted, Trees(here, here, here, here)) for cell in matrix.cells)
    out = new_folder(cache_folder() / "runs")
    given = MeasureOptions(out=out, backend=backend, budget=f"{pace().init_trials:g}s")
    found = measure(checked(replace(matrix, cells=cells)), given, "bumpbench run", progress, most_rounds=0).findings
    if found.interrupted:
        raise KeyboardInterrupt
    if broken := {f"the environment ({each.id})": each.reason or "" for each in found.cells if each.status != "ok"}:
        return Trial([], [], broken, out)
    problems = {each.benchmark: each.reason or "" for each in found.results if each.status in ("failed", "mismatch")}
    working = [each for each in found.results if (each.status == "ok" or each.unreached)]
    names = [name for name in dict.fromkeys(each.benchmark for each in working) if name not in problems]
    costs = _seconds_for_an_answer(out)
    fitting = within_budget({name: costs[name] for name in names if name in costs}, 60 * BUDGET_MINUTES)
    if not problems and not names:
        problems = {each.benchmark: f"skipped: {each.reason}" for each in found.results if each.status == "skipped"}
    return Trial([name for name in names if name in fitting], [n for n in names if n not in fitting], problems, out)
