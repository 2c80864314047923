"""`bumpbench run`."""

import sys
from contextlib import closing
from typing import Annotated

from typer import Argument, Exit

from bumpbench import options as o


@o.with_option_groups
def command(
    given: o.MeasureOptions,
    placement: o.ExecutorOptions,
    file: Annotated[str | None, Argument(metavar="[FILE]", help="A matrix file, or the name of an example.")] = None,
) -> None:
    """Build every cell of a matrix, measure, and report."""
    from bumpbench import api
    from bumpbench.api.inputs import default_file
    from bumpbench.display import TerminalProgress
    from bumpbench.terminal import repeat_command, show

    repeat = repeat_command()
    if file is None:
        file, why = default_file()
        repeat = repeat_command(file)
        print(why, file=sys.stderr)
    with closing(TerminalProgress()) as progress:
        report = api.run(file, progress=progress, repeat=repeat, **vars(placement), **vars(given))
    raise Exit(show(report, report.folder))
