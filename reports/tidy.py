"""A study as tidy rows, and as the CSV files beside a report. `frames.py` makes DataFrames of the same rows."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from bumpbench.study.model import Findings

from .merging import Study
from .sources import Values

COMPARISON_FIELDS = (
    "baseline_value",
    "candidate_value",
    "cost_ratio",
    "low",
    "high",
    "rounds",
    "verdict",
    "output",
    "basis",
)
OWN_COLUMNS = ("benchmark", "metric", "value", "unit", "status", "reason", "baseline", "round", *COMPARISON_FIELDS)
FORMULA = re.compile(r"\s*[-=+@]|[\t\r]")


@dataclass(frozen=True)
class Rows:
    columns: Sequence[str]
    rows: Sequence[Sequence[object]]


def _labels(findings: Findings) -> list[str]:
    """The first columns of every table. An axis that is named like one of our columns gets a prefix."""
    return ["benchmark", "metric", *(f"axis.{axis}" if axis in OWN_COLUMNS else axis for axis in findings.axes)]


def _axis_values(findings: Findings) -> dict[str, list[str]]:
    return {cell.id: [cell.axes[axis] for axis in findings.axes] for cell in findings.cells}


def result_rows(findings: Findings) -> Rows:
    axes = _axis_values(findings)
    rows = [(r.benchmark, r.metric, *axes[r.cell], r.value, r.unit, r.status, r.reason) for r in findings.results]
    return Rows([*_labels(findings), "value", "unit", "status", "reason"], rows)


def comparison_rows(findings: Findings) -> Rows:
    """The axes are the candidate's, and `baseline` is the other side's value of the compared one."""
    axes = _axis_values(findings)
    compared = {cell.id: cell.axes.get(findings.compare_axis or "", cell.id) for cell in findings.cells}
    units = {(each.cell, each.benchmark, each.metric): each.unit for each in findings.results}
    rows = [
        (
            *(each.benchmark, each.metric, *axes[each.candidate], compared[each.baseline]),
            units.get((each.candidate, each.benchmark, each.metric)),
            *(getattr(each, name) for name in COMPARISON_FIELDS),
        )
        for each in findings.comparisons
    ]
    return Rows([*_labels(findings), "baseline", "unit", *COMPARISON_FIELDS], rows)


def series_rows(study: Study) -> tuple[Rows, list[Values]]:
    """A row of labels and a unit for each series of samples, and the series."""
    found, axes = study.findings, _axis_values(study.findings)
    kept = [
        (r, each) for r in found.results if r.value and (each := study.samples.get((r.cell, r.benchmark, r.metric)))
    ]
    rows = [(r.benchmark, r.metric, *axes[r.cell], r.unit) for r, _ in kept]
    return Rows([*_labels(found), "unit"], rows), [each for _, each in kept]


def as_text(value: object) -> object:
    """Quotes text that a spreadsheet would take for a formula."""
    return f"'{value}" if isinstance(value, str) and FORMULA.match(value) else value


def csv_text(rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(as_text, row) for row in rows)
    return text.getvalue()


def comparisons_csv(findings: Findings) -> str:
    table = comparison_rows(findings)
    return csv_text([table.columns, *table.rows])


def samples_csv(study: Study) -> str:
    """The labels are quoted once for a series, since there may be millions of samples."""
    labels, series = series_rows(study)
    parts = [csv_text([[*labels.columns[:-1], "round", "value", "unit"]])]
    for row, samples in zip(labels.rows, series, strict=True):
        start, end = csv_text([row[:-1]]).removesuffix("\n"), csv_text([["", row[-1]]])
        pairs = zip(samples.rounds.tolist(), samples.values.tolist(), strict=True)
        parts.append("".join([f"{start},{number},{value!r}{end}" for number, value in pairs]))
    return "".join(parts)
