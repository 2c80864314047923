"""Results in Python. docs/importing.md has the columns.

>>> from bumpbench import api
>>> api.load("bumpbench-runs/last", axis="cuda").comparisons
"""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import pandas

from bumpbench.matrix.errors import BadInput
from bumpbench.reports import frames
from bumpbench.reports.files import write_reports
from bumpbench.reports.merging import Study, merged
from bumpbench.reports.sources import Hints, read_sources
from bumpbench.reports.view.conclusion import conclusion
from bumpbench.reports.view.tables import Layout

__all__ = ["BadInput", "Report", "load"]


@dataclass(frozen=True)
class Report:
    _study: Study

    @property
    def samples(self) -> pandas.DataFrame:
        """A row for each measured value."""
        frame = frames.samples_frame(self._study)
        return frame.astype(dict.fromkeys(frame.select_dtypes("category"), str))

    @property
    def results(self) -> pandas.DataFrame:
        """A row for each cell, benchmark and metric, also where there is no figure."""
        return frames.results_frame(self._study.findings)

    @property
    def comparisons(self) -> pandas.DataFrame:
        return frames.comparisons_frame(self._study.findings)

    @property
    def conclusion(self) -> str:
        return conclusion(Layout(self._study.findings))

    def write(self, folder: str | os.PathLike[str]) -> None:
        """Write the reports that `bumpbench report` would."""
        write_reports(self._study, Path(folder))


def load(
    *inputs: str | os.PathLike[str],
    axis: str | None = None,
    baseline: str | None = None,
    threshold: float | None = None,
    unit: str | None = None,
    higher: Iterable[str] = (),
    lower: Iterable[str] = (),
) -> Report:
    """Read run folders and result files as `bumpbench report` does. `threshold` is a fraction. Raises BadInput."""
    if not inputs:
        raise BadInput("there is nothing to read. Give a run folder or a result file.")
    hints = Hints(axis, unit, dict.fromkeys(higher, True) | dict.fromkeys(lower, False))
    return Report(
        merged(read_sources([os.fspath(each) for each in inputs], hints, threshold), hints, baseline, threshold, "")
    )
