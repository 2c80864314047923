"""asv's result files. Their units are in the benchmarks.json above them."""

import itertools
import math
from collections.abc import Iterator, Mapping
from typing import Any

from bumpbench.matrix.text import read_text

from .interface import MAX_RESULT_BYTES, JsonImporter, ResultFile
from .json_text import find_json
from .reading import Reading, Series

# Files that asv keeps beside its results. They hold no results themselves.
ASV_COMPANIONS = ("benchmarks.json", "machine.json")


def _unit_by_name(benchmark: str) -> str:
    function = benchmark.rpartition(".")[2].lower()
    if function.startswith("time"):
        return "seconds"
    return "bytes" if function.startswith(("mem", "peakmem")) else "unit"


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


def parse(document: Any) -> Reading | None:
    """`benchmarks` is the content of the benchmarks.json above the file, where that was found."""
    if not (isinstance(document, dict) and "result_columns" in document):
        return None
    series: list[Series] = []
    for name, row in document["results"].items():
        unit = document.get("benchmarks", {}).get(name, {}).get("unit", _unit_by_name(name))
        series += _asv_series(name, dict(zip(document["result_columns"], row, strict=False)), unit)
    return Reading(series, document.get("params", {}).get("machine"), document.get("commit_hash", "")[:8])


class AsvImporter(JsonImporter):
    """Adds the benchmarks.json of the file's folder, or of the folder above it, before parsing."""

    def read(self, file: ResultFile) -> Reading | None:
        document = file.json
        if not (isinstance(document, dict) and "result_columns" in document):
            return None
        if file.path:
            for folder in file.path.absolute().parents[:2]:
                described = folder / "benchmarks.json"
                if described.is_file():
                    benchmarks = find_json(read_text(described, MAX_RESULT_BYTES)) or {}
                    return self.parse(document | {"benchmarks": benchmarks})
        return self.parse(document)
