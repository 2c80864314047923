"""`bumpbench run`."""

import sys
from contextlib import closing
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from bumpbench import options as o


@o.with_option_groups
def command(
    given: o.MeasureOptions,
    placement: o.ExecutorOptions,
    file: Annotated[str | None, Argument(metavar="[FILE]", help="A matrix file, or the name of an example.")] = None,
    tests: Annotated[
        list[Path] | None, Option(metavar="PATH", help="Tests, in place of the file's benchmarks.")
    ] = None,
    test_command: Annotated[str | None, Option(metavar="CMD", help="How the project runs its tests.")] = None,
    prepare: Annotated[str | None, Option(metavar="CMD", help="Runs in each side's copy before its tests.")] = None,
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
        suite: dict[str, Any] = {"tests": tests, "test_command": test_command, "prepare": prepare}
        report = api.run(file, progress=progress, repeat=repeat, **suite, **vars(placement), **vars(given))
    raise Exit(show(report, report.folder))
