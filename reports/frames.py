"""A study as DataFrames."""

import numpy
import pandas

from bumpbench.study.model import Findings

from .merging import Study
from .tidy import Rows, comparison_rows, result_rows, series_rows


def _frame(table: Rows) -> pandas.DataFrame:
    return pandas.DataFrame(list(table.rows), columns=list(table.columns))


def results_frame(findings: Findings) -> pandas.DataFrame:
    return _frame(result_rows(findings))


def comparisons_frame(findings: Findings) -> pandas.DataFrame:
    return _frame(comparison_rows(findings))


def samples_frame(study: Study) -> pandas.DataFrame:
    table, series = series_rows(study)
    labels = _frame(table)
    frame = labels.astype("category").loc[numpy.repeat(labels.index, [len(each.values) for each in series])]
    for place, (column, name) in enumerate((("round", "rounds"), ("value", "values")), len(labels.columns) - 1):
        frame.insert(place, column, numpy.concatenate([getattr(each, name) for each in series] or [[]]))
    return frame.reset_index(drop=True)
