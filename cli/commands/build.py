"""`bumpbench build`."""

from pathlib import Path
from typing import TYPE_CHECKING

from typer import Exit

from bumpbench import options as o
from bumpbench.options import BackendName

if TYPE_CHECKING:
    from bumpbench.matrix.model import Matrix


def command(
    file: o.File,
    cell: o.Cells = None,
    backend: o.Backend = BackendName["auto"],
    image: o.Image = None,
    python: o.Python = None,
    packages: o.With = None,
    locks: o.Locks = None,
) -> None:
    """Build the environments, and measure nothing."""
    from bumpbench.api.inputs import read_matrix

    raise Exit(build(read_matrix(file, python, packages, image), backend, cell or [], locks))


def build(matrix: "Matrix", backend: str, wanted: list[str], earlier: Path | None) -> int:
    from bumpbench.api import environments
    from bumpbench.display import print_table
    from bumpbench.matrix.selection import chosen_cells
    from bumpbench.reports.view.blocks import Entry
    from bumpbench.terminal import backend_with_progress

    cells, kept = chosen_cells(matrix, wanted), environments.earlier_locks(earlier, matrix)
    with backend_with_progress(backend, matrix) as (chosen, progress):
        outcomes = environments.build(matrix, cells, kept, chosen, progress)
    rows = []
    for each in outcomes:
        log = f" (see {each.log})" if each.log else ""
        rows.append([each.cell, Entry(each.status, each.status), each.product or each.reason + log])
    print_table(["cell", "status", "environment or reason"], rows)
    return environments.exit_status(outcomes)
