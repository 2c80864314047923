"""What `run` and `compare` do once they have their matrix."""

import datetime
import itertools
import os
import shlex
import sys
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from bumpbench.images.backend import Backend
from bumpbench.images.choice import choose_backend
from bumpbench.images.errors import redacted
from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.model import Matrix
from bumpbench.study.experiment import Experiment, Request
from bumpbench.study.folder import RunFolder
from bumpbench.study.progress import Progress
from bumpbench.study.records import Findings

from .display import TerminalProgress, print_report

RUNS = Path("bumpbench-runs")


@contextmanager
def opened(backend: str, matrix: Matrix) -> Iterator[tuple[Backend, Progress]]:
    if sys.platform != "linux":
        raise BadInput("bumpbench measures on Linux only. `plan` and `report` work here.")
    with closing(TerminalProgress()) as progress:
        chosen, why = choose_backend(backend, matrix)
        with closing(chosen):
            progress.say(why)
            yield chosen, progress


def new_folder() -> Path:
    stamp = datetime.datetime.now().strftime("%Y-%m-%d-%H%M%S")
    names = (f"{stamp}-{number}" if number > 1 else stamp for number in itertools.count(1))
    return next(RUNS / name for name in names if not os.path.exists(RUNS / name))


def repeat_command(chosen_file: str | None) -> str:
    """This command without its --out, which would continue the run rather than repeat it."""
    words = sys.argv[1:]
    kept = [
        word
        for before, word in zip(["", *words], words, strict=False)
        if "--out" not in (before, word.partition("=")[0])
    ]
    return redacted(shlex.join(["bumpbench", *kept[:1], *filter(None, [chosen_file]), *kept[1:]]))


def measure(
    matrix: Matrix,
    backend: str,
    out: Path | None,
    only: Sequence[str] | None,
    locks: Path | None,
    chosen_file: str | None = None,
) -> tuple[Findings, Path]:
    if not matrix.benchmarks:
        raise BadInput(
            f'{matrix.origin}: there is nothing to measure. Add a [[benchmark]] with use = "mlp" or a `file`.'
        )
    folder, earlier = RunFolder(out or new_folder()), RunFolder(locks) if locks else None
    folder.check_writable()
    request = Request(matrix, folder, repeat_command(chosen_file), only or (), earlier)
    with opened(backend, matrix) as (chosen, progress):
        return Experiment(request, chosen, progress).run(), folder.path


def conclude(findings: Findings, folder: Path, check: bool, check_memory: bool) -> int:
    """Write and show the reports. Returns the exit status."""
    from bumpbench.reports.conclusion import exit_status
    from bumpbench.reports.files import write_reports

    print_report(write_reports(findings, folder))
    if any(comparison.seconds_to_settle for comparison in findings.comparisons if comparison.metric == "time"):
        print(f"To add evidence, run the same command with --out {shlex.quote(str(folder))}")
    print(f"Report: {folder / 'report.md'}")
    return exit_status(findings, check, check_memory)
