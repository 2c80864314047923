"""Google Benchmark's JSON."""

from typing import Any

from .json_text import benchmarks_with
from .reading import Reading, Series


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
        for row in runs or [row for row in own_rows if row.get("aggregate_name") == "mean"]:
            if row.get("error_occurred") or row.get("skipped"):
                status = "failed" if row.get("error_occurred") else "skipped"
                reason = row.get("error_message") or row.get("skip_message")
                series.append(Series(name, "time", "s", [], status=status, reason=reason))
                continue
            series.append(Series(name, "time", row["time_unit"], [float(row["real_time"])]))
            series.append(Series(name, "cpu_time", row["time_unit"], [float(row["cpu_time"])], part=True))
    return Reading(series, document["context"].get("host_name"))
