"""The cells that `bisect` starts from, and the search of `explain`."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from packaging.utils import canonicalize_name
from packaging.version import Version

from bumpbench.images.backends.interface import harness_folder
from bumpbench.images.resolve.releases import between
from bumpbench.images.resolve.repositories import SUBDIRECTORY, Repository
from bumpbench.matrix.cells import cell_id
from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.model import STACK, Benchmark, Cell, Matrix
from bumpbench.matrix.pins import CommitPin
from bumpbench.matrix.selection import cell_to_bisect, one_cell_matrix, unchecked_matrix, with_commit, with_release
from bumpbench.options import MeasureOptions
from bumpbench.study.measure.experiment import Experiment, Search
from bumpbench.study.results.findings import findings
from bumpbench.study.search.bisect import bisect as bisect_releases
from bumpbench.study.search.blame import blame
from bumpbench.study.search.commits import bisect_commits
from bumpbench.study.search.explain import explain as explain_functions
from bumpbench.study.search.slowdowns import find_causes

from .inputs import check_installs, checked

BISECT_THRESHOLD = 0.10


def _rest_of_stack(package: str, file: str | None, wanted: Sequence[str], given: MeasureOptions) -> Matrix:
    """A matrix of the one cell in which the releases are tried."""
    if file is None:
        return one_cell_matrix("bisect", given.python, given.packages, given.image)
    matrix = unchecked_matrix(file, given.python, given.packages, given.image)
    return replace(matrix, cells=(cell_to_bisect(matrix, package, wanted, file),))


def _subject(
    written: str, benchmarks: Sequence[Benchmark], stack: tuple[str | None, Sequence[str]], given: MeasureOptions
) -> tuple[str, Matrix]:
    """The package, which may be written with extras, and a matrix of the one cell in which it is tried."""
    found = re.fullmatch(r"([A-Za-z0-9][\w.-]*)(\[[\w., -]+\])?", written)
    if not found:
        raise BadInput(f"'{written}' is not a package's name. Write it like: bisect numpy 2.0.0 2.3.5")
    check_installs(given, "bisect")
    package = canonicalize_name(found[1])
    rest = _rest_of_stack(package, *stack, given)
    cell = replace(rest.cells[0], packages=(*rest.cells[0].packages, *([written] if found[2] else [])))
    measured = tuple(benchmarks) or rest.benchmarks
    return package, replace(rest, cells=(cell,), benchmarks=measured, compare_axis=package, threshold=BISECT_THRESHOLD)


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
    (package, rest), first, last = _subject(span[0], benchmarks, stack, given), span[1], span[2]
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
        )
    )
    search = partial(bisect_releases, package=package, yanked=yanked, cells=every.cells, on=on, everything=everything)
    return replace(every, cells=(every.cells[0], every.cells[-1])), search


def commit_bisection(
    span: tuple[str, str, str],
    url: str,
    benchmarks: Sequence[Benchmark],
    stack: tuple[str | None, Sequence[str]],
    given: MeasureOptions,
    on: str,
) -> tuple[Matrix, Search]:
    """As `bisection`, over the commits of the repository at `url`."""
    package, rest = _subject(span[0], benchmarks, stack, given)
    if package in ("python", *STACK) or rest.cells[0].is_existing:
        raise BadInput(f"--git builds wheels, and cannot put commits of {package} into this cell. Bisect its releases.")
    repository = Repository.open(url)
    first, last = (repository.commit(ref, package) for ref in span[1:])
    if first == last:
        raise BadInput(f"FIRST and LAST are both commit {first[:10]}. Name two commits.")
    if repository.fork_point(first, last) == last:
        raise BadInput(f"the range is reversed: {span[1]} comes after {span[2]}. Swap them.")
    inside = url.partition(SUBDIRECTORY)[2] or repository.subdirectory(package, last)
    address = repository.url + (SUBDIRECTORY + inside if inside else "")

    def cell_of(commit: str) -> Cell:
        axes = {package: commit[:10]}
        return replace(with_commit(rest.cells[0], package, CommitPin(address, commit)), id=cell_id(axes), axes=axes)

    title, axes = f"{package} from {span[1]} to {span[2]}, by commit", {package: (first[:10], last[:10])}
    matrix = checked(replace(rest, title=title, axes=axes, cells=(cell_of(first), cell_of(last))))
    rest = replace(rest, cells=matrix.cells[:1])  # with what the check adds, such as pytest
    return matrix, partial(
        bisect_commits, package=package, repository=address, log=repository, ends=(first, last), cell_of=cell_of, on=on
    )


def blame_search(deep: bool, to_releases: bool = False) -> Search:
    """`pr` stops at the function and the package, and `blame` gives the package and its release. `deep` gives all."""
    return blame if to_releases and not deep else partial(find_causes, deep=deep)


def explain_with_reproducers(experiment: Experiment) -> None:
    from bumpbench.reports.upstream import write_reproducer

    explain_functions(experiment)
    found, tasks = findings(experiment.ledger), {task.name: task for task in experiment.tasks}
    compared = {comparison.benchmark for comparison in found.comparisons}
    for each in found.explanations:
        if each.problem or each.benchmark not in compared & tasks.keys():
            continue
        task, folder = tasks[each.benchmark], Path(experiment.folder.path)
        write_reproducer(found, each, task.entry, task.addresses.get("new"), folder, harness_folder())
