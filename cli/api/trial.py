"""The short run with which `init` checks the matrix file that it wrote."""

import shutil
from dataclasses import dataclass, replace
from pathlib import Path

from bumpbench.images.cache import cache_folder
from bumpbench.matrix.selection import OWN_FILE, unchecked_matrix
from bumpbench.options import BackendName, MeasureOptions
from bumpbench.pulls.branch import project_extras
from bumpbench.pulls.change import Trees, with_project
from bumpbench.pulls.dependencies import read_recipe, usual_recipe
from bumpbench.pulls.git import Base
from bumpbench.study.progress import Progress

from .inputs import checked
from .measurement import measure, new_folder

BUDGET = "20s"


@dataclass(frozen=True)
class Trial:
    ran: int
    # Those that the trial had no time for.
    unreached: int
    # For the environment, or for each benchmark that failed, the cause.
    problems: dict[str, str]
    folder: Path


def absent_submodules(here: Path) -> list[Path]:
    folders = [path for path in Base(here, "HEAD").tracked() if path.is_dir()] if shutil.which("git") else []
    return [path.relative_to(here) for path in folders if not any(path.iterdir())]


def try_project(here: Path, backend: BackendName, progress: Progress) -> Trial:
    """Run the benchmarks in the environment that `pr` would build for the working tree."""
    matrix = unchecked_matrix(str(here / OWN_FILE), None, None, None)
    wanted = read_recipe(here, usual_recipe(here), project_extras(matrix, here))
    cells = tuple(with_project(cell, wanted, Trees(here, here, here, here)) for cell in matrix.cells)
    out = new_folder(cache_folder() / "runs")
    given = MeasureOptions(out=out, backend=backend, budget=BUDGET)
    found = measure(checked(replace(matrix, cells=cells)), given, "bumpbench run", progress).findings
    problems = {f"the environment ({each.id})": each.reason or "" for each in found.cells if each.status != "ok"}
    failed = (each for each in found.results if each.status in ("failed", "mismatch"))
    problems = problems or {each.benchmark: each.reason or "" for each in failed}
    ran = {each.benchmark for each in found.results if each.status == "ok"}
    unreached = {each.benchmark for each in found.results if each.unreached} - ran
    if not problems and not ran:
        skipped = (each for each in found.results if each.status == "skipped" and not each.unreached)
        problems = {each.benchmark: f"skipped: {each.reason}" for each in skipped}
    return Trial(len(ran), len(unreached), problems, out)
