"""The JSON of pyperf, pytest-benchmark, Google Benchmark, nvbench, asv and Chainer's LogReport."""

import itertools
import math
import re
from collections.abc import Iterator, Mapping
from typing import Any

from .reading import Reading, Series

NVBENCH_METRICS = {
    "nv/cold/time/gpu/mean": "time",
    "nv/cold/time/cpu/mean": "cpu_time",
    "nv/batch/time/gpu/mean": "batch_time",
}


def _entries(document: Any, key: str) -> list[Any]:
    """Its `benchmarks`, if the first of them has that key."""
    entries = document.get("benchmarks") if isinstance(document, dict) else None
    return (
        entries if isinstance(entries, list) and entries and isinstance(entries[0], dict) and key in entries[0] else []
    )


def pyperf(document: Any) -> Reading | None:
    series, common = [], {}
    for entry in _entries(document, "runs"):
        common = document.get("metadata", {}) | entry.get("metadata", {})
        runs = [run.get("values", ()) for run in entry["runs"]]  # those that calibrate have none
        unit = common.get("unit", "second")
        metric = {"second": "time", "byte": "memory"}.get(unit, "value")
        values, rounds = [float(v) for run in runs for v in run], [n for n, run in enumerate(runs) for _ in run]
        series.append(Series(common["name"], metric, unit, values, rounds=rounds, higher_is_better=False))
    return Reading(series, common.get("hostname")) if series else None


def pytest_benchmark(document: Any) -> Reading | None:
    series = []
    for entry in _entries(document, "stats"):
        name, stats = entry.get("fullname") or entry["name"], entry["stats"]
        whole = len(stats.get("data", ())) == stats["rounds"] and not any(
            isinstance(each, str) for each in stats["data"]
        )
        series.append(Series(name, "time", "s", list(map(float, stats["data"] if whole else [stats["mean"]]))))
        series.append(Series(name, "median", "s", [float(stats["median"])], part=True))
    return Reading(series, document.get("machine_info", {}).get("node")) if series else None


def google_benchmark(document: Any) -> Reading | None:
    if not (_entries(document, "name") and "context" in document):
        return None
    rows: dict[str, list[Any]] = {}
    for row in document["benchmarks"]:
        rows.setdefault(row.get("run_name", row["name"]), []).append(row)
    series = []
    for name, some in rows.items():
        # Aggregates repeat the iterations, and stand in only where those were left out.
        runs = [row for row in some if row.get("run_type") != "aggregate"]
        for row in runs or [row for row in some if row.get("aggregate_name") == "mean"]:
            if row.get("error_occurred") or row.get("skipped"):
                status = "failed" if row.get("error_occurred") else "skipped"
                reason = row.get("error_message") or row.get("skip_message")
                series.append(Series(name, "time", "s", [], status=status, reason=reason))
                continue
            series.append(Series(name, "time", row["time_unit"], [float(row["real_time"])]))
            series.append(Series(name, "cpu_time", row["time_unit"], [float(row["cpu_time"])], part=True))
    return Reading(series, document["context"].get("host_name"))


def nvbench(document: Any) -> Reading | None:
    series = []
    for entry in _entries(document, "states"):
        for state in entry["states"]:
            name = f"{entry['name']}({state['name']})"
            if state.get("is_skipped"):
                series.append(Series(name, "time", "s", [], reason=state.get("skip_reason")))
            found = {
                each["tag"]: each["data"] for each in state.get("summaries") or () if each["tag"] in NVBENCH_METRICS
            }
            for tag in (tag for tag in NVBENCH_METRICS if tag in found):
                value = float({each["name"]: each["value"] for each in found[tag]}["value"])
                series.append(Series(name, NVBENCH_METRICS[tag], "s", [value], part=NVBENCH_METRICS[tag] != "time"))
    return Reading(series) if series else None


def _asv_series(name: str, row: Mapping[str, Any], unit: str) -> Iterator[Series]:
    combinations = list(itertools.product(*row.get("params") or ()))
    metric = {"seconds": "time", "bytes": "memory"}.get(unit, "value")
    settings = {"version of its code": row["version"][:8]} if row.get("version") else {}
    for values, result in zip(combinations, row["result"] or [None] * len(combinations), strict=True):
        label = f"{name}({', '.join(values)})" if values else name
        if result is None or math.isnan(result):
            status = "failed" if result is None else "skipped"
            yield Series(label, metric, unit, [], higher_is_better=False, status=status, reason="so asv recorded it")
        else:
            yield Series(label, metric, unit, [result], higher_is_better=False, settings=settings)


def asv(document: Any) -> Reading | None:
    """`benchmarks` is the content of the benchmarks.json above the file, where that was found."""
    if not (isinstance(document, dict) and "result_columns" in document):
        return None
    series: list[Series] = []
    for name, row in document["results"].items():
        kind = re.match(r"(?i)(time)|(?:peak)?(mem)|", name.rpartition(".")[2])
        by_name = "seconds" if kind and kind[1] else "bytes" if kind and kind[2] else "unit"
        unit = document.get("benchmarks", {}).get(name, {}).get("unit", by_name)
        series += _asv_series(name, dict(zip(document["result_columns"], row, strict=False)), unit)
    return Reading(series, document.get("params", {}).get("machine"), document.get("commit_hash", "")[:8])


def chainer_log(document: Any) -> Reading | None:
    if not (
        isinstance(document, list) and document and isinstance(document[0], dict) and "elapsed_time" in document[0]
    ):
        return None
    # Times and iterations are cumulative, and the first entry holds the start-up.
    spans = [
        (float(after["elapsed_time"]) - before["elapsed_time"], int(after["iteration"]) - before["iteration"])
        for before, after in itertools.pairwise(document)
    ]
    last = document[-1]
    series = [
        Series("training", "iteration", "s", [seconds / count for seconds, count in spans if count > 0]),
        Series("training", "interval", "s", [seconds for seconds, _ in spans]),
        Series("training", "elapsed", "s", [float(last["elapsed_time"])], settings={"iterations": last["iteration"]}),
    ]
    return Reading([each for each in series if each.values])
