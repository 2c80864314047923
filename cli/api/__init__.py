"""Measuring and reading results from Python. docs/importing.md has the columns of a report's tables.

>>> from bumpbench import api
>>> api.compare("numpy==2.2.6", "numpy==2.3.5", benchmarks=["bench.py"], budget="2m").conclusion
>>> api.load("bumpbench-runs/last", axis="cuda").comparisons

The functions print nothing and never exit. Each imports what it needs when it is called, because the commands import
this package and `plan` must answer at once.
"""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Unpack

from bumpbench.matrix.errors import BadInput
from bumpbench.options import BenchmarkOptions, ExecutorName, ExecutorOptions
from bumpbench.study.progress import Progress

from .keywords import Keywords, OneOrMore, PathName, command_line, measure_options, one_of, text, words
from .report import Report

__all__ = ["BadInput", "Progress", "Report", "compare", "load", "run"]


def run(
    file: PathName,
    *,
    executor: str = "local",
    detach: bool = False,
    tests: OneOrMore | None = None,
    test_command: str | None = None,
    prepare: str | None = None,
    progress: Progress | None = None,
    repeat: str | None = None,
    **options: Unpack[Keywords],
) -> Report:
    """Measure a matrix file or an example, as `bumpbench run` does. Raises BadInput.

    `tests`, `test_command` and `prepare` are as for `compare`, and take the place of the file's benchmarks.
    `progress` is told how the work goes. `repeat` replaces the command line that the report shows. Ctrl-C while
    measuring gives a report of what was measured, with the exit status 3.
    """
    from .inputs import read_benchmarks, read_matrix
    from .measurement import measure

    given = measure_options(options)
    placement = ExecutorOptions(one_of(ExecutorName, "executor", executor), detach)
    subject = BenchmarkOptions(
        tests=list(map(Path, words(tests) or ())) or None, test_command=test_command, prepare=prepare
    )
    matrix = read_matrix(
        text(file), given.python, given.packages, given.image, read_benchmarks(subject, required=False)
    )
    repeat = repeat or command_line(["run", text(file)], subject, given, placement)
    return measure(matrix, given, repeat, progress or Progress(), placement=placement)


def compare(
    old: OneOrMore,
    new: OneOrMore,
    benchmarks: OneOrMore | None = None,
    *,
    command: OneOrMore | None = None,
    metric: str | Iterable[str] | None = None,
    reader: str | None = None,
    source: PathName | None = None,
    output: str | None = None,
    tests: OneOrMore | None = None,
    test_command: str | None = None,
    prepare: str | None = None,
    progress: Progress | None = None,
    repeat: str | None = None,
    **options: Unpack[Keywords],
) -> Report:
    """Compare two sets of requirements, as `bumpbench compare` does. Raises BadInput.

    A side is requirements, or a requirements or lock file. `benchmarks` are files, folders and built-ins. `command` is
    a line for the shell, or a list of a program and its arguments. `tests` are files and folders of ordinary tests.
    `test_command` runs them, where that is not found, and `prepare` runs before them. The other keywords are as for
    `run`.
    """
    from .inputs import read_sides
    from .measurement import measure

    given = measure_options(options)
    old, new = _side("old", old), _side("new", new)
    reading = words(metric), reader, None if source is None else text(source), output
    suite = list(map(Path, words(tests) or ())) or None, test_command, prepare
    subject = BenchmarkOptions(words(benchmarks), words(command), *reading, *suite)
    matrix = read_sides(old, new, subject, given)
    repeat = repeat or command_line(["compare", old, new], subject, given)
    return measure(matrix, given, repeat, progress or Progress())


def _side(name: str, requirements: OneOrMore) -> str:
    entries = words(requirements) or []
    if len(entries) > 1 and any(";" in entry for entry in entries):
        raise BadInput(f"{name}: a requirement with a marker must stand alone. Put these in a requirements file.")
    return " ".join(entries)


def load(
    *inputs: str | os.PathLike[str],
    axis: str | None = None,
    baseline: str | None = None,
    threshold: float | None = None,
    unit: str | None = None,
    higher: Iterable[str] = (),
    lower: Iterable[str] = (),
) -> Report:
    """Read run folders and result files as `bumpbench report` does. `threshold` is a fraction. Raises BadInput."""
    from bumpbench.reports.merging import merged
    from bumpbench.reports.sources import Hints, read_sources

    if not inputs:
        raise BadInput("there is nothing to read. Give a run folder or a result file.")
    hints = Hints(axis, unit, dict.fromkeys(higher, True) | dict.fromkeys(lower, False))
    return Report(
        merged(read_sources([os.fspath(each) for each in inputs], hints, threshold), hints, baseline, threshold, "")
    )
