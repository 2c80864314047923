"""An .xlsx workbook. Each sheet that holds a table is read as that table's CSV would be."""

import re
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

from bumpbench.matrix.errors import BadInput

from .csv_table import table_of_rows
from .reading import Reading, joined


def _text(cell: Any) -> str:
    """A number keeps the zeros that the sheet shows, since the versions 12.1 and 12.10 differ in nothing else."""
    if cell.value is None:
        return ""
    if isinstance(cell.value, int | float) and re.fullmatch(r"0\.0+", cell.number_format):
        shown = f"{cell.value:.{len(cell.number_format) - 2}f}"
        if float(shown) == cell.value:
            return shown
    return str(cell.value)


def _rows(sheet: Any) -> list[list[str]]:
    rows = [[_text(cell) for cell in row] for row in sheet.iter_rows()]
    for merged in sheet.merged_cells.ranges:  # a label that spans several rows belongs to each
        for number in range(merged.min_row, merged.max_row):
            rows[number][merged.min_col - 1] = rows[merged.min_row - 1][merged.min_col - 1]
    return rows


def read_workbook(path: Path, unit: str | None, axis: str | None) -> Reading:
    import openpyxl

    try:
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):  # they concern styles
            sheets = {sheet.title: _rows(sheet) for sheet in openpyxl.load_workbook(file, data_only=True).worksheets}
    except Exception:  # a damaged archive can raise nearly anything
        raise BadInput("it is an archive, but no .xlsx workbook that can be read. Save it as .xlsx or CSV.") from None
    tables, errors = {}, {}
    for name, rows in sheets.items():
        try:
            tables[name] = table_of_rows(rows, unit, axis)
        except BadInput as error:
            if any(map(any, rows)):
                errors[name] = f"sheet '{name}': {error}"
    if not tables:
        raise BadInput(next(iter(errors.values()), "the workbook is empty."))
    found = joined(tables, "sheet")
    return replace(found, notes=[*found.notes, *(f"Left out: {error}" for error in errors.values())])
