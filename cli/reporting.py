"""`report`: tables from what has been measured already."""

from collections.abc import Sequence
from dataclasses import replace

from bumpbench.matrix.errors import BadInput
from bumpbench.reports.merging import merged
from bumpbench.reports.sources import Hints, read_sources
from bumpbench.study.results.findings import accepting
from bumpbench.study.store.folder import RunFolder

from .inputs import read_gate
from .measuring import conclude, new_folder, repeat_command
from .options import Reporting


def report(inputs: Sequence[str], hints: Hints, baseline: str | None, given: Reporting) -> int:
    """Returns the exit status."""
    threshold, thresholds, accept = read_gate(given)
    hints = replace(hints, thresholds=thresholds)
    sources = read_sources(inputs, hints, threshold)
    own = sources[0].path if len(sources) == 1 and sources[0].ledger else None
    out = given.out or own or new_folder()
    if out.is_file():
        raise BadInput(f"--out {out} is a file. Name a folder.")
    if RunFolder(out).exists and not (own and own.samefile(out)):
        raise BadInput(f"--out {out} holds a run, whose reports this one would replace. Name another folder.")
    written = ("report.json", "samples.csv", "comparisons.csv")
    for source in (
        each for each in sources if each.path.name in written and each.path.resolve().parent == out.resolve()
    ):
        raise BadInput(f"--out {out} would replace the input {source.path}. Name another folder.")
    study = merged(sources, hints, baseline, threshold, repeat_command(None))
    return conclude(replace(study, findings=accepting(study.findings, accept)), own, out, given)
