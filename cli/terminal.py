"""What the commands add to the API: the command line as typed, a progress bar, and the printed report."""

import shlex
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from bumpbench.images.backends.interface import Backend
from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.model import Matrix
from bumpbench.matrix.secrets import redacted_command
from bumpbench.study.measure.experiment import Search
from bumpbench.study.progress import Progress
from bumpbench.study.results import advice
from bumpbench.study.results.answer import RED, answer

from .api import measurement
from .api.report import Report, write_report
from .display import TerminalProgress, print_report
from .options import BenchmarkOptions, ExecutorOptions, MeasureOptions, ReportOptions

if TYPE_CHECKING:
    from bumpbench.reports.merging import Study


def repeat_command(chosen_file: str | None = None) -> str:
    """This command without its --out, which would continue the run rather than repeat it."""
    end = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    words = sys.argv[1:end]
    kept = [
        word
        for before, word in zip(["", *words], words, strict=False)
        if "--out" not in (before, word.partition("=")[0])
    ]
    return redacted_command(["bumpbench", *kept[:1], *filter(None, [chosen_file]), *kept[1:], *sys.argv[end:]])


def refuse_stray_arguments(subject: BenchmarkOptions) -> None:
    """Typer takes any extra argument for part of a command. Only what follows `--` is one."""
    after_dashes = sys.argv[sys.argv.index("--") + 1 :] if "--" in sys.argv else []
    if subject.command and list(subject.command) != after_dashes:
        raise BadInput(
            f"'{subject.command[0]}' is an argument too many. "
            "Quote a side that has several packages; put -- before a command."
        )


@contextmanager
def backend_with_progress(backend: str, matrix: Matrix) -> Iterator[tuple[Backend, Progress]]:
    with closing(TerminalProgress()) as progress, measurement.open_backend(backend, matrix, progress) as chosen:
        yield chosen, progress


def show(report: Report, run: Path | None) -> int:
    """Print a report and what to do next. `run` is its run folder, if it has one. Returns the exit status."""
    assert report.folder
    out = f"--out {shlex.quote(str(run))}"
    if report.pending:
        print(f"The jobs are submitted. To collect them, run this again with {out}")
        return report.exit_status
    print_report(report.layout)
    found = answer(report.findings, report.layout.coverage)
    if run and not found.has({*RED, *advice.NEED_A_MEND}) and (minutes := advice.budget(report.findings, found)):
        print(f"To add evidence, measure again with {out} --budget {minutes}m")
    print(f"Report: {report.folder / 'report.md'}, and report.html beside it")
    return report.exit_status


def measure_and_show(
    matrix: Matrix,
    given: MeasureOptions,
    search: Search | None = None,
    chosen_file: str | None = None,
    placement: ExecutorOptions | None = None,
) -> int:
    """Returns the exit status."""
    with closing(TerminalProgress()) as progress:
        report = measurement.measure(matrix, given, repeat_command(chosen_file), progress, search, placement)
    return show(report, report.folder)


def write_and_show(study: "Study", folder: Path | None, out: Path, given: ReportOptions) -> int:
    """`folder` is the run that the study comes from, if there is one. Returns the exit status."""
    return show(write_report(study, folder, out, given), folder)
