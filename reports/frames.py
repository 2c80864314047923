"""A study as DataFrames."""

from pathlib import Path

import numpy
import pandas

from bumpbench.study.model import Findings
from bumpbench.study.store.folder import write_whole

from .merging import Study
from .tidy import COMPARISON_FIELDS as COMPARISON_FIELDS
from .tidy import Rows, as_text, comparison_rows, result_rows, series_rows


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


def write_csv(frame: pandas.DataFrame, path: Path) -> None:
    texts = {name: frame[name].map(as_text) for name in frame if not pandas.api.types.is_numeric_dtype(frame[name])}
    safe = frame.assign(**{str(name): column for name, column in texts.items()}).rename(columns=as_text)
    write_whole(path, safe.to_csv(index=False, lineterminator="\n"))
