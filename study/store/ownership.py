"""Which files in an output folder we wrote. Only those are ever replaced or deleted."""

import json
import os
from collections.abc import Iterable
from pathlib import Path

from bumpbench.matrix.errors import BadInput

REPORTS = ("report.json", "report.md", "report.html", "samples.csv", "comparisons.csv")
# What a run writes beside its reports.
RUN_ENTRIES = ("samples.jsonl", "samples", "locks", "logs", "charts", "explain", "slurm", ".lock")
# What the start of each file holds, in every release. report.md has nothing of the kind, since a template may write it.
SIGNATURES = {
    "report.json": (b'"format":', b'"conclusion":'),
    "report.html": (b"<!DOCTYPE html>", b"content=\"default-src 'none'; style-src 'unsafe-inline'; script-src"),
    "samples.csv": (b"benchmark,metric,", b"round,value,unit"),
    "comparisons.csv": (b"benchmark,metric,", b"baseline_value,candidate_value,cost_ratio"),
}


def _is_signed(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(4096)
    return all(mark in start for mark in SIGNATURES[path.name])


def _is_taken(path: Path) -> bool:
    return any(path.iterdir()) if path.is_dir() and path.name in RUN_ENTRIES else os.path.lexists(path)


def _holds_other_records(path: Path) -> bool:
    with path.open("rb") as file:
        line = file.readline(2**24)
    try:
        return "kind" not in json.loads(line)
    except (ValueError, TypeError):  # a torn or damaged line, which the reader deals with
        return False


def _refuse(folder: Path, clashes: Iterable[Path]) -> None:
    if names := [str(path.relative_to(folder)) for path in clashes]:
        raise BadInput(
            f"--out {folder} is not a folder of bumpbench's alone, and its {', '.join(names[:5])} would be lost. "
            "Name another."
        )


def check_new_run(folder: Path) -> None:
    _refuse(folder, (folder / name for name in (*REPORTS, *RUN_ENTRIES) if _is_taken(folder / name)))


def check_earlier_run(folder: Path, parts: Iterable[Path]) -> None:
    """`parts` are the files that would be taken for its jobs' samples."""
    _refuse(folder, filter(_holds_other_records, parts))
    check_reports(folder, is_run=True)


def check_reports(folder: Path, others: Iterable[str] = (), is_run: bool = False) -> None:
    """`others` are the pictures and logs that go with the reports."""
    foreign = [folder / name for name in SIGNATURES if _is_taken(folder / name) and not _is_signed(folder / name)]
    if not (is_run or _is_signed(folder / "report.json")):
        names = dict.fromkeys((*REPORTS, *others))
        foreign = [folder / name for name in names if _is_taken(folder / name)]
    _refuse(folder, foreign)
