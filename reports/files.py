"""The files of a report."""

import json
import shutil
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.printable import printable
from bumpbench.matrix.text import read_text
from bumpbench.study.model import Findings
from bumpbench.study.results.overall import overall
from bumpbench.study.store.folder import REPORT_FORMAT, RunFolder, write_whole
from bumpbench.study.store.ownership import check_reports

from .html import page
from .importers import MAX_RESULT_BYTES
from .markdown import markdown
from .merging import Study
from .tidy import comparisons_csv, samples_csv
from .view.blocks import Listing, Picture
from .view.overview import overview
from .view.tables import Layout


def _document(layout: Layout) -> dict[str, Any]:
    findings, top, covered = layout.findings, overview(layout), layout.coverage
    differences = {id(line.comparison): line.difference for line in top.lines}
    deeper = (origin.commits for blame in findings.blames for origin in blame.origins if origin.commits)
    return {
        "format": REPORT_FORMAT,
        "answer": top.answer,
        "conclusion": top.conclusion,
        "first_line": top.first_line,
        **vars(findings),
        "comparisons": [{**vars(each), "difference": differences.get(id(each))} for each in findings.comparisons],
        "overall": overall(findings),
        "judged": len(covered.judged),
        "not_judged": covered.gaps,
        "steps": [step for history in (*findings.histories, *deeper) for step in history.steps],
        "culprits": [culprit for blame in findings.blames for culprit in blame.culprits],
    }


def _json_text(document: dict[str, Any]) -> str:
    """A line for each entry of a list. Python's encoder is several times slower when it indents."""
    encode = json.JSONEncoder(ensure_ascii=False, default=vars).encode

    def value_text(value: object) -> str:
        if isinstance(value, list | tuple) and value:
            return "[\n  " + ",\n  ".join(map(encode, value)) + "\n ]"
        return encode(value)

    return "{\n" + ",\n".join(f" {encode(key)}: {value_text(value)}" for key, value in document.items()) + "\n}\n"


def write_reports(study: Study, folder: Path, template: Path | None = None, run: Path | None = None) -> Layout:
    """`run` is the run folder that the study comes from. The report links to its logs."""
    findings = study.findings
    layout = Layout(findings)
    parts = [part for block in layout.blocks for part in block.parts]
    attached = {part.path: part.svg for part in parts if isinstance(part, Picture)}
    attached |= {part.path: part.text for part in parts if isinstance(part, Listing) and part.path}
    logs = [f"logs/{log.name}" for log in (run / "logs").glob("*.log")] if run else []
    check_reports(folder, [*attached, *logs], RunFolder(folder).exists)
    if run and logs and folder.resolve() != run.resolve():
        (folder / "logs").mkdir(parents=True, exist_ok=True)
        for log in logs:
            shutil.copyfile(run / log, folder / log)
    write_whole(folder / "report.json", _json_text(_document(layout)))
    write_whole(folder / "report.md", markdown(layout))
    write_whole(folder / "report.html", printable(page(study, layout, folder)))
    write_whole(folder / "samples.csv", samples_csv(study))
    write_whole(folder / "comparisons.csv", comparisons_csv(findings))
    for path, text in attached.items():
        write_whole(folder / path, printable(text) if path.endswith(".svg") else text)
    if template:  # last, so that the other files exist even if the template fails
        write_whole(folder / "report.md", printable(markdown(layout, template)))
    return layout


def read_findings(folder: Path) -> Findings:
    """Reads report.json. Comments are rendered from it with all text escaped, since report.md may be a stranger's."""
    path = folder / "report.json"
    try:
        document = json.loads(read_text(path, MAX_RESULT_BYTES))
        if document["format"] > REPORT_FORMAT:
            raise BadInput(
                f"{path} has format {document['format']}, and this bumpbench reads up to {REPORT_FORMAT}. Upgrade it."
            )
        return TypeAdapter(Findings).validate_python(document)
    except (ValidationError, ValueError, KeyError, TypeError, RecursionError):
        raise BadInput(f"{path} is damaged. `bumpbench report {folder}` writes it again.") from None
