"""`bumpbench compare`."""

from contextlib import closing

from typer import Exit

from bumpbench import options as o


@o.with_option_groups
def command(given: o.MeasureOptions, old: o.Old, new: o.New, subject: o.BenchmarkOptions) -> None:
    """Compare two sets of requirements, without a matrix file."""
    from bumpbench import api
    from bumpbench.display import TerminalProgress
    from bumpbench.terminal import refuse_stray_arguments, repeat_command, show

    refuse_stray_arguments(subject)
    keywords = vars(subject) | vars(given)
    benchmarks = keywords.pop("bench")
    with closing(TerminalProgress()) as progress:
        report = api.compare(old, new, benchmarks, progress=progress, repeat=repeat_command(), **keywords)
    raise Exit(show(report, report.folder))
