"""report.md, and shorter versions of it for GitHub."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import jinja2

from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.text import read_text
from bumpbench.study.model import Findings

from .view import summary
from .view.blocks import Picture, Table
from .view.conclusion import conclusion
from .view.figures import duration
from .view.tables import Layout, Section, label

TEMPLATES = Path(__file__).parent / "templates"
# Rows that a reader takes in without folding, and changes that the list at the top shows.
FEW_ROWS, LISTED, UNJUDGED_ROWS = 12, 15, 100
# How much is said: the conclusion; the worst changes; causes and problems; every changed table; everything.
BARE, CHANGES, CAUSES, TABLES, WHOLE = range(5)
LONGEST_BARE = 8000


def escaped(value: object) -> str:
    """Text that stays text in GitHub's Markdown: no markup, no HTML, no mention and no issue link."""
    text = " ".join(str(value).split())
    # An underscore inside a word is no emphasis, and most benchmarks have one in their name.
    text = re.sub(r"([\\`*\[\]|<>&~$]|(?<![^\W_])_|_(?![^\W_])|^#(?!\w)|^[-+](?= ))", r"\\\1", text)
    return re.sub(r"([@#])(?=\w)", "\\1\u200b", text)


def fenced(text: str, language: str = "sh") -> str:
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}{language}\n{text}\n{fence}"


def markdown_table(table: Table) -> str:
    def entry(column: int, text: str) -> str:
        if table.columns[column] == "log" and re.fullmatch(r"logs/[\w.-]+", text):
            return f"[log]({text})"
        alarming = table.columns[column] == "verdict" and re.fullmatch(r"slower|more|.+, output differs", text)
        return f"**{escaped(text)}**" if alarming else escaped(text)

    lines = [
        [escaped(column) for column in table.columns],
        ["--:" if column in table.numeric else "---" for column in range(len(table.columns))],
        *([entry(column, text) for column, text in enumerate(row)] for row in table.rows),
    ]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def markdown_part(part: str | Table | Picture) -> str:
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


def _split(sections: Sequence[Section]) -> tuple[list[Section], list[Section]]:
    """Each section's rows that matter, and those that fold away."""
    verdicts = [row[-1] for section in sections for row in section.table.rows]
    # Single figures and plain measurements have no verdict to go by, so many more of them are shown.
    few = len(verdicts) <= (FEW_ROWS if {"slower", "faster", "same"} & set(verdicts) else UNJUDGED_ROWS)
    shown, folded = [], []
    for section in sections:
        quiet = [
            row[-1] == "same" or (not few and not re.match(r"slower|faster|.*differs", row[-1]))
            for row in section.table.rows
        ]
        if few and not all(quiet):  # a short table is read as a whole
            quiet = [False] * len(quiet)
        loud, calm = (
            [row for row, is_quiet in zip(section.table.rows, quiet, strict=True) if is_quiet == wanted]
            for wanted in (False, True)
        )
        if loud:
            shown.append(replace(section, table=replace(section.table, rows=loud)))
        if calm:
            rest = replace(section, notes=(), parts=Table((), ())) if loud else section
            folded.append(replace(rest, table=replace(section.table, rows=calm)))
    return shown, folded


def _values(layout: Layout) -> dict[str, Any]:
    lines = summary.lines(layout)
    changed = [line for line in lines if line.changed]
    shown, folded = _split(layout.sections())
    is_long = sum(len(section.table.rows) for section in shown) > FEW_ROWS
    return {
        "run": layout.findings,
        "layout": layout,
        "conclusion": conclusion(layout),
        "mean": summary.geometric_mean(layout),
        "lines": lines,
        "changes": summary.table(changed[:LISTED]),
        "unlisted": len(changed[LISTED:]),
        "shown": shown,
        "folded": folded,
        "is_long": is_long and bool(changed),
        "detail": WHOLE,
        "files": True,
    }


def _rendered(values: dict[str, Any], template: Path | None) -> str:
    if template is None:
        return templates().get_template("report.md.j2").render(values)
    try:
        return own_template(template).render(values)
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
    bodies += [_rendered(values | {"detail": detail}, None) for detail in range(WHOLE, BARE - 1, -1)]
    return [*bodies, f"**{escaped(str(values['conclusion'])[:LONGEST_BARE])}**\n"]
