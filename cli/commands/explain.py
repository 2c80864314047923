"""`bumpbench explain`."""

from typing import TYPE_CHECKING

from typer import Exit

from bumpbench import options as o

if TYPE_CHECKING:
    from bumpbench.matrix.model import Matrix


@o.with_option_groups
def command(given: o.MeasureOptions, old: o.Old, new: o.New, subject: o.BenchmarkOptions) -> None:
    """Find the functions and settings that differ, and write a reproducer."""
    from bumpbench.api.inputs import read_sides
    from bumpbench.terminal import refuse_stray_arguments

    refuse_stray_arguments(subject)
    raise Exit(explain(read_sides(old, new, subject, given), given))


def explain(matrix: "Matrix", given: o.MeasureOptions) -> int:
    from bumpbench.api.searches import explain_with_reproducers
    from bumpbench.terminal import measure_and_show

    return measure_and_show(matrix, given, explain_with_reproducers)
