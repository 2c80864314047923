"""The report of a history: Markdown, HTML, and the text of its tracker issue."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from markupsafe import Markup

from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.printable import printable
from bumpbench.study.store.folder import safe_name, write_whole
from bumpbench.study.watch.folder import REPORTS
from bumpbench.study.watch.model import Night
from bumpbench.study.watch.trends import Trend, trends

from .markdown import TEMPLATES, templates
from .trend_chart import trend_chart
from .view import nights as view
from .view.blocks import Picture, Table, verdict_entry
from .view.figures import counted, interval, times

# In the page, so that we know the report for ours.
SIGNATURE = "<!-- bumpbench history -->"
ROWS_IN_ISSUE = 100


@dataclass(frozen=True)
class _Section:
    title: str
    creep: str
    picture: Picture
    nights: Table
    latest: Sequence[str]


def _section(trend: Trend) -> _Section:
    name, (night, point, _), creep = view.name_of(trend), trend.entries[-1], view.creep_words(trend)
    caption = f"Cost of {name} with the newest versions, against the pinned ones, by night"
    picture = Picture(f"trends/{safe_name(name)}.svg", caption, trend_chart(trend, caption))
    figures = times(point.ratio), interval(point.low, point.high), verdict_entry(point.verdict, point.output)
    return _Section(name, creep, picture, view.nights_table(trend), [name, night.day, *figures, creep])


def _summary(nights: Sequence[Night]) -> dict[str, Any]:
    measured = sum(bool(night.points) for night in nights)
    return {
        "title": nights[-1].title,
        "conclusion": view.conclusion(nights),
        "extent": f"{counted(len(nights), 'night')} from {nights[0].day} to {nights[-1].day}; {measured} measured.",
        "notes": nights[-1].notes,
        "tables": {"Open findings": view.findings_table(nights), "Safe to take": view.advice_table(nights)},
        "signature": Markup(SIGNATURE),
    }


def write_history_reports(nights: Sequence[Night], folder: Path, is_own: bool = True) -> None:
    """`is_own` is false for a folder that is not the history's, where files of these names may be the user's."""
    page = folder / "report.html"
    if not (is_own or (page.is_file() and SIGNATURE.encode() in page.read_bytes()[:4096])):
        for name in (name for name in REPORTS if folder.is_file() or (folder / name).exists()):
            raise BadInput(
                f"--out {folder} is not a folder of bumpbench's alone, and {name} is in the way. Name another."
            )
    worst_first = sorted(trends(nights), key=lambda trend: -trend.entries[-1][1].ratio)
    sections, values = list(map(_section, worst_first)), _summary(nights)
    latest = Table(
        ["benchmark", "last measured", "cost", "interval", "verdict", ""], [s.latest for s in sections], (2, 3)
    )
    values["tables"] |= {"Newest against pinned": latest, "Events": view.events_table(nights)}
    style = Markup((TEMPLATES / "page.css").read_text(encoding="utf-8"))
    html = templates().overlay(autoescape=True).get_template("history.html.j2")
    write_whole(page, printable(html.render(values, sections=sections, style=style)))
    write_whole(folder / "report.md", templates().get_template("history.md.j2").render(values, sections=sections))
    for section in sections:
        write_whole(folder / section.picture.path, printable(section.picture.svg))


def issue_text(nights: Sequence[Night]) -> str:
    values = _summary(nights)
    values["tables"] = {title: table.head(ROWS_IN_ISSUE) for title, table in values["tables"].items()}
    return templates().get_template("history.md.j2").render(values, sections=(), notes=values["notes"][:ROWS_IN_ISSUE])
