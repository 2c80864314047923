"""The result of measuring or loading."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from bumpbench.options import ReportOptions

if TYPE_CHECKING:
    import pandas

    from bumpbench.reports.merging import Study
    from bumpbench.reports.view.tables import Layout
    from bumpbench.study.model import Findings


@dataclass(frozen=True)
class Report:
    _study: "Study" = field(repr=False)
    # Where the report's files were written; for a measurement, the run folder. None after `load`.
    folder: Path | None = None
    # True after `detach`, while Slurm jobs are still measuring. No files of the report are written until they end.
    pending: bool = False
    _options: ReportOptions = field(default_factory=ReportOptions, repr=False)
    _layout: "Layout | None" = field(default=None, repr=False, compare=False)

    @property
    def findings(self) -> "Findings":
        """The cells, results and comparisons as typed values: what report.json holds."""
        return self._study.findings

    @property
    def exit_status(self) -> int:
        """What the command would exit with: 1 if `check` fails, 3 if something failed or was not judged, else 0."""
        from bumpbench.study.results.gate import exit_status

        given = self._options
        return 0 if self.pending else exit_status(self.findings, given.check, given.check_memory, given.strict)

    @property
    def layout(self) -> "Layout":
        """The report's tables, ready to print."""
        from bumpbench.reports.view.tables import Layout

        return self._layout or Layout(self.findings)

    @property
    def samples(self) -> "pandas.DataFrame":
        """A row for each measured value."""
        from bumpbench.reports.frames import samples_frame

        frame = samples_frame(self._study)
        return frame.astype(dict.fromkeys(frame.select_dtypes("category"), str))

    @property
    def results(self) -> "pandas.DataFrame":
        """A row for each cell, benchmark and metric, also where there is no figure."""
        from bumpbench.reports.frames import results_frame

        return results_frame(self.findings)

    @property
    def comparisons(self) -> "pandas.DataFrame":
        from bumpbench.reports.frames import comparisons_frame

        return comparisons_frame(self.findings)

    @property
    def conclusion(self) -> str:
        from bumpbench.reports.view.conclusion import conclusion

        return conclusion(self.layout)

    def write(self, folder: str | os.PathLike[str]) -> None:
        """Write the reports that `bumpbench report` would."""
        from bumpbench.reports.files import write_reports

        write_reports(self._study, Path(folder))


def write_report(study: "Study", run: Path | None, out: Path, given: ReportOptions) -> Report:
    """Write the report's files into `out`. `run` is the run folder that the study comes from, if there is one."""
    from bumpbench.reports.files import write_reports

    return Report(study, out, _options=given, _layout=write_reports(study, out, given.template, run))
