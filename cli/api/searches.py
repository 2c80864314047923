"""The cells that `bisect` starts from, and the search of `explain`."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from packaging.utils import canonicalize_name
from packaging.version import Version

from bumpbench.images.backends.interface import harness_folder
from bumpbench.images.resolve.releases import between
from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.model import Benchmark, Matrix
from bumpbench.matrix.requirements import name_of
from bumpbench.matrix.selection import cell_to_bisect, one_cell_matrix, unchecked_matrix, with_release
from bumpbench.options import MeasureOptions
from bumpbench.study.measure.experiment import Experiment, Search
from bumpbench.study.results.findings import findings
from bumpbench.study.search.bisect import bisect as bisect_releases
from bumpbench.study.search.explain import explain as explain_functions

from .inputs import check_installs, checked

BISECT_THRESHOLD = 0.10


def _rest_of_stack(package: str, file: str | None, wanted: Sequence[str], given: MeasureOptions) -> Matrix:
    """A matrix of the one cell in which the releases are tried."""
    if file is None:
        return one_cell_matrix("bisect", given.python, given.packages, given.image)
    matrix = unchecked_matrix(file, given.python, given.packages, given.image)
    return replace(matrix, cells=(cell_to_bisect(matrix, package, wanted, file),))


def bisection(
    span: tuple[str, str, str],
    benchmarks: Sequence[Benchmark],
    stack: tuple[str | None, Sequence[str]],
    given: MeasureOptions,
    *,
    pre: bool,
    everything: bool,
    on: str,
) -> tuple[Matrix, Search]:
    """The matrix of the first and last release, and the search between them.

    `span` is the package and those two releases. `stack` is a matrix file and the cell to take from it.
    """
    package, first, last = canonicalize_name(span[0]), span[1], span[2]
    if name_of(span[0]) != package:
        raise BadInput(f"'{span[0]}' is not a package's name. Write it like: bisect numpy 2.0.0 2.3.5")
    check_installs(given, "bisect")
    rest = _rest_of_stack(package, *stack, given)
    yanked = between(package, first, last, rest.cells[0], pre)
    releases = list(yanked)
    if len(releases) < 2:
        raise BadInput(f"FIRST and LAST are both {package} {releases[0]}. Name two releases.")
    if Version(releases[0].removesuffix("t")) > Version(releases[-1].removesuffix("t")):
        raise BadInput(f"the range is reversed: {first} is newer than {last}. Write: bisect {package} {last} {first}")
    every = checked(
        replace(
            rest,
            title=f"{package} from {releases[0]} to {releases[-1]}",
            axes={package: tuple(releases)},
            cells=tuple(with_release(rest.cells[0], package, release) for release in releases),
            benchmarks=tuple(benchmarks) or rest.benchmarks,
            compare_axis=package,
            threshold=BISECT_THRESHOLD,
        )
    )
    search = partial(bisect_releases, package=package, yanked=yanked, cells=every.cells, on=on, everything=everything)
    return replace(every, cells=(every.cells[0], every.cells[-1])), search


def explain_with_reproducers(experiment: Experiment) -> None:
    from bumpbench.reports.upstream import write_reproducer

    explain_functions(experiment)
    found, tasks = findings(experiment.ledger), {task.name: task for task in experiment.tasks}
    compared = {comparison.benchmark for comparison in found.comparisons}
    for each in found.explanations:
        if each.problem or each.benchmark not in compared:
            continue
        task, folder = tasks[each.benchmark], Path(experiment.folder.path)
        write_reproducer(found, each, task.entry, task.addresses.get("new"), folder, harness_folder())
