"""`plan` and `build`: the cells, and their environments, without measuring."""

import json
from collections.abc import Mapping
from typing import Any

from bumpbench.matrix.model import Cell, Matrix
from bumpbench.reports.figures import counted

from .display import print_table


def _entry(cell: Cell) -> dict[str, Any]:
    return {
        "id": cell.id,
        "axes": dict(cell.axes),
        "status": cell.status,
        "reason": cell.reason,
        "loaded": {},
        "notes": list(cell.notes),
    }


def plan(matrix: Matrix, resolve: bool, backend: str, as_json: bool) -> None:
    entries = {cell.id: _entry(cell) for cell in matrix.cells}
    if resolve:
        from bumpbench.images.errors import CellError
        from bumpbench.study.environments import lock_cells

        from .measuring import opened

        with opened(backend, matrix) as (chosen, progress):
            for cell, lock in lock_cells(matrix, chosen, progress, {}).items():
                if isinstance(lock, CellError):
                    entries[cell] |= {"status": lock.status, "reason": lock.reason}
                else:
                    entries[cell]["packages"] = lock.all_versions
    if as_json:
        print(json.dumps({"cells": list(entries.values()), "notes": list(matrix.notes)}, indent=1))
    else:
        _print_cells(matrix, entries)


def _print_cells(matrix: Matrix, entries: Mapping[str, Mapping[str, Any]]) -> None:
    print(matrix.title)
    print_table(
        [*matrix.axes, "status"],
        [
            [*entry["axes"].values(), ": ".join(filter(None, (entry["status"], entry["reason"])))]
            for entry in entries.values()
        ],
    )
    ready = sum(entry["status"] == "ok" for entry in entries.values())
    compared = f", compared along {matrix.compare_axis}" if matrix.compare_axis else ""
    print(f"\n{ready} of {counted(len(entries), 'cell')} to run{compared}.")
    if matrix.benchmarks:
        print(f"Benchmarks: {', '.join(benchmark.name or benchmark.target for benchmark in matrix.benchmarks)}.")
    for note in dict.fromkeys([*matrix.notes, *(note for entry in entries.values() for note in entry["notes"])]):
        print(f"Note: {note}")


def build(matrix: Matrix, backend: str, wanted: list[str]) -> int:
    """Build the environments. Returns the exit status."""
    from bumpbench.images.cache import cached, digest
    from bumpbench.images.errors import CellError
    from bumpbench.matrix.errors import BadInput, suggest
    from bumpbench.study.environments import build_cells, lock_cells

    from .measuring import opened

    ids = [cell.id for cell in matrix.cells]
    by_position = {str(number): name for number, name in enumerate(ids, 1)}
    wanted = [by_position.get(name, name) for name in wanted]
    for name in set(wanted) - set(ids):
        raise BadInput(f"--cell: {matrix.origin} has no cell '{name}'. {suggest(name, ids)}")
    with opened(backend, matrix) as (chosen, progress):
        # All cells are resolved, since each one's unnamed packages depend on the others.
        locks = lock_cells(matrix, chosen, progress, {})
        cells = [cell for cell in matrix.cells if not wanted or cell.id in wanted]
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
