"""report.md, and shorter versions of it for GitHub."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import jinja2

from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.text import read_text
from bumpbench.study.model import Findings

from .view.blocks import Entry, Listing, Part, Picture, Table
from .view.diff import LONG
from .view.figures import duration
from .view.markup import escaped, fenced
from .view.overview import overview
from .view.tables import Layout, Section, label

TEMPLATES = Path(__file__).parent / "templates"
# Levels of detail. Each adds to the last: 0 the answer, 1 the diff table, 2 causes and problems, 3 every change, 4 all.
WHOLE = 4
LONGEST_BARE = 8000


def _markdown_entry(entry: Entry) -> str:
    # report.json may come from a stranger's pull request, so only a plain path into logs/ becomes a link.
    if entry.meaning == "log" and re.fullmatch(r"logs/[\w.-]+", entry):
        return f"[log]({entry})"
    if entry.commit_page:
        return f"[{entry.rpartition('/')[2][:12]}]({entry})"
    return f"**{escaped(entry)}**" if entry.alarming else escaped(entry)


def markdown_table(table: Table) -> str:
    lines = [
        [escaped(column) for column in table.columns],
        ["--:" if column in table.numeric else "---" for column in range(len(table.columns))],
        *([_markdown_entry(Entry.of(text)) for text in row] for row in table.rows),
    ]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def markdown_part(part: Part) -> str:
    if isinstance(part, Listing):
        return f"{escaped(part.caption)}:\n\n{fenced(part.text.rstrip(), part.language)}"
    if isinstance(part, Picture):
        return f"![{escaped(part.caption)}]({part.path})"
    return markdown_table(part) if isinstance(part, Table) else escaped(part)


@cache
def templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(text=escaped, table=markdown_table, part=markdown_part, fenced=fenced)
    environment.filters.update(duration=duration, label=label)
    return environment


def own_template(path: Path) -> jinja2.Template:
    try:
        return templates().from_string(read_text(path))
    except jinja2.TemplateSyntaxError as error:
        raise BadInput(f"--template: {path}, line {error.lineno}: {error.message}") from None


def _sections(layout: Layout, shown: bool) -> Iterator[Section]:
    """For users' templates. A short report shows every row, and a long one folds those without a change."""
    is_long = sum(len(section.rows) for section in layout.sections()) > LONG
    for section in layout.sections():
        if rows := [row for row in section.table.rows if shown == (not is_long or Entry.of(row[-1]).changed)]:
            yield replace(section, table=replace(section.table, rows=rows))


def _values(layout: Layout) -> dict[str, Any]:
    top = overview(layout)
    return {
        "run": layout.findings,
        "layout": layout,
        "overview": top,
        "conclusion": top.conclusion,
        "answer": top.answer,
        "first_line": top.first_line,
        "mean": top.mean,
        "lines": top.lines,
        "detail": WHOLE,
        "files": True,
    }


def _rendered(values: dict[str, Any], template: Path | None) -> str:
    if template is None:
        return templates().get_template("report.md.j2").render(values)
    shown, folded = (list(_sections(values["layout"], each)) for each in (True, False))
    try:
        return own_template(template).render(values, shown=shown, folded=folded)
    except (jinja2.TemplateError, TypeError, ValueError, ArithmeticError) as error:
        raise BadInput(f"--template: {template}: {error}. The measurements are kept for `bumpbench report`.") from None


def markdown(layout: Layout, template: Path | None = None) -> str:
    return _rendered(_values(layout), template)


def for_github(findings: Findings, template: Path | None = None) -> list[str]:
    """The report without links into the run folder, then ever shorter versions. The last always fits."""
    cells = tuple(replace(cell, log=None) for cell in findings.cells)
    results = tuple(replace(result, log=None) for result in findings.results)
    values = _values(Layout(replace(findings, cells=cells, results=results))) | {"files": False}
    bodies = [_rendered(values, template)] if template else []
    bodies += [_rendered(values | {"detail": detail}, None) for detail in range(WHOLE, -1, -1)]
    return [*bodies, f"**{escaped(str(values['conclusion'])[:LONGEST_BARE])}**\n"]
