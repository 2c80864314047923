"""`plan` and `build`: the cells, and their environments, without measuring."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from bumpbench.images.gpus import for_machine, selected_gpus
from bumpbench.images.sizes import LARGE_GROWTH, gigabytes
from bumpbench.matrix.cuda import rules, stack
from bumpbench.matrix.model import Cell, Matrix
from bumpbench.reports.view.figures import counted

from .display import print_table
from .inputs import chosen_cells


def _entry(cell: Cell) -> dict[str, Any]:
    return {
        "id": cell.id,
        "axes": dict(cell.axes),
        "status": cell.status,
        "reason": cell.reason,
        "loaded": {},
        "notes": list(cell.notes),
        "source": stack.source_of(cell) if "cuda" in cell.pins else None,
    }


def _rough_size(cells: Sequence[Cell]) -> dict[str, Any]:
    """From typical sizes of the CUDA packages alone, which dwarf all others."""
    typical = rules.data()["megabytes"]
    distinct = {
        (name, cell.pins[name], stack.package_name(name, cell))
        for cell in cells
        if cell.status == "ok" and not (cell.image or cell.interpreter)
        for name in typical.keys() & cell.pins.keys()
    }
    download = sum(typical[name] for name, _, _ in distinct) * 10**6
    return {"download_bytes": download, "disk_bytes": int(download * LARGE_GROWTH), "resolved": False}


def _resolved(matrix: Matrix, backend: str, entries: dict[str, dict[str, Any]]) -> dict[str, Any]:
    """Add the solver's answers to the entries. Returns the size of what is not yet built."""
    from bumpbench.images.errors import CellError
    from bumpbench.study.measure.environments import lock_cells, with_locks

    from .measuring import opened

    with opened(backend, matrix) as (chosen, progress):
        locks = lock_cells(matrix, chosen, progress, {})
        needs = chosen.needs(with_locks(matrix.cells, locks))
    for cell, lock in locks.items():
        if isinstance(lock, CellError):
            entries[cell] |= {"status": lock.status, "reason": lock.reason}
        else:
            entries[cell]["packages"] = lock.all_versions
    return {"download_bytes": needs.download, "disk_bytes": sum(needs.disk.values()), "resolved": True}


def plan(matrix: Matrix, resolve: bool, backend: str, as_json: bool) -> None:
    matrix = for_machine(matrix, selected_gpus(matrix.access.gpus))
    entries = {cell.id: _entry(cell) for cell in matrix.cells}
    size = _resolved(matrix, backend, entries) if resolve else _rough_size(matrix.cells)
    if as_json:
        print(json.dumps({"cells": list(entries.values()), "notes": list(matrix.notes), **size}))
        return
    _print_cells(matrix, entries)
    download, disk = gigabytes(size["download_bytes"]), gigabytes(size["disk_bytes"])
    if resolve:
        print(
            f"Building takes up to {download} of downloads and about {disk} of disk."
            if size["disk_bytes"]
            else "Nothing is left to build."
        )
    elif size["download_bytes"]:
        print(
            f"The CUDA packages are roughly {download} of downloads and {disk} unpacked; images add to that. "
            "--resolve gives the whole size."
        )
    else:
        print("--resolve adds the solver's verdict, and the download and disk size.")


def _print_cells(matrix: Matrix, entries: Mapping[str, Mapping[str, Any]]) -> None:
    print(matrix.title)
    print_table(
        ["#", *matrix.axes, "status"],
        [
            [str(number), *entry["axes"].values(), ": ".join(filter(None, (entry["status"], entry["reason"])))]
            for number, entry in enumerate(entries.values(), 1)
        ],
    )
    ready = sum(entry["status"] == "ok" for entry in entries.values())
    compared = f", compared along {matrix.compare_axis}" if matrix.compare_axis else ""
    print(f"\n{ready} of {counted(len(entries), 'cell')} to run{compared}.")
    if matrix.benchmarks:
        print(f"Benchmarks: {', '.join(benchmark.name or benchmark.target for benchmark in matrix.benchmarks)}.")
    for note in matrix.notes:
        print(f"Note: {note}")
    places: dict[str, list[int]] = {}
    for number, entry in enumerate(entries.values(), 1):
        for note in entry["notes"] if entry["status"] == "ok" else ():
            places.setdefault(note, []).append(number)
    for note, numbers in places.items():
        print(f"Note{'' if len(numbers) == ready else ' on ' + ', '.join(map(str, numbers))}: {note}")


def build(matrix: Matrix, backend: str, wanted: list[str], earlier: Path | None) -> int:
    """Build the environments. Returns the exit status."""
    from bumpbench.images.cache import cached, digest
    from bumpbench.images.errors import CellError
    from bumpbench.images.sizes import check_fits
    from bumpbench.study.measure.environments import build_cells, lock_cells, with_locks
    from bumpbench.study.store.continuing import locks_of_run
    from bumpbench.study.store.folder import RunFolder

    from .measuring import opened

    cells = chosen_cells(matrix, wanted)
    with opened(backend, matrix) as (chosen, progress):
        # All cells are resolved, since each one's unnamed packages depend on the others.
        locks = lock_cells(matrix, chosen, progress, locks_of_run(RunFolder(earlier), matrix) if earlier else {})
        check_fits(chosen.needs(with_locks(cells, locks)))
        built = build_cells(cells, locks, chosen, progress)
    rows = []
    for name, outcome in built.items():
        if not isinstance(outcome, CellError):
            rows.append([name, "ok", outcome.environment.name])
            continue
        rows.append([name, outcome.status, outcome.reason])
        if outcome.status == "failed" and outcome.log:
            log = cached("logs") / f"{digest(outcome.log)}.log"
            log.write_text(outcome.log)
            rows[-1][2] += f" (see {log})"
    print_table(["cell", "status", "environment or reason"], rows)
    statuses = {row[1] for row in rows}
    return 3 if "failed" in statuses or "ok" not in statuses else 0
