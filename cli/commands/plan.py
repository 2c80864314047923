"""`bumpbench plan`."""

import json
import sys
from collections.abc import Sequence
from contextlib import closing
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from bumpbench import options as o
from bumpbench.options import BackendName

if TYPE_CHECKING:
    from bumpbench.api.plans import Plan, PlannedCell
    from bumpbench.matrix.model import Matrix


def command(
    file: Annotated[str | None, Argument(metavar="[FILE]", help="A matrix file, or the name of an example.")] = None,
    as_json: o.Json = False,
    resolve: Annotated[bool, Option("--resolve", help="Also ask the solver, which needs the index.")] = False,
    backend: o.Backend = BackendName["auto"],
    image: o.Image = None,
    python: o.Python = None,
    packages: o.With = None,
) -> None:
    """List the cells, and the reason for each that will not run."""
    from bumpbench.api.inputs import default_file, read_matrix

    if file is None:
        file, why = default_file("planning")
        print(why, file=sys.stderr)
    plan(read_matrix(file, python, packages, image), resolve, backend, as_json)


def plan(matrix: "Matrix", resolve: bool, backend: str, as_json: bool) -> None:
    from bumpbench.api.plans import resolved_plan, rough_plan
    from bumpbench.display import TerminalProgress

    if resolve:
        with closing(TerminalProgress()) as progress:
            found = resolved_plan(matrix, backend, progress)
    else:
        found = rough_plan(matrix)
    if as_json:
        print(_json(found))
    else:
        _print_cells(found.matrix, found.cells)
        print(_size(found))
        if found.measuring_seconds:
            print(_time(found))


def _json(plan: "Plan") -> str:
    cells = []
    for cell in plan.cells:
        entry: dict[str, object] = {
            "id": cell.id,
            "axes": dict(cell.axes),
            "status": cell.status,
            "reason": cell.reason,
        }
        entry |= {"loaded": {}, "notes": cell.notes, "source": cell.cuda_source}
        if cell.packages is not None:
            entry["packages"] = dict(cell.packages)
        cells.append(entry)
    size = {"download_bytes": plan.download_bytes, "disk_bytes": plan.disk_bytes, "resolved": plan.resolved}
    return json.dumps({"cells": cells, "notes": plan.matrix.notes, **size, "measuring_seconds": plan.measuring_seconds})


def _time(plan: "Plan") -> str:
    from bumpbench.reports.view.figures import duration

    words = f"Measuring takes roughly {duration(plan.measuring_seconds)}"
    if any(benchmark.kind == "file" for benchmark in plan.matrix.benchmarks):
        words += " if each file holds one benchmark"
    return f"{words}, and its budget is {duration(plan.matrix.budget)}." if plan.matrix.budget else f"{words}."


def _size(plan: "Plan") -> str:
    from bumpbench.images.sizes import gigabytes

    download, disk = gigabytes(plan.download_bytes), gigabytes(plan.disk_bytes)
    if plan.resolved and plan.disk_bytes:
        return f"Building takes up to {download} of downloads and about {disk} of disk."
    if plan.resolved:
        return "Nothing is left to build."
    if plan.download_bytes:
        return (
            f"The CUDA packages are roughly {download} of downloads and {disk} unpacked; images add to that. "
            "--resolve gives the whole size."
        )
    return "--resolve adds the solver's verdict, and the download and disk size."


def _print_cells(matrix: "Matrix", cells: Sequence["PlannedCell"]) -> None:
    from bumpbench.display import print_table
    from bumpbench.reports.view.blocks import Entry
    from bumpbench.reports.view.figures import counted

    print(matrix.title)
    print_table(
        ["#", *matrix.axes, "status"],
        [
            [str(number), *cell.axes.values(), Entry(": ".join(filter(None, (cell.status, cell.reason))), cell.status)]
            for number, cell in enumerate(cells, 1)
        ],
    )
    ready = sum(cell.status == "ok" for cell in cells)
    compared = f", compared along {matrix.compare_axis}" if matrix.compare_axis else ""
    print(f"\n{ready} of {counted(len(cells), 'cell')} to run{compared}.")
    if matrix.benchmarks:
        print(f"Benchmarks: {', '.join(benchmark.name or benchmark.target for benchmark in matrix.benchmarks)}.")
    for note in matrix.notes:
        print(f"Note: {note}")
    places: dict[str, list[int]] = {}
    for number, cell in enumerate(cells, 1):
        if cell.status == "ok":
            for note in cell.notes:
                places.setdefault(note, []).append(number)
    for note, numbers in places.items():
        print(f"Note{'' if len(numbers) == ready else ' on ' + ', '.join(map(str, numbers))}: {note}")
