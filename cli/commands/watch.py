"""`bumpbench watch`."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit

from bumpbench import options as o

if TYPE_CHECKING:
    from bumpbench.study.watch.model import Night


@o.with_option_groups
def command(
    given: o.MeasureOptions,
    file: Annotated[str, Argument(metavar="FILE", help="A matrix file with `latest` on an axis, or a lock file.")],
    wanted: o.WatchOptions,
    subject: o.BenchmarkOptions,
) -> None:
    """Measure the newest releases against the pinned ones, and add that to a history. --check fails on news only."""
    from bumpbench.api.watching import watch
    from bumpbench.display import TerminalProgress
    from bumpbench.terminal import refuse_stray_arguments, repeat_command

    refuse_stray_arguments(subject)
    with closing(TerminalProgress()) as progress:
        nights = watch(file, subject, wanted, given, repeat_command(), progress)
    raise Exit(show_history(nights, wanted.history, given))


def show_history(nights: Sequence["Night"], folder: Path, given: o.ReportOptions) -> int:
    """Returns the last night's exit status."""
    from bumpbench.display import print_history
    from bumpbench.study.watch.model import exit_status

    print_history(nights)
    print(f"Report: {folder / 'report.md'}, and report.html beside it")
    return exit_status(nights[-1], given.check or given.check_memory, given.strict)
