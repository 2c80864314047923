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
    package: Annotated[str, Argument(metavar="PACKAGE", help="NAME[EXTRAS], or python, cuda, cudnn, nccl or cupy.")],
    first: Annotated[str, Argument(metavar="FIRST", help="The older release; with --git, any ref too.")],
    last: Annotated[str, Argument(metavar="LAST", help="The newer one.")],
    subject: o.BenchmarkOptions,
    matrix: Annotated[str | None, Option(metavar="FILE", help="A matrix file with the rest of the stack.")] = None,
    cell: o.Cells = None,
    pre: Annotated[bool, Option("--pre", help="Take pre-releases too.")] = False,
    everything: Annotated[bool, Option("--all", help="Measure every release.")] = False,
    on: Annotated[o.BisectOn, Option(help="Look for changes of speed, or of the output.")] = o.BisectOn.speed,
    git: Annotated[str | None, Option(metavar="URL", help="Search the commits of this repository, or path.")] = None,
) -> None:
    """Find the releases, or commits, at which speed changed; by 10% or more, unless --threshold says otherwise."""
    from bumpbench.api.inputs import read_benchmarks
    from bumpbench.terminal import refuse_stray_arguments

    refuse_stray_arguments(subject)
    benchmarks, span = read_benchmarks(subject, required=matrix is None), (package, first, last)
    raise Exit(bisect(span, benchmarks, (matrix, cell or []), given, pre=pre, everything=everything, on=on, git=git))


def bisect(
    span: tuple[str, str, str],
    benchmarks: Sequence["Benchmark"],
    stack: tuple[str | None, Sequence[str]],
    given: o.MeasureOptions,
    *,
    pre: bool,
    everything: bool,
    on: str,
    git: str | None = None,
) -> int:
    from bumpbench.api.searches import bisection, commit_bisection
    from bumpbench.matrix.errors import BadInput
    from bumpbench.terminal import measure_and_show

    if git is None:
        matrix, search = bisection(span, benchmarks, stack, given, pre=pre, everything=everything, on=on)
    elif pre or everything:
        raise BadInput("--pre and --all choose among releases. Leave them out with --git.")
    else:
        matrix, search = commit_bisection(span, git, benchmarks, stack, given, on)
    return measure_and_show(matrix, given, search)
