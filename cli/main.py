"""The commands. Each imports what it needs when it runs, so that `--help` and `plan` answer at once."""

import os
import signal
import sys
import threading
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Exit, Option

from bumpbench.matrix.errors import BadInput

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
def run(
    file: Annotated[str | None, Argument(metavar="[FILE]", help="A matrix file, or the name of an example.")] = None,
    out: o.Out = None,
    threshold: o.Threshold = None,
    check: o.Check = False,
    check_memory: o.CheckMemory = False,
    backend: o.Backend = BackendName.auto,
    image: o.Image = None,
    python: o.Python = None,
    packages: o.With = None,
    only: o.Only = None,
    budget: o.Budget = None,
    tolerance: o.Tolerance = None,
    locks: o.Locks = None,
) -> None:
    """Build every cell of a matrix, measure, and report."""
    from .inputs import default_file, read_matrix, with_rules
    from .measuring import conclude, measure

    chosen = None
    if file is None:
        file, why = default_file()
        chosen = file
        print(why, file=sys.stderr)
    matrix = with_rules(read_matrix(file, python, packages, image), threshold, budget, tolerance)
    raise Exit(conclude(*measure(matrix, backend, out, only, locks, chosen), check, check_memory))


@app.command()
def compare(
    old: Annotated[str, Argument(metavar="OLD", help='Requirements ("numpy==2.2.6 scipy"), or a requirements file.')],
    new: Annotated[str, Argument(metavar="NEW", help="The same for the other side.")],
    bench: Annotated[
        list[str], Option("-b", "--bench", metavar="BENCH", help="A Python file, a folder or a built-in.")
    ],
    out: o.Out = None,
    threshold: o.Threshold = None,
    check: o.Check = False,
    check_memory: o.CheckMemory = False,
    backend: o.Backend = BackendName.auto,
    image: o.Image = None,
    python: o.Python = None,
    packages: o.With = None,
    only: o.Only = None,
    budget: o.Budget = None,
    tolerance: o.Tolerance = None,
    locks: o.Locks = None,
) -> None:
    """Compare two sets of requirements, without a matrix file."""
    from bumpbench.matrix.sides import two_sides

    from .inputs import checked, extra_packages, named_benchmark, with_rules
    from .measuring import conclude, measure

    benchmarks = [named_benchmark(name) for name in dict.fromkeys(bench)]
    matrix = checked(two_sides(old, new, benchmarks, python, extra_packages(packages), image))
    matrix = with_rules(matrix, threshold, budget, tolerance)
    raise Exit(conclude(*measure(matrix, backend, out, only, locks), check, check_memory))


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
def report(
    folder: Annotated[Path, Argument(metavar="RUN", help="A run folder.")],
    out: Annotated[Path | None, Option(metavar="DIR", help="Where to write; the run folder by default.")] = None,
    threshold: o.Threshold = None,
    check: o.Check = False,
    check_memory: o.CheckMemory = False,
) -> None:
    """Write a run's reports again from its samples."""
    from bumpbench.matrix.cells import at
    from bumpbench.matrix.text import parse_threshold
    from bumpbench.study.findings import read_findings
    from bumpbench.study.folder import RunFolder

    from .measuring import conclude

    with at("--threshold"):
        limit = None if threshold is None else parse_threshold(threshold)
    raise Exit(conclude(read_findings(RunFolder(folder), limit), folder, check, check_memory, out))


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
    from bumpbench.images.bases import make_base
    from bumpbench.images.engine import connect

    client = connect()
    print(f"Bootstrapping Debian {suite}; this takes about a minute.", file=sys.stderr)
    base = make_base(client, tag, suite, apt or [], mirror)
    print(f"Made {base.name}, with Python {base.pythons[0][0]}.")


def main() -> None:
    from bumpbench.images.errors import CellError, EngineError

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        app(prog_name="bumpbench")
    except BadInput as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
    except EngineError as error:
        print(f"error: {error}. Start one, or set DOCKER_HOST.", file=sys.stderr)
        sys.exit(3)
    except SystemExit as end:
        if threading.active_count() > 1:
            # Only an interrupted build or probe leaves threads, and Python would wait for them.
            sys.stdout.flush()
            os._exit(int(end.code or 0))
        raise
    except (CellError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(3)
