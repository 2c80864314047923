"""Google Benchmark's JSON."""

from collections.abc import Iterator
from typing import Any

from .json_text import benchmarks_with
from .reading import Reading, Series, from_one_process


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
    series: list[Series] = []
    for name, own_rows in rows.items():
        # Aggregates summarise the repetitions, so the mean is used only if the file has no repetitions.
        runs = [row for row in own_rows if row.get("run_type") != "aggregate"]
        runs = runs or [row for row in own_rows if row.get("aggregate_name") == "mean"]
        series += _problems(name, runs)
        timed = [row for row in runs if not (row.get("error_occurred") or row.get("skipped"))]
        for metric, key in (("time", "real_time"), ("cpu_time", "cpu_time")):
            values, unit = [float(row[key]) for row in timed], timed[0]["time_unit"] if timed else ""
            series += from_one_process([Series(name, metric, unit, values, part=metric != "time")])
    return Reading(series, document["context"].get("host_name"))
