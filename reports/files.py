"""The files of a report."""

import json
import re
from dataclasses import asdict
from pathlib import Path

import jinja2

from bumpbench.study.folder import FORMAT, write_whole

from .blocks import Picture, Table
from .conclusion import conclusion
from .figures import duration
from .frames import comparisons_frame, samples_frame, write_csv
from .merging import Study
from .tables import Layout, label


def escaped(value: object) -> str:
    """Text that stays text in GitHub's Markdown: no markup, no HTML, no mention and no issue link."""
    text = " ".join(str(value).split())
    # An underscore inside a word is no emphasis, and most benchmarks have one in their name.
    text = re.sub(r"([\\`*\[\]|<>&~$]|(?<![^\W_])_|_(?![^\W_]))", r"\\\1", text)
    return re.sub(r"([@#])(?=\w)", "\\1\u200b", text)


def fenced(text: str, language: str = "sh") -> str:
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}{language}\n{text}\n{fence}"


def markdown_table(table: Table) -> str:
    def entry(column: int, text: str) -> str:
        if table.columns[column] == "log" and text.startswith("logs/"):
            return f"[log]({text})"
        alarming = table.columns[column] == "verdict" and re.fullmatch(r"slower|more|\w+, output differs", text)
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


def templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(text=escaped, table=markdown_table, fenced=fenced, duration=duration, label=label)
    environment.filters["part"] = markdown_part
    return environment


def markdown(layout: Layout) -> str:
    template = templates().get_template("report.md.j2")
    return template.render(run=layout.findings, layout=layout, conclusion=conclusion(layout))


def write_reports(study: Study, folder: Path) -> Layout:
    findings = study.findings
    layout = Layout(findings)
    write_csv(samples_frame(study), folder / "samples.csv")
    write_csv(comparisons_frame(findings), folder / "comparisons.csv")
    document = {"format": FORMAT, "conclusion": conclusion(layout), **asdict(findings)}
    document["steps"] = [asdict(step) for history in findings.histories for step in history.steps]
    document["culprits"] = [asdict(culprit) for blame in findings.blames for culprit in blame.culprits]
    for picture in (part for block in layout.blocks for part in block.parts if isinstance(part, Picture)):
        write_whole(folder / picture.path, picture.svg)
    write_whole(folder / "report.json", json.dumps(document, indent=1, ensure_ascii=False) + "\n")
    write_whole(folder / "report.md", markdown(layout))
    return layout
