"""A study as DataFrames, and as tidy CSV."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy
import pandas

from bumpbench.study.model import Findings
from bumpbench.study.store.folder import write_whole

from .merging import Study

COMPARISON_FIELDS = ("baseline_value", "candidate_value", "cost_ratio", "low", "high", "rounds", "verdict", "output")
OWN_COLUMNS = ("benchmark", "metric", "value", "unit", "status", "reason", "baseline", "round", *COMPARISON_FIELDS)


def _frame(rows: Iterable[Mapping[str, Any]], columns: Iterable[str]) -> pandas.DataFrame:
    return pandas.DataFrame(list(rows), columns=list(dict.fromkeys(columns)))


def _axis_columns(findings: Findings) -> dict[str, dict[str, str]]:
    """For each cell, its axis values by column. An axis that is named like one of our columns gets a prefix."""
    return {cell.id: {_column(axis): value for axis, value in cell.axes.items()} for cell in findings.cells}


def _column(axis: str) -> str:
    return f"axis.{axis}" if axis in OWN_COLUMNS else axis


def results_frame(findings: Findings) -> pandas.DataFrame:
    axes = _axis_columns(findings)
    columns = "benchmark", "metric", *map(_column, findings.axes), "value", "unit", "status", "reason"
    return _frame(({**vars(each), **axes[each.cell]} for each in findings.results), columns)


def comparisons_frame(findings: Findings) -> pandas.DataFrame:
    """The axes are the candidate's, and `baseline` is the other side's value of the compared one."""
    axes, compared = _axis_columns(findings), _column(findings.compare_axis or "")
    units = {(each.cell, each.benchmark, each.metric): each.unit for each in findings.results}
    rows = (
        {
            **vars(each),
            **axes[each.candidate],
            "baseline": axes[each.baseline].get(compared, each.baseline),
            "unit": units.get((each.candidate, each.benchmark, each.metric)),
        }
        for each in findings.comparisons
    )
    return _frame(rows, ("benchmark", "metric", *map(_column, findings.axes), "baseline", "unit", *COMPARISON_FIELDS))


def samples_frame(study: Study) -> pandas.DataFrame:
    found = study.findings
    axes = _axis_columns(found)
    kept = [
        (r, each) for r in found.results if r.value and (each := study.samples.get((r.cell, r.benchmark, r.metric)))
    ]
    columns = "benchmark", "metric", *map(_column, found.axes), "unit"
    labels = _frame(({**vars(r), **axes[r.cell]} for r, _ in kept), columns)
    frame = labels.astype("category").loc[numpy.repeat(labels.index, [len(each.values) for _, each in kept])]
    for place, (column, name) in enumerate((("round", "rounds"), ("value", "values")), len(labels.columns) - 1):
        frame.insert(place, column, numpy.concatenate([getattr(each, name) for _, each in kept] or [[]]))
    return frame.reset_index(drop=True)


def _as_text(value: Any) -> Any:
    """Quotes text that a spreadsheet would take for a formula."""
    return f"'{value}" if isinstance(value, str) and re.match(r"\s*[-=+@]|[\t\r]", value) else value


def write_csv(frame: pandas.DataFrame, path: Path) -> None:
    texts = {name: frame[name].map(_as_text) for name in frame if not pandas.api.types.is_numeric_dtype(frame[name])}
    safe = frame.assign(**{str(name): column for name, column in texts.items()}).rename(columns=_as_text)
    write_whole(path, safe.to_csv(index=False, lineterminator="\n"))
