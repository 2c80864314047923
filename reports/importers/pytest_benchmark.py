"""pytest-benchmark's JSON: each round if they were saved, or else their mean. A file is one process."""

from typing import Any

from .json_text import benchmarks_with
from .reading import Reading, Series, from_one_process


def parse(document: Any) -> Reading | None:
    series = []
    for entry in benchmarks_with(document, "stats"):
        name, stats = entry.get("fullname") or entry["name"], entry["stats"]
        saved = stats.get("data", ())
        has_every_round = len(saved) == stats["rounds"] and not any(isinstance(each, str) for each in saved)
        times = saved if has_every_round else [stats["mean"]]
        series.append(Series(name, "time", "s", list(map(float, times))))
        series.append(Series(name, "median", "s", [float(stats["median"])], part=True))
    return Reading(from_one_process(series), document.get("machine_info", {}).get("node")) if series else None
