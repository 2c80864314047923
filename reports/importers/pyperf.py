"""pyperf's JSON. Each of its runs is one process, and so one repeat."""

from typing import Any

from .json_text import benchmarks_with
from .reading import Reading, Series


def parse(document: Any) -> Reading | None:
    series, common = [], {}
    for entry in benchmarks_with(document, "runs"):
        common = document.get("metadata", {}) | entry.get("metadata", {})
        runs = [run.get("values", ()) for run in entry["runs"]]  # calibration runs have no values
        unit = common.get("unit", "second")
        metric = {"second": "time", "byte": "memory"}.get(unit, "value")
        values = [float(value) for run in runs for value in run]
        rounds = [number for number, run in enumerate(runs) for _ in run]
        series.append(Series(common["name"], metric, unit, values, rounds=rounds, higher_is_better=False))
    return Reading(series, common.get("hostname")) if series else None
