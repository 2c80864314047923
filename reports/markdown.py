"""report.md, and shorter versions of it for GitHub."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import jinja2

from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.text import read_text
from bumpbench.study.model import Findings

from .view import compact, summary
from .view.blocks import Entry, Listing, Part, Picture, Table
from .view.figures import duration
from .view.markup import escaped, fenced
from .view.overview import overview
from .view.tables import Layout, Section, label

TEMPLATES = Path(__file__).parent / "templates"
# The most rows shown without folding, the most changes listed at the top, and the first limit if nothing is judged.
FEW_ROWS, LISTED, UNJUDGED_ROWS = 12, 15, 100
# Levels of detail. Each adds to the last: the conclusion, the worst changes, causes and problems, changed tables, all.
BARE, CHANGES, CAUSES, TABLES, WHOLE = range(5)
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


def _verdict(row: Sequence[str]) -> Entry:
    return Entry.of(row[-1])


def _split(sections: Sequence[Section], is_quiet: bool) -> tuple[list[Section], list[Section]]:
    """The sections with their rows that are shown, and the sections with their rows that are folded away."""
    verdicts = [_verdict(row) for section in sections for row in section.table.rows]
    # Single figures and plain measurements have no verdict to select by, so many more of them are shown.
    judged = any(
        each.cleared or (each.meaning in ("slower", "faster") and not each.output_differs) for each in verdicts
    )
    few = not is_quiet and len(verdicts) <= (FEW_ROWS if judged else UNJUDGED_ROWS)
    shown, folded = [], []
    for section in sections:
        rows = section.table.rows
        changed = [row for row in rows if _verdict(row).changed]
        if few:  # a short table stays whole, and folds only if every row is cleared
            all_cleared = all(_verdict(row).cleared for row in rows)
            visible, hidden = ([], list(rows)) if all_cleared else (list(rows), [])
        else:
            visible, hidden = changed, [row for row in rows if not _verdict(row).changed]
        if visible:
            shown.append(replace(section, table=replace(section.table, rows=visible)))
        if hidden:
            rest = replace(section, notes=(), parts=Table((), ())) if visible else section
            folded.append(replace(rest, table=replace(section.table, rows=hidden)))
    return shown, folded


@dataclass(frozen=True)
class Compact:
    """One table for many benchmarks, cut into the rows that are shown and the two kinds that are folded away."""

    first: Table
    more: Table
    unchanged: Table
    parts: Sequence[Section]
    notes: Sequence[str]


def _compact(layout: Layout) -> Compact:
    sections = layout.sections()
    whole = compact.table(layout, sections)
    changed = [row for row in whole.rows if _verdict(row).changed]
    unchanged = [row for row in whole.rows if not _verdict(row).changed]
    if not (layout.coverage.judged or overview(layout).is_quiet):  # there are no verdicts to select by
        changed, unchanged = list(whole.rows), []
    return Compact(
        first=replace(whole, rows=changed[:LISTED]),
        more=replace(whole, rows=changed[LISTED:]),
        unchanged=replace(whole, rows=unchanged),
        parts=[section for section in sections if section.parts.rows],
        notes=[f"{section.title}: {note}" for section in sections for note in section.notes],
    )


def _values(layout: Layout) -> dict[str, Any]:
    top = overview(layout)
    changed = [line for line in top.lines if line.changed]
    shown, folded = _split(layout.sections(), top.is_quiet)
    is_long = sum(len(section.table.rows) for section in shown) > FEW_ROWS
    return {
        "run": layout.findings,
        "layout": layout,
        "overview": top,
        "conclusion": top.conclusion,
        "answer": top.answer,
        "first_line": top.first_line,
        "mean": top.mean,
        "lines": top.lines,
        "changes": summary.table(changed[:LISTED]),
        "unlisted": len(changed[LISTED:]),
        "shown": shown,
        "folded": folded,
        "compact": _compact(layout) if compact.is_wanted(layout) else None,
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
