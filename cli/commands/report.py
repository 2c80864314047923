"""`bumpbench report`."""

import gc
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from bumpbench import options as o

if TYPE_CHECKING:
    from bumpbench.reports.sources import Hints


@o.with_option_groups
def command(
    given: o.ReportOptions,
    inputs: Annotated[
        list[str], Argument(metavar="INPUT...", help="Run folders, CSV or other tools' results; NAME=FILE labels one.")
    ],
    axis: Annotated[str | None, Option(metavar="NAME", help="The axis to compare along.")] = None,
    baseline: Annotated[str | None, Option(metavar="VALUE", help="Its old value; the first seen by default.")] = None,
    unit: Annotated[str | None, Option(help="The unit of a table that names none.")] = None,
    higher: Annotated[list[str] | None, Option(metavar="UNIT", help="More of this unit is better.")] = None,
    lower: Annotated[list[str] | None, Option(metavar="UNIT", help="Less of this unit is better.")] = None,
) -> None:
    """Make the tables from run folders, CSV or other tools' results, or the trends from a history."""
    gc.set_threshold(100_000)  # a large report makes millions of objects, and hardly a cycle among them
    from bumpbench.reports.sources import Hints

    hints = Hints(axis, unit, dict.fromkeys(higher or (), True) | dict.fromkeys(lower or (), False))
    raise Exit(report(inputs, hints, baseline, given))


def report(inputs: Sequence[str], hints: "Hints", baseline: str | None, given: o.ReportOptions) -> int:
    from bumpbench.api.results import read_results
    from bumpbench.api.watching import report_history
    from bumpbench.matrix.errors import BadInput
    from bumpbench.study.watch.folder import HistoryFolder
    from bumpbench.terminal import repeat_command, write_and_show

    from .watch import show_history

    if history := next((each for each in inputs if HistoryFolder(Path(each)).exists), None):
        if len(inputs) > 1 or given.threshold or given.accept or given.template:
            raise BadInput(f"{history} is a history, which keeps its verdicts. Give it alone, with at most --out.")
        return show_history(*report_history(Path(history), given.out), given)
    results = read_results(inputs, hints, baseline, given, repeat_command())
    return write_and_show(results.study, results.run, results.out, given)
