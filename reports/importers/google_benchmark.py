"""Google Benchmark's JSON."""

from collections.abc import Iterator
from typing import Any

from .json_text import benchmarks_with
from .reading import Reading, Series, one_process


def _problems(name: str, runs: list[Any]) -> Iterator[Series]:
    for row in runs:
        if row.get("error_occurred"):
            yield Series(name, "time", "s", [], status="failed", reason=row.get("error_message"))
        elif row.get("skipped"):
            yield Series(name, "time", "s", [], reason=row.get("skip_message"))


def parse(document: Any) -> Reading | None:
    if not (benchmarks_with(document, "name") and "context" in document):
        return None
    rows: dict[str, list[Any]] = {}
    for row in document["benchmarks"]:
        rows.setdefault(row.get("run_name", row["name"]), []).append(row)
    series = []
    for name, own_rows in rows.items():
        # Aggregates summarise the repetitions, so the mean is used only if the file has no repetitions.
        runs = [row for row in own_rows if row.get("run_type") != "aggregate"]
        runs = runs or [row for row in own_rows if row.get("aggregate_name") == "mean"]
        series += _problems(name, runs)
        timed = [row for row in runs if not (row.get("error_occurred") or row.get("skipped"))]
        for metric, key in (("time", "real_time"), ("cpu_time", "cpu_time")):
            if values := [float(row[key]) for row in timed]:  # the repetitions of a file run in one process
                unit, rounds = timed[0]["time_unit"], one_process(values)
                series.append(Series(name, metric, unit, values, rounds=rounds, part=metric != "time"))
    return Reading(series, document["context"].get("host_name"))
