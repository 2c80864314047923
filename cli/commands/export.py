"""`bumpbench export`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from bumpbench import options as o

if TYPE_CHECKING:
    from bumpbench.matrix.model import Matrix


def command(
    file: o.File,
    cell: o.Cells = None,
    out: Annotated[Path, Option(metavar="DIR", help="Gets a folder for each cell.")] = Path("bumpbench-export"),
    image: o.Image = None,
    python: o.Python = None,
    packages: o.With = None,
    locks: o.Locks = None,
) -> None:
    """Write a cell's Dockerfile, hashed lock and command, which need no bumpbench."""
    from bumpbench.api.inputs import read_matrix

    raise Exit(export(read_matrix(file, python, packages, image), cell or [], out, locks))


def export(matrix: "Matrix", wanted: list[str], out: Path, locks: Path | None) -> int:
    from bumpbench.api import environments
    from bumpbench.matrix.selection import chosen_cells
    from bumpbench.terminal import backend_with_progress

    cells = chosen_cells(matrix, wanted)
    environments.check_export_folder(cells, out)
    kept = environments.earlier_locks(locks, matrix)
    with backend_with_progress("docker", matrix) as (backend, progress):
        outcomes = environments.export(matrix, cells, kept, out, backend, progress)
    for each in outcomes:
        if each.status == "ok":
            print(each.product)
        else:
            print(f"{each.cell}: {each.status}: {each.reason}", file=sys.stderr)
    return environments.exit_status(outcomes)
