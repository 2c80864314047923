"""What every command that measures does once it has its matrix."""

import datetime
import itertools
import math
import os
import shlex
import shutil
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from bumpbench.images.backends.interface import Backend
from bumpbench.images.backends.registry import choose_backend
from bumpbench.images.errors import redacted
from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.model import Matrix
from bumpbench.reports.importers.commands import metrics_in
from bumpbench.study.measure.experiment import Experiment, Inquiry, Request
from bumpbench.study.progress import Progress
from bumpbench.study.store.folder import RunFolder

from .display import TerminalProgress, print_report
from .inputs import with_rules
from .options import Measuring, Placement, Reporting
from .placing import backend_for, executor_for

if TYPE_CHECKING:
    from bumpbench.reports.merging import Study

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


def new_folder(parent: Path = RUNS) -> Path:
    stamp = datetime.datetime.now().strftime("%Y-%m-%d-%H%M%S")
    names = (f"{stamp}-{number}" if number > 1 else stamp for number in itertools.count(1))
    return next(parent / name for name in names if not os.path.exists(parent / name))


def repeat_command(chosen_file: str | None) -> str:
    """This command without its --out, which would continue the run rather than repeat it."""
    end = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    words = sys.argv[1:end]
    kept = [
        word
        for before, word in zip(["", *words], words, strict=False)
        if "--out" not in (before, word.partition("=")[0])
    ]
    return redacted(shlex.join(["bumpbench", *kept[:1], *filter(None, [chosen_file]), *kept[1:], *sys.argv[end:]]))


def measure(
    matrix: Matrix,
    given: Measuring,
    inquiry: Inquiry | None = None,
    chosen_file: str | None = None,
    placement: Placement | None = None,
) -> int:
    """Measure and report. Returns the exit status."""
    if not matrix.benchmarks:
        raise BadInput(
            f'{matrix.origin}: there is nothing to measure. Add a [[benchmark]] with use = "mlp" or a `file`.'
        )
    matrix = with_rules(matrix, given)
    folder, earlier = RunFolder(given.out or new_folder()), RunFolder(given.locks) if given.locks else None
    folder.check_writable()
    request = Request(matrix, folder, repeat_command(chosen_file), given.only or (), earlier, inquiry, metrics_in)
    with opened(backend_for(given.backend, matrix, placement) if placement else given.backend, matrix) as (
        chosen,
        progress,
    ):
        request = replace(request, executor=executor_for(matrix, chosen, placement) if placement else None)
        experiment = Experiment(request, chosen, progress)
        findings = experiment.run()
    if placement and placement.detach and not experiment.ledger.end:
        print(f"The jobs are submitted. To collect them, run this again with --out {shlex.quote(str(folder.path))}")
        return 0
    from bumpbench.reports.merging import Study
    from bumpbench.reports.sources import ledger_samples

    return conclude(Study(findings, ledger_samples(experiment.ledger)), folder.path, folder.path, given)


def conclude(study: "Study", folder: Path | None, out: Path, given: Reporting) -> int:
    """Write and show the reports. `folder` is the run that they are of, if they are of one. Returns the exit status."""
    from bumpbench.reports.files import write_reports
    from bumpbench.study.results.gate import exit_status, speed_comparisons

    if folder and out.resolve() != folder.resolve() and (folder / "logs").is_dir():  # the report links to them
        shutil.copytree(folder / "logs", out / "logs", dirs_exist_ok=True)
    print_report(write_reports(study, out, given.template))
    if folder and (wanted := sum(each.seconds_to_settle or 0 for each in speed_comparisons(study.findings))):
        # The forecasts are middling guesses, and a budget that is not needed is not spent.
        print(
            f"To add evidence, measure again with --out {shlex.quote(str(folder))} --budget {math.ceil(wanted / 30)}m"
        )
    print(f"Report: {out / 'report.md'}, and report.html beside it")
    return exit_status(study.findings, given.check, given.check_memory)
