"""`report`: tables from what has been measured already."""

from collections.abc import Sequence

from bumpbench.matrix.cells import at
from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.text import parse_threshold
from bumpbench.reports.merging import merged
from bumpbench.reports.sources import Hints, read_sources
from bumpbench.study.folder import RunFolder

from .measuring import conclude, new_folder, repeat_command
from .options import Reporting


def report(inputs: Sequence[str], hints: Hints, baseline: str | None, given: Reporting) -> int:
    """Returns the exit status."""
    with at("--threshold"):
        threshold = None if given.threshold is None else parse_threshold(given.threshold)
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
    return conclude(merged(sources, hints, baseline, threshold, repeat_command(None)), own, out, given)
