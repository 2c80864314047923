"""Markdown tables: any that would do as CSV, and those with the columns new and old, such as our own reports'."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.units import known_unit
from bumpbench.reports.view.summary import OVERALL

from .csv_table import axis_name, table_of_rows
from .interface import ResultFile
from .numbers import FAILURES, is_number, number
from .reading import Reading, Series, joined
from .summary_rows import without_totals

RULE = re.compile(r"^[ \t>]*(?=[^\n]*\|)(?=[^\n]*-)[-:| \t]+$", re.MULTILINE)
SIDE = re.compile(r"(new|old|value)(?:\s*\((.+)\))?", re.IGNORECASE)
# Columns that follow from the figures.
DERIVED = re.compile(r"(diff(erence)?|change|delta|ratio|speed-?up|interval|verdict|status)\b.*", re.IGNORECASE)
# A column that marks our tables of memory and of the parts of a call.
BESIDE_SPEED = re.compile(r"metric|part \(.*")
FIGURE = re.compile(r"([\d.,]+(?:e[-+]?\d+)?)\s*([^\d\s.,].*)?")
# A figure with its spread, such as "3 ± 0.1 s" or "3 s ± 100 ms".
WITH_SPREAD = re.compile(r"([\d.,]+)\s*([^\d\s.,]*?)\s*(?:±|\+/?-)\s*[\d.,]+%?\s*(\S*)")
LEGEND = re.compile(r"Figures are (.+?)(?: a call)?; (higher|lower) is better")
DIRECTION = re.compile(r"(.*) \((higher|lower) is better\)")
# Our reports say this, and write a decimal point whatever the locale.
OURS = "The difference is new ÷ old − 1."
SIDES = re.compile(r"^Old is (.+); new is (.+)\.$", re.MULTILINE)


@dataclass
class _Table:
    heading: str
    # The text between the heading and the table.
    words: str
    rows: list[list[str]] = field(default_factory=list)

    @property
    def columns(self) -> list[str]:
        return self.rows[0]

    @property
    def sides(self) -> dict[str, int]:
        return {found[1].lower(): place for place, name in enumerate(self.columns) if (found := SIDE.fullmatch(name))}

    @property
    def is_report(self) -> bool:
        return {"new", "old"} <= self.sides.keys() or self.columns[-2:] == ["value", "status"]


def _without_spread(text: str) -> str:
    found = WITH_SPREAD.fullmatch(text)
    return f"{found[1]} {found[2] or found[3]}".strip() if found else text


def _tables(text: str) -> tuple[list[_Table], str]:
    """The tables, and all the text around them."""
    from markdown_it import MarkdownIt

    tables: list[_Table] = []
    heading, words, prose, opened = "", "", [], ""
    for token in MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(text):
        if token.type == "table_open":
            tables.append(_Table(heading, words))
        elif token.type == "tr_open":
            tables[-1].rows.append([])
        elif token.type == "inline":
            parts = (part for part in token.children or () if part.type != "html_inline")
            content = "".join("\n" if part.type == "softbreak" else part.content for part in parts)
            content = content.replace("\u200b", "").strip()
            if opened in ("th_open", "td_open"):
                tables[-1].rows[-1].append(_without_spread(content))
            elif opened == "heading_open":
                heading, words = content, ""
            else:
                words += f"{content}\n"
                prose.append(content)
        opened = token.type
    return tables, "\n".join(prose)


def _side_axes(prose: str, row: dict[str, str]) -> dict[str, dict[str, str]]:
    """The axes of a row's old and new figure, by the report's "Old is …; new is …"."""
    said = SIDES.search(prose)
    if not said:
        return {side: row | {"side": side} for side in ("old", "new")}
    old, new = said.groups()
    if new.startswith(("this row's ", "each value in its row")) and row:
        axis = next((name for name in row if old.lower().startswith(f"{name.lower()} ")), list(row)[-1])
        others = {name: value for name, value in row.items() if name != axis}
        value = old[len(axis) + 1 :] if old.lower().startswith(f"{axis.lower()} ") else old
        return {"old": others | {axis: value}, "new": others | {axis: row[axis]}}
    name = old.partition(" ")[0]
    if name != new.partition(" ")[0] or ", " in old:
        return {"old": row | {"side": old}, "new": row | {"side": new}}
    return {side: row | {axis_name(name): value[len(name) + 1 :]} for side, value in (("old", old), ("new", new))}


def _name_sides(tables: Sequence[_Table], prose: str) -> None:
    """Our reports head the two columns with the versions, and say which is old."""
    if said := SIDES.search(prose):
        for columns in (table.columns for table in tables):
            for place in range(len(columns) - 2):
                if columns[place : place + 3] == [said[2], said[1], "difference"]:
                    columns[place : place + 2] = ["new", "old"]


def _report_series(table: _Table, prose: str, given_unit: str | None) -> Iterator[Series]:
    sides, legend = table.sides, LEGEND.search(table.words)
    labels = [n for n, name in enumerate(table.columns) if n not in sides.values() and not DERIVED.fullmatch(name)]
    for row in table.rows[1:]:
        axes = {axis_name(table.columns[place]): row[place] for place in labels}
        title = axes.pop("benchmark", table.heading) or "benchmark"
        if title == OVERALL:
            continue
        direction = DIRECTION.fullmatch(title) or legend
        title = DIRECTION.sub(r"\1", title)
        benchmark, _, metric = title.rpartition(": ") if ": " in title else (title, "", "")
        row_unit = axes.pop("unit", None)
        places = {"value": axes} if "value" in sides else _side_axes(prose, axes)
        for side, own_axes in places.items():
            text, heading = row[sides[side]], SIDE.fullmatch(table.columns[sides[side]])
            figure = FIGURE.fullmatch(text)
            if not figure and not is_number(text):
                raise BadInput(f"under '{title}', '{text}' is not a number. Correct it, or leave it empty.")
            if text.lower() in FAILURES:
                yield Series(benchmark, metric, "", [], own_axes, status="failed", reason=f"the table says {text}")
                continue
            if not figure:
                yield Series(benchmark, metric, "", [], own_axes)
                continue
            unit = figure[2] or (heading and heading[2]) or row_unit or (legend and legend[1]) or given_unit
            if not unit:
                raise BadInput(f"in what unit is {title}? Write it in the header, like 'new (ms)', or give --unit.")
            try:
                value = number(figure[1], "." if legend or "verdict" in table.columns or OURS in prose else None)
            except ValueError as error:
                raise BadInput(f"under '{title}', {error}.") from None
            higher = direction[2] == "higher" if direction else None
            yield Series(benchmark, metric, unit, [value], own_axes, higher_is_better=higher)


def _report(tables: Sequence[_Table], prose: str, unit: str | None) -> Reading:
    """Our reports show a figure more than once, and each showing must not become a repeat."""
    speeds = [each for each in tables if not any(map(BESIDE_SPEED.fullmatch, each.columns))]
    by_heading = [each for each in speeds if "benchmark" not in map(str.lower, each.columns)]
    found: dict[object, Series] = {}
    for table in by_heading or speeds:  # a table of all benchmarks beside theirs only repeats some rows
        for each in _report_series(table, prose, unit):
            found.setdefault((each.benchmark, each.metric, *each.axes.items()), each)
    series, notes = without_totals(list(found.values()))
    return Reading(series, notes=notes)


def _plain_rows(table: _Table) -> list[list[str]]:
    """Without the derived columns, and with units that stand beside each figure moved to the header."""
    columns: list[list[str]] = []
    for name, *texts in zip(*table.rows, strict=True):
        figures = {text: FIGURE.fullmatch(text) for text in texts if not is_number(text)}
        units = {text: known_unit(found[2] or "") if found else None for text, found in figures.items()}
        known = [unit for unit in units.values() if unit]
        if known and len(known) == len(units) and len({unit.kind for unit in known}) == 1 and columns:
            sizes = {text: (found[1], unit.size) for text, found in figures.items() if found and (unit := units[text])}
            first = next(filter(None, figures.values()))
            name = f"{name} ({first[2]})"
            texts = [repr(number(sizes[t][0], ".") * sizes[t][1] / known[0].size) if t in sizes else t for t in texts]
        if not DERIVED.fullmatch(name):
            columns.append([name, *texts])
    return list(map(list, zip(*columns, strict=True)))


class MarkdownImporter:
    name = "markdown"

    def read(self, file: ResultFile) -> Reading | None:
        if "|" not in file.text or not RULE.search(file.text):
            return None
        tables, prose = _tables(file.text)
        _name_sides(tables, prose)
        report = _report([each for each in tables if each.is_report], prose, file.unit)
        if report.series:
            return report
        found, errors = {}, []
        for place, table in enumerate(tables, 1):
            name = table.heading if table.heading and table.heading not in found else f"table {place}"
            try:
                found[name] = table_of_rows(_plain_rows(table), file.unit, file.axis)
            except BadInput as error:
                errors.append(f"table {place}: {error}")
        if errors and not found:
            raise BadInput(errors[0])
        reading = joined(found, "table")
        return replace(reading, notes=[*reading.notes, *(f"Left out: {error}" for error in errors)])
