"""`bumpbench blame`."""

from typing import TYPE_CHECKING

from typer import Exit

from bumpbench import options as o

if TYPE_CHECKING:
    from bumpbench.matrix.model import Matrix


@o.with_option_groups
def command(given: o.MeasureOptions, old: o.Old, new: o.New, subject: o.BenchmarkOptions, deep: o.Deep = False) -> None:
    """Find the packages at fault for a slowdown, their releases, and the pins that mend it."""
    from bumpbench.api.inputs import read_sides
    from bumpbench.terminal import refuse_stray_arguments

    refuse_stray_arguments(subject)
    raise Exit(blame(read_sides(old, new, subject, given), given, deep))


def blame(matrix: "Matrix", given: o.MeasureOptions, deep: bool = False) -> int:
    from bumpbench.api.inputs import check_installs
    from bumpbench.api.searches import blame_search
    from bumpbench.terminal import measure_and_show

    check_installs(given, "blame")
    return measure_and_show(matrix, given, blame_search(deep, to_releases=True))
