"""The files of a report."""

import json
import shutil
from dataclasses import asdict
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.text import read_text
from bumpbench.study.model import Findings
from bumpbench.study.store.folder import REPORT_FORMAT, RunFolder, write_whole
from bumpbench.study.store.ownership import check_reports

from .frames import comparisons_frame, samples_frame, write_csv
from .html import page
from .importers import MAX_RESULT_BYTES
from .markdown import markdown
from .merging import Study
from .view.blocks import Picture
from .view.overview import overview
from .view.tables import Layout


def _document(layout: Layout) -> dict[str, Any]:
    findings, top, covered = layout.findings, overview(layout), layout.coverage
    document: dict[str, Any] = {"format": REPORT_FORMAT, "conclusion": top.conclusion, **asdict(findings)}
    differences = {id(line.comparison): line.difference for line in top.lines}
    for comparison, entry in zip(findings.comparisons, document["comparisons"], strict=True):
        entry["difference"] = differences.get(id(comparison))
    document["judged"] = len(covered.judged)
    document["not_judged"] = [asdict(gap) for gap in covered.gaps]
    document["steps"] = [asdict(step) for history in findings.histories for step in history.steps]
    document["culprits"] = [asdict(culprit) for blame in findings.blames for culprit in blame.culprits]
    return document


def write_reports(study: Study, folder: Path, template: Path | None = None, run: Path | None = None) -> Layout:
    """`run` is the run folder that the study comes from. The report links to its logs."""
    findings = study.findings
    layout = Layout(findings)
    pictures = [part for block in layout.blocks for part in block.parts if isinstance(part, Picture)]
    logs = [f"logs/{log.name}" for log in (run / "logs").glob("*.log")] if run else []
    check_reports(folder, [*(picture.path for picture in pictures), *logs], RunFolder(folder).exists)
    if run and logs and folder.resolve() != run.resolve():
        (folder / "logs").mkdir(parents=True, exist_ok=True)
        for log in logs:
            shutil.copyfile(run / log, folder / log)
    write_whole(folder / "report.json", json.dumps(_document(layout), indent=1, ensure_ascii=False) + "\n")
    write_whole(folder / "report.md", markdown(layout))
    write_whole(folder / "report.html", page(study, layout, folder))
    write_csv(samples_frame(study), folder / "samples.csv")
    write_csv(comparisons_frame(findings), folder / "comparisons.csv")
    for picture in pictures:
        write_whole(folder / picture.path, picture.svg)
    if template:  # last, so that the other files exist even if the template fails
        write_whole(folder / "report.md", markdown(layout, template))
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
