"""CSV: a row for each figure, or a column for each benchmark."""

import csv
import difflib
import io
import itertools
import math
import re
import unicodedata
from array import array
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.units import known_unit

from .interface import ResultFile
from .numbers import FAILURES, decimal_mark, is_number, number_in, unit_beside
from .reading import Reading, Series
from .spellings import unified
from .summary_rows import is_figure, is_unlabelled_total, units_in, without_totals

DELIMITERS = ",;\t|"
LINES_ABOVE_HEADER = 50
OWN = ("benchmark", "metric", "unit", "value", "round")
# Columns of a wide table that hold numbers and are no benchmarks.
AXIS_WORDS = re.compile(r"cuda|cudnn|nccl|cupy|python|numpy|torch|driver|.*version|release|.*size|batch|gpus|threads")
SPREADS = re.compile(r"std[ _.]?(dev|err)?|stdev|sd|sem|variance|iqr")
WITH_UNIT = re.compile(r"(.+?)\s*[(\[]([^()\[\]]+)[)\]]")
COLOUR_CODES = re.compile(r"\x1b\[[\d;]*m")
# Invisible characters go, and full-width ones become ASCII.
PLAIN_CHARACTERS = dict.fromkeys((0, 0x200B, 0xFEFF)) | {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
FORM = "Give it the columns benchmark, value and unit, or a column for each benchmark, such as 'lstm (ms)'."


def _label(text: str) -> str:
    """Removes outer spaces, and the quoting ('1.10 or ="1.10") that makes a spreadsheet keep a value as text."""
    text = re.sub(r"\s", " ", COLOUR_CODES.sub("", text).translate(PLAIN_CHARACTERS)).strip()
    return re.sub(r"""^'(?=[-=+@\d])|^="(.*)"$""", r"\1", text)


def _tidy(text: str) -> str:
    return " ".join(_label(text).split())


def _has_figure(row: Sequence[str]) -> bool:
    """In any field but the first. A failure stands for a figure."""
    return any(is_figure(text) or unit_beside(text) or text.lower() in FAILURES for text in map(_tidy, row[1:]))


def _rows(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    try:
        for row in reader:
            yield reader.line_num, row
    except csv.Error as error:
        raise BadInput(f"line {reader.line_num}: {error}. Is a quotation mark left open?") from None


def _header(text: str) -> tuple[str, int, list[str]]:
    """The delimiter, and the header's line and names."""
    candidates = []
    for delimiter in DELIMITERS:
        rows = [
            (line, list(map(_tidy, row)))
            for line, row in itertools.islice(_rows(text[:50_000], delimiter), LINES_ABOVE_HEADER)
        ]
        for line, names in rows:
            if {"benchmark", "value"} <= {WITH_UNIT.sub(r"\1", name).lower() for name in names}:
                return delimiter, line, names
        rows = [(line, names) for line, names in rows if sum(map(bool, names)) > 1 and not names[0].startswith("#")]
        widths = Counter(sum(map(bool, names)) for _, names in rows)
        widest = max(widths, key=lambda width: (widths[width] > 1, width), default=0)
        for line, names in rows:
            needed = widest if names[0] else widest - 1  # a header may leave its first column unnamed
            if sum(map(bool, names)) >= needed and not all(map(is_number, names[1:])):
                candidates.append((widths[widest], widest, delimiter, line, names))
                break
    if not candidates:
        raise BadInput(f"it is none of the formats that can be read. If it is a table: {FORM}")
    return max(candidates, key=lambda candidate: candidate[:2])[2:]


@dataclass
class Column:
    """The texts of one series, each with its line."""

    texts: list[str] = field(default_factory=list)
    lines: "array[int]" = field(default_factory=lambda: array("L"))
    rounds: list[str] = field(default_factory=list)


class Sheet:
    def __init__(self, text: str, unit: str | None, axis: str | None) -> None:
        self.text, self.unit, self.notes = text, unit, list[str]()
        self.delimiter, self.start, self.names = _header(text)
        self._take_units_row()
        keys = [
            WITH_UNIT.sub(r"\1", name).lower() if name.lower().startswith("value") else name.lower()
            for name in self.names
        ]
        keys = ["unit" if key == "units" else key for key in keys]
        if twice := [key for key, count in Counter(keys).items() if key and count > 1]:
            raise BadInput(f"line {self.start}: the column '{twice[0]}' is there twice. Rename one.")
        self.own = {key: keys.index(key) for key in OWN if key in keys}
        others = [index for index, key in enumerate(keys) if key and key not in OWN]
        lacking = "value" if "benchmark" in self.own else "benchmark"
        near = difflib.get_close_matches(lacking, keys, n=1, cutoff=0.7)
        if lacking not in self.own and ("value" in self.own or ("benchmark" in self.own and (near or len(others) < 2))):
            rename = f"Is it '{near[0]}'? " if near else ""
            raise BadInput(f"line {self.start}: there is no column '{lacking}'. {rename}{FORM}")
        spreads = [index for index in others if SPREADS.fullmatch(WITH_UNIT.sub(r"\1", keys[index]))]
        others = [index for index in others if index not in spreads]
        self.axes: list[int] = []  # not known yet, while the columns of figures are sought
        self.values = [self.own["value"]] if "value" in self.own else self._benchmark_columns(others, axis)
        self.axes = [index for index in others if index not in self.values]
        self.notes += [f"The column {self.names[index]} is no axis, and is left out." for index in spreads]

    def _take_units_row(self) -> None:
        """Moves the units under the header into its names, unless a column gives them."""
        self.header = self.names
        rows = (row for row in _rows(self.text[:50_000], self.delimiter) if row[0] > self.start and any(row[1]))
        first = [(line, list(map(_tidy, row))) for line, row in itertools.islice(rows, 5)]
        units = units_in(first[0][1], [row for _, row in first[1:]]) if first else {}
        if not units:
            return
        self.start = first[0][0]
        if {"unit", "units"}.isdisjoint(map(str.lower, self.names)):
            self.names = [
                f"{name} ({units[place]})" if place in units and not WITH_UNIT.fullmatch(name) else name
                for place, name in enumerate(self.names)
            ]

    def body(self) -> Iterator[tuple[int, list[str]]]:
        width = len(self.names)
        for line, row in itertools.dropwhile(lambda item: item[0] <= self.start, _rows(self.text, self.delimiter)):
            if len(row) != width or not row[0] or not row[-1] or row[0][0] in "#-–—":
                filled = sum(bool(text.strip()) for text in row)
                is_marked = bool(row) and row[0].startswith("#")
                if not "".join(row).strip(" -–—") or (is_marked and not _has_figure(row)):
                    continue
                if is_marked and len(row) == width:
                    self.notes.append("Lines that begin with # and have figures are read as rows, not as comments.")
                elif (filled == 1 and width > 2) or (is_marked and not self._holds_value(row)):
                    self.notes.append(f"Line {line} is no row of the table, and is left out.")
                    continue
                if any(text.strip() for text in row[width:]):
                    mend = "Put any field that holds the delimiter, such as a decimal comma, in quotes"
                    raise BadInput(f"line {line} has {len(row)} fields, and the header {width}. {mend}.")
                row = [*row, *[""] * width][:width]
            if "" in row and self._is_total(row):
                self.notes.append(f"Line {line} sums up the other rows, and is left out.")
                continue
            yield line, row

    def _holds_value(self, row: Sequence[str]) -> bool:
        """Whether a line of another width than the header's has a figure where the table has them."""
        place = self.own.get("value", len(self.names) - 1)
        return place < len(row) and _has_figure(["", row[place]])

    def _is_total(self, row: Sequence[str]) -> bool:
        places = [*self.axes, self.own["benchmark"]] if "benchmark" in self.own else self.axes
        labels = [_tidy(row[place]) for place in places]
        lacks_unit = "unit" in self.own and not row[self.own["unit"]].strip() and not self.unit
        return is_unlabelled_total([*labels, ""] if lacks_unit else labels)

    def _benchmark_columns(self, columns: Sequence[int], axis: str | None) -> list[int]:
        units = {index: found[2] for index in columns if (found := WITH_UNIT.fullmatch(self.names[index]))}
        rows = [row for _, row in self.body() if list(map(_tidy, row)) != self.header]
        self.notes.clear()
        numeric = [index for index in columns if all(is_number(_tidy(row[index])) for row in rows)]
        if found_by_unit := [index for index, unit in units.items() if index in numeric or known_unit(unit)]:
            return found_by_unit
        named = [
            i
            for i in columns
            if AXIS_WORDS.fullmatch(self.names[i].lower()) or self.names[i].lower() == (axis or "").lower()
        ]
        chosen = [index for index in numeric if index not in (*named, self.own.get("benchmark", columns[0]))]
        if not chosen:
            raise BadInput(f"it has no column of figures. {FORM}")
        self.notes.append(f"The columns {', '.join(self.names[index] for index in chosen)} are taken for figures.")
        return chosen

    def columns(self) -> dict[tuple[int, tuple[str, ...]], Column]:
        """Each series' texts. The key is the column of its figures, and the labels of its rows."""
        labels = [index for index in range(len(self.names)) if index in (*self.axes, *self.own.values())]
        labels = [index for index in labels if index not in (*self.values, self.own.get("round"))]
        self.labels = labels
        round_column = self.own.get("round")
        found: dict[tuple[int, tuple[str, ...]], Column] = {}
        for line, row in self.body():
            key = tuple([row[index] for index in labels])
            for index in self.values:
                column = found.get((index, key)) or found.setdefault((index, key), Column())
                column.texts.append(row[index].strip())
                column.lines.append(line)
                if round_column is not None:
                    column.rounds.append(row[round_column].strip())
        # Drop repeated headers, which appear where files were joined.
        header = [self.header[index].lower() for index in labels]
        return {key: column for key, column in found.items() if [_tidy(text).lower() for text in key[1]] != header}


def _numbers(column: Column, mark: str | None, unit: str | None) -> "array[float]":
    if mark == ".":
        try:
            return array("d", map(float, column.texts))
        except ValueError:
            pass
    values = array("d")
    for line, text in zip(column.lines, column.texts, strict=True):
        try:
            values.append(number_in(unit, _tidy(text), mark))
        except ValueError as error:
            raise BadInput(f"line {line}: {error}.") from None
    return values


def axis_name(column: str) -> str:
    return column.lower() if column.isalnum() else column


def _series(sheet: Sheet, index: int, texts: Mapping[int, str], column: Column, mark: str | None) -> Series:
    own = {key: texts.get(place, "") for key, place in sheet.own.items()}
    heading = WITH_UNIT.fullmatch(sheet.names[index])
    title = heading[1] if heading else sheet.names[index]
    benchmark = own.get("benchmark", title)
    unit = (heading[2] if heading else own.get("unit")) or sheet.unit
    unit = unit or next(filter(None, map(unit_beside, column.texts)), None)
    values = _numbers(column, mark, unit)
    if not benchmark:
        raise BadInput(f"line {column.lines[0]} names no benchmark. Fill that in, or remove the row.")
    if not unit and not all(map(math.isnan, values)):
        raise BadInput(f"line {column.lines[0]}: in what unit is {benchmark}? Add a column 'unit', or give --unit.")
    numbering = {name: number for number, name in enumerate(dict.fromkeys(column.rounds))}
    axes = {axis_name(sheet.names[place]).removeprefix("axis."): texts[place] for place in sheet.axes}
    if "benchmark" in own and "value" not in own:  # a column for each version
        axes["column"] = title
    rounds = [numbering[name] for name in column.rounds] or None
    series = Series(benchmark, own.get("metric", ""), unit or "", values, axes, rounds)
    failure = next((text for text in column.texts if text.lower() in FAILURES), None)
    return replace(series, status="failed", reason=f"the table says {failure}") if failure else series


def table(text: str, unit: str | None = None, axis: str | None = None) -> Reading:
    """`unit` is for figures that have none, and `axis` names a column that is not a benchmark."""
    sheet = Sheet(text, unit, axis)
    columns = sheet.columns()
    if not columns:
        raise BadInput("the table has a header and no rows.")
    commas = any("," in text for column in columns.values() for text in column.texts)
    mark = decimal_mark((t for column in columns.values() for t in column.texts), sheet.delimiter) if commas else "."
    rows = [tuple(unicodedata.normalize("NFC", _label(text)) for text in key) for _, key in columns]
    if mark == "," or sheet.delimiter == ";":  # a spreadsheet writes the version 9.2 as 9,2
        rows = [tuple(re.sub(r"^(\d+),(\d+)$", r"\1.\2", text) for text in row) for row in rows]
    lines: dict[tuple[str, ...], set[int]] = {}
    for row, column in zip(rows, columns.values(), strict=True):
        lines.setdefault(row, set()).update(column.lines[:2])  # only one line or several matters
    units = [number for number, place in enumerate(sheet.labels) if place == sheet.own.get("unit")]
    spelled, spelling_notes = unified({row: len(each) for row, each in lines.items()}, units)
    series = [
        _series(sheet, index, dict(zip(sheet.labels, spelled[row], strict=True)), column, mark)
        for ((index, _), column), row in zip(columns.items(), rows, strict=True)
    ]
    # Our own metrics are in lower case.
    metrics = Counter(metric.lower() for metric in {each.metric for each in series})
    series = [
        replace(each, metric=each.metric.lower()) if metrics[each.metric.lower()] == 1 else each for each in series
    ]
    series, notes = without_totals(series)
    return Reading(series, notes=list(dict.fromkeys([*sheet.notes, *spelling_notes, *notes])))


def table_of_rows(rows: Sequence[Sequence[str]], unit: str | None, axis: str | None) -> Reading:
    """A table from another kind of file."""
    text = io.StringIO()
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows(rows)
    return table(text.getvalue(), unit, axis)


class CsvImporter:
    """Takes any text but JSON, and raises BadInput if that is not a table."""

    name = "csv"

    def read(self, file: ResultFile) -> Reading | None:
        if file.text.lstrip().startswith(("{", "[\n", "[{")):
            return None
        return table(file.text, file.unit, file.axis)
