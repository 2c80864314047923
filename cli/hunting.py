"""`bisect`, `blame` and `explain`: which cells they start from."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from packaging.utils import canonicalize_name
from packaging.version import Version

from bumpbench.images.backends.interface import harness_folder
from bumpbench.images.resolve.releases import between
from bumpbench.matrix.cells import cell_id
from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.identity import identity
from bumpbench.matrix.model import STACK, Benchmark, Cell, Matrix
from bumpbench.matrix.requirements import name_of
from bumpbench.matrix.sides import side
from bumpbench.study.measure.experiment import Experiment
from bumpbench.study.results.findings import findings
from bumpbench.study.search.bisect import bisect as bisect_releases
from bumpbench.study.search.blame import blame as blame_packages
from bumpbench.study.search.explain import explain as explain_functions

from .inputs import checked, chosen_cells, extra_packages, unchecked_matrix
from .measuring import measure
from .options import BackendName, Measuring

BISECT_THRESHOLD = 0.10


def _at(cell: Cell, package: str, release: str) -> Cell:
    axes = {package: release}
    cell = replace(cell, id=cell_id(axes), axes=axes, status="ok", reason=None)
    if package == "python":
        return replace(cell, python=release)
    # With `==` in front, a release such as 2.1 does not stand for the newest 2.1.x.
    pins = {**cell.pins, package: release if package in STACK else f"=={release}"}
    return replace(cell, pins=pins, force=tuple(package if name_of(each) == package else each for each in cell.force))


def _rest_of_stack(package: str, file: str | None, wanted: Sequence[str], given: Measuring) -> Matrix:
    """A matrix of the one cell in which the releases are tried."""
    if file is None:
        cell = side("rest", "", extra_packages(given.packages), given.python, given.image)
        return Matrix("", "bisect", {}, (cell,), (), None)
    matrix = unchecked_matrix(file, given.python, given.packages, given.image)
    cells = [cell for cell in chosen_cells(matrix, wanted) if cell.status == "ok" or wanted]
    if len({identity(_at(cell, package, "0.0")) for cell in cells}) != 1:
        raise BadInput(f"{file} has {len(cells)} cells that differ in more than {package}. Choose one with --cell.")
    return replace(matrix, cells=tuple(cells[:1]))


def _check_builds(given: Measuring, command: str) -> None:
    if given.backend == BackendName.current:
        raise BadInput(f"--backend current installs nothing, and {command} must. Use venv or docker.")


def bisect(
    span: tuple[str, str, str],
    benchmarks: Sequence[Benchmark],
    stack: tuple[str | None, Sequence[str]],
    given: Measuring,
    *,
    pre: bool,
    everything: bool,
    on: str,
) -> int:
    """`span` is the package and its two ends; `stack` is a matrix file and the cell to take from it."""
    package, first, last = canonicalize_name(span[0]), span[1], span[2]
    if name_of(span[0]) != package:
        raise BadInput(f"'{span[0]}' is not a package's name. Write it like: bisect numpy 2.0.0 2.3.5")
    _check_builds(given, "bisect")
    rest = _rest_of_stack(package, *stack, given)
    yanked = between(package, first, last, rest.cells[0], pre)
    releases = list(yanked)
    if len(releases) < 2:
        raise BadInput(f"FIRST and LAST are both {package} {releases[0]}. Name two releases.")
    if Version(releases[0]) > Version(releases[-1]):
        raise BadInput(f"the range is reversed: {first} is newer than {last}. Write: bisect {package} {last} {first}")
    every = checked(
        replace(
            rest,
            title=f"{package} from {releases[0]} to {releases[-1]}",
            axes={package: tuple(releases)},
            cells=tuple(_at(rest.cells[0], package, release) for release in releases),
            benchmarks=tuple(benchmarks) or rest.benchmarks,
            compare_axis=package,
            threshold=BISECT_THRESHOLD,
        )
    )
    search = partial(bisect_releases, package=package, yanked=yanked, cells=every.cells, on=on, everything=everything)
    return measure(replace(every, cells=(every.cells[0], every.cells[-1])), given, search)


def blame(matrix: Matrix, given: Measuring) -> int:
    _check_builds(given, "blame")
    return measure(matrix, given, blame_packages)


def _explain(experiment: Experiment) -> None:
    from bumpbench.reports.upstream import write_reproducer

    explain_functions(experiment)
    found, tasks = findings(experiment.ledger), {task.name: task for task in experiment.tasks}
    compared = {comparison.benchmark for comparison in found.comparisons}
    for each in (each for each in found.explanations if not each.problem and each.benchmark in compared):
        task, folder = tasks[each.benchmark], Path(experiment.folder.path)
        write_reproducer(found, each, task.source, task.addresses.get("new"), folder, harness_folder())


def explain(matrix: Matrix, given: Measuring) -> int:
    return measure(matrix, given, _explain)
