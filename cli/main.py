"""The commands. Each imports what it needs when it runs, so that `--help` and `plan` answer at once."""

import io
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Exit, Option

from . import options as o
from .options import BackendName

app = typer.Typer(
    help="What a version change does to your speed, and why.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"bumpbench {version('bumpbench')}")
        raise Exit


@app.callback()
def common(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


@app.command()
@o.measures
def run(
    given: o.Measuring,
    placement: o.Placement,
    file: Annotated[str | None, Argument(metavar="[FILE]", help="A matrix file, or the name of an example.")] = None,
) -> None:
    """Build every cell of a matrix, measure, and report."""
    from .inputs import default_file, read_matrix
    from .measuring import measure

    chosen = None
    if file is None:
        file, why = default_file()
        chosen = file
        print(why, file=sys.stderr)
    raise Exit(
        measure(
            read_matrix(file, given.python, given.packages, given.image), given, chosen_file=chosen, placement=placement
        )
    )


@app.command()
@o.measures
def compare(given: o.Measuring, old: o.Old, new: o.New, subject: o.Subject) -> None:
    """Compare two sets of requirements, without a matrix file."""
    from .inputs import read_sides
    from .measuring import measure

    raise Exit(measure(read_sides(old, new, subject, given), given))


@app.command()
@o.measures
def bisect(
    given: o.Measuring,
    package: Annotated[str, Argument(metavar="PACKAGE", help="A PyPI name, or python, cuda, cudnn, nccl or cupy.")],
    first: Annotated[str, Argument(metavar="FIRST", help="The older release.")],
    last: Annotated[str, Argument(metavar="LAST", help="The newer release.")],
    subject: o.Subject,
    matrix: Annotated[str | None, Option(metavar="FILE", help="A matrix file with the rest of the stack.")] = None,
    cell: o.Cells = None,
    pre: Annotated[bool, Option("--pre", help="Take pre-releases too.")] = False,
    everything: Annotated[bool, Option("--all", help="Measure every release.")] = False,
    on: Annotated[o.Sought, Option(help="Look for changes of speed, or of the output.")] = o.Sought.speed,
) -> None:
    """Find the releases at which speed changed; by 10% or more, unless --threshold says otherwise."""
    from . import hunting
    from .inputs import read_benchmarks

    benchmarks, span = read_benchmarks(subject, required=matrix is None), (package, first, last)
    raise Exit(hunting.bisect(span, benchmarks, (matrix, cell or []), given, pre=pre, everything=everything, on=on))


@app.command()
@o.measures
def blame(given: o.Measuring, old: o.Old, new: o.New, subject: o.Subject) -> None:
    """Find the packages at fault for a slowdown, their releases, and the pins that mend it."""
    from . import hunting
    from .inputs import read_sides

    raise Exit(hunting.blame(read_sides(old, new, subject, given), given))


@app.command()
@o.measures
def explain(given: o.Measuring, old: o.Old, new: o.New, subject: o.Subject) -> None:
    """Find the functions and settings that differ, and write a reproducer."""
    from . import hunting
    from .inputs import read_sides

    raise Exit(hunting.explain(read_sides(old, new, subject, given), given))


@app.command()
@o.measures
def pr(given: o.Measuring, subject: o.Subject, branch: o.Branch) -> None:
    """Compare a branch's dependencies with those of its base, and blame any slowdown."""
    from . import pulling

    raise Exit(pulling.pr(branch, subject, given))


@app.command()
def comment(
    folder: Annotated[Path, Argument(metavar="RUN", help="A run folder.")],
    pull: Annotated[int | None, Option("--pr", metavar="NUMBER", min=1, help="In Actions, the event's.")] = None,
    repo: Annotated[str, Option(metavar="OWNER/NAME", envvar="GITHUB_REPOSITORY")] = "",
    api_url: Annotated[str, Option(metavar="URL", envvar="GITHUB_API_URL")] = "https://api.github.com",
    name: Annotated[str, Option(help="Tells apart the comments of several jobs.")] = "report",
    template: o.Template = None,
) -> None:
    """Post a run's report on a pull request, or update it. The token is GITHUB_TOKEN."""
    from . import pulling

    raise Exit(pulling.comment(folder, (api_url, repo, pull), name, template))


@app.command()
def init(
    workflow: Annotated[bool, Option("--workflow", help="Also write the GitHub workflows.")] = False,
    action: Annotated[str | None, Option(metavar="OWNER/REPO@REF", help="Where they get bumpbench from.")] = None,
) -> None:
    """Write a matrix file and Nox sessions for this repository."""
    from .starting import init

    init(workflow, action)


@app.command()
def plan(
    file: o.File,
    as_json: o.Json = False,
    resolve: Annotated[bool, Option("--resolve", help="Also ask the solver, which needs the index.")] = False,
    backend: o.Backend = BackendName.auto,
    image: o.Image = None,
    python: o.Python = None,
    packages: o.With = None,
) -> None:
    """List the cells, and the reason for each that will not run."""
    from . import planning
    from .inputs import read_matrix

    planning.plan(read_matrix(file, python, packages, image), resolve, backend, as_json)


@app.command()
def build(
    file: o.File,
    cell: o.Cells = None,
    backend: o.Backend = BackendName.auto,
    image: o.Image = None,
    python: o.Python = None,
    packages: o.With = None,
    locks: o.Locks = None,
) -> None:
    """Build the environments, and measure nothing."""
    from . import planning
    from .inputs import read_matrix

    raise Exit(planning.build(read_matrix(file, python, packages, image), backend, cell or [], locks))


@app.command()
@o.measures
def report(
    given: o.Reporting,
    inputs: Annotated[
        list[str], Argument(metavar="INPUT...", help="Run folders, CSV or other tools' results; NAME=FILE labels one.")
    ],
    axis: Annotated[str | None, Option(metavar="NAME", help="The axis to compare along.")] = None,
    baseline: Annotated[str | None, Option(metavar="VALUE", help="Its old value; the first seen by default.")] = None,
    unit: Annotated[str | None, Option(help="The unit of a table that names none.")] = None,
    higher: Annotated[list[str] | None, Option(metavar="UNIT", help="More of this unit is better.")] = None,
    lower: Annotated[list[str] | None, Option(metavar="UNIT", help="Less of this unit is better.")] = None,
) -> None:
    """Make the tables from run folders, CSV or other tools' results."""
    from bumpbench.reports.sources import Hints

    from .reporting import report

    hints = Hints(axis, unit, dict.fromkeys(higher or (), True) | dict.fromkeys(lower or (), False))
    raise Exit(report(inputs, hints, baseline, given))


@app.command()
def cancel(folder: Annotated[Path, Argument(metavar="RUN", help="A run folder.")]) -> None:
    """Cancel a run's Slurm jobs."""
    from .placing import cancel

    cancel(folder)


@app.command()
def export(
    file: o.File,
    cell: o.Cells = None,
    out: Annotated[Path, Option(metavar="DIR", help="Gets a folder for each cell.")] = Path("bumpbench-export"),
    image: o.Image = None,
    python: o.Python = None,
    packages: o.With = None,
    locks: o.Locks = None,
) -> None:
    """Write a cell's Dockerfile, hashed lock and command, which need no bumpbench."""
    from .exporting import export
    from .inputs import read_matrix

    raise Exit(export(read_matrix(file, python, packages, image), cell or [], out, locks))


@app.command()
def clean(
    base: Annotated[bool, Option("--base", help="Also remove the image that base-image made.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Only say what would go.")] = False,
) -> None:
    """Remove the images, environments and downloads that bumpbench made. Run folders stay."""
    from .cleaning import clean

    clean(base, dry_run)


@app.command()
def doctor(budget: Annotated[str, Option(metavar="TIME", help="How long to measure the noise.")] = "12s") -> None:
    """Check this machine, and measure the smallest change that it can resolve."""
    from bumpbench.matrix.cells import at
    from bumpbench.matrix.text import parse_duration

    from .doctor import doctor

    with at("--budget"):
        seconds = parse_duration(budget)
    doctor(seconds)


@app.command("list")
def list_builtins() -> None:
    """Show the built-in benchmarks and the examples."""
    from .catalogue import print_catalogue

    print_catalogue()


@app.command("base-image")
def base_image(
    tag: Annotated[str, Option(help="Runs find the default tag by themselves.")] = "bumpbench-base:latest",
    suite: Annotated[str, Option(help="The Debian release.")] = "bookworm",
    apt: Annotated[list[str] | None, Option(metavar="PACKAGE", help="One more Debian package.")] = None,
    mirror: Annotated[str | None, Option(metavar="URL", help="The Debian mirror.")] = None,
) -> None:
    """Make a local base image, for where no registry can be reached."""
    from bumpbench.images.backends.docker.bases import make_base
    from bumpbench.images.backends.docker.engine import connect

    client = connect()
    print(f"Bootstrapping Debian {suite}; this takes about a minute.", file=sys.stderr)
    base = make_base(client, tag, suite, apt or [], mirror)
    print(f"Made {base.name}, with Python {base.pythons[0][0]}.")


def main() -> None:
    from .exits import ending

    # Under another locale a report's minus and multiplication signs could not be printed.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    with ending():
        app(prog_name="bumpbench")
