"""nvbench's JSON. Each state of a benchmark is a benchmark here."""

from typing import Any

from .json_text import benchmarks_with
from .reading import Reading, Series

NVBENCH_METRICS = {
    "nv/cold/time/gpu/mean": "time",
    "nv/cold/time/cpu/mean": "cpu_time",
    "nv/batch/time/gpu/mean": "batch_time",
    "nv/cpu_only/time/cpu/mean": "time",  # such a benchmark has none of the others
}


def parse(document: Any) -> Reading | None:
    series = []
    for entry in benchmarks_with(document, "states"):
        for state in entry["states"]:
            name = f"{entry['name']}({state['name']})"
            if state.get("is_skipped"):
                series.append(Series(name, "time", "s", [], reason=state.get("skip_reason")))
            found = {
                each["tag"]: each["data"] for each in state.get("summaries") or () if each["tag"] in NVBENCH_METRICS
            }
            for tag, metric in NVBENCH_METRICS.items():
                if tag in found:
                    fields = {each["name"]: each["value"] for each in found[tag]}
                    series.append(Series(name, metric, "s", [float(fields["value"])], part=metric != "time"))
    return Reading(series) if series else None
