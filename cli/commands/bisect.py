"""`bumpbench bisect`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from bumpbench import options as o

if TYPE_CHECKING:
    from bumpbench.matrix.model import Benchmark


@o.with_option_groups
def command(
    given: o.MeasureOptions,
    package: Annotated[str, Argument(metavar="PACKAGE", help="A PyPI name, or python, cuda, cudnn, nccl or cupy.")],
    first: Annotated[str, Argument(metavar="FIRST", help="The older release.")],
    last: Annotated[str, Argument(metavar="LAST", help="The newer release.")],
    subject: o.BenchmarkOptions,
    matrix: Annotated[str | None, Option(metavar="FILE", help="A matrix file with the rest of the stack.")] = None,
    cell: o.Cells = None,
    pre: Annotated[bool, Option("--pre", help="Take pre-releases too.")] = False,
    everything: Annotated[bool, Option("--all", help="Measure every release.")] = False,
    on: Annotated[o.BisectOn, Option(help="Look for changes of speed, or of the output.")] = o.BisectOn.speed,
) -> None:
    """Find the releases at which speed changed; by 10% or more, unless --threshold says otherwise."""
    from bumpbench.api.inputs import read_benchmarks
    from bumpbench.terminal import refuse_stray_arguments

    refuse_stray_arguments(subject)
    benchmarks, span = read_benchmarks(subject, required=matrix is None), (package, first, last)
    raise Exit(bisect(span, benchmarks, (matrix, cell or []), given, pre=pre, everything=everything, on=on))


def bisect(
    span: tuple[str, str, str],
    benchmarks: Sequence["Benchmark"],
    stack: tuple[str | None, Sequence[str]],
    given: o.MeasureOptions,
    *,
    pre: bool,
    everything: bool,
    on: str,
) -> int:
    from bumpbench.api.searches import bisection
    from bumpbench.terminal import measure_and_show

    matrix, search = bisection(span, benchmarks, stack, given, pre=pre, everything=everything, on=on)
    return measure_and_show(matrix, given, search)
