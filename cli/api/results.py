"""Reading what has been measured already, for `report`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from bumpbench.matrix.errors import BadInput
from bumpbench.options import ReportOptions
from bumpbench.reports.merging import Study, merged
from bumpbench.reports.sources import Hints, read_sources
from bumpbench.study.results.accepted import accepting
from bumpbench.study.store.folder import RunFolder
from bumpbench.study.store.ownership import check_reports

from .inputs import read_gate
from .measurement import new_folder

READABLE_OUTPUTS = ("report.json", "samples.csv", "comparisons.csv")


@dataclass(frozen=True)
class Results:
    study: Study
    run: Path | None  # the input, if it is a single run folder
    out: Path  # where the report can be written without replacing an input or another run's report


def read_results(
    inputs: Sequence[str], hints: Hints, baseline: str | None, given: ReportOptions, repeat: str
) -> Results:
    threshold, thresholds, accept = read_gate(given)
    hints = replace(hints, thresholds=thresholds, accept=accept, basis=given.basis_over)
    sources = read_sources(inputs, hints, threshold)
    own = sources[0].path if len(sources) == 1 and sources[0].ledger else None
    out = given.out or own or new_folder()
    if out.is_file():
        raise BadInput(f"--out {out} is a file. Name a folder.")
    if RunFolder(out).exists and not (own and own.samefile(out)):
        raise BadInput(f"--out {out} holds a run, whose reports this one would replace. Name another folder.")
    for source in sources:
        if source.path.name in READABLE_OUTPUTS and source.path.resolve().parent == out.resolve():
            raise BadInput(f"--out {out} would replace the input {source.path}. Name another folder.")
    check_reports(out, is_run=RunFolder(out).exists)
    study = merged(sources, hints, baseline, threshold, repeat)
    return Results(replace(study, findings=accepting(study.findings, accept, thresholds)), own, out)
