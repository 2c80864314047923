"""One night of `watch`."""

import datetime
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from bumpbench.images.backends.interface import benchmark_folders
from bumpbench.images.cache import cache_folder, digest
from bumpbench.matrix.cells import at
from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.model import EVERY_PACKAGE, Matrix
from bumpbench.matrix.newest import paired_matrix, with_pins
from bumpbench.matrix.schema import as_day
from bumpbench.matrix.sides import ROW
from bumpbench.options import BenchmarkOptions, MeasureOptions, WatchOptions
from bumpbench.reports.history import write_history_reports
from bumpbench.study.progress import Progress
from bumpbench.study.search.blame import blame as blame_packages
from bumpbench.study.store.own_code import own_code
from bumpbench.study.watch.alerts import Outcome, Watcher
from bumpbench.study.watch.folder import HistoryFolder
from bumpbench.study.watch.model import Night, is_intact
from bumpbench.study.watch.outcomes import outcome_of
from bumpbench.study.watch.own_files import own_files_key

from .inputs import check_installs, with_rules
from .measurement import measure, new_folder, open_backend
from .watched_cells import resolve, watched_matrix


@dataclass
class _Runs:
    matrix: Matrix
    given: MeasureOptions
    repeat: str
    progress: Progress
    machine: str = ""
    # The benchmarks that can be measured alone. A suite is always measured whole.
    separate: set[str] = field(default_factory=set)

    def run(
        self,
        only: Collection[str] = (),
        blame: bool = False,
        row: str | None = None,
        pins: Mapping[str, str] | None = None,
    ) -> Outcome:
        matrix, only = self.matrix, only if self.separate.issuperset(only) else ()
        if row is not None:
            new = next(cell for cell in matrix.cells[1::2] if cell.axes.get(ROW, "") == row)
            matrix = paired_matrix(matrix, [(row, with_pins(new, pins or {}), replace(new, held=(EVERY_PACKAGE,)))])
        out = new_folder(self.given.out or cache_folder() / "runs")
        given = replace(self.given, out=out, only=[f"^{re.escape(name)}$" for name in only] or self.given.only)
        self.progress.say(f"{'Confirming' if blame else 'Measuring'} in {out}")
        found = measure(matrix, given, self.repeat, self.progress, blame_packages if blame else None).findings
        if found.interrupted:
            raise OSError("the night was cut short, so nothing is added to the history. Run it again.")
        of_suite = {each.benchmark for each in found.comparisons if each.scope != "benchmark"}
        self.separate |= {each.benchmark for each in found.results} - of_suite
        self.machine = ", ".join([found.machine["cpu"], *found.machine["gpus"][:1]])
        return outcome_of(found, self.given.check_memory)


def watch(
    file: str, subject: BenchmarkOptions, wanted: WatchOptions, given: MeasureOptions, repeat: str, progress: Progress
) -> list[Night]:
    """Add a night to the history, and write its report. Returns all the nights."""
    check_installs(given, "watch")
    if given.locks or given.template:
        raise BadInput("--locks and --template are for single runs. Leave them out of `watch`.")
    with at("--as-of"):
        as_of = wanted.as_of and _day(wanted.as_of)
    history = HistoryFolder(wanted.history)
    history.check_writable()
    matrix = watched_matrix(file, subject, given, wanted.pre, as_of)
    with history.writing(progress.say):
        history.create()
        earlier, now = history.nights(), datetime.datetime.now(datetime.UTC)
        day = matrix.cells[1].as_of or now.date().isoformat()
        with open_backend(given.backend, matrix, Progress()) as backend:
            found = resolve(with_rules(matrix, given), backend, day, given.only or (), progress)
        folders = [*map(Path, benchmark_folders(matrix)), *([Path(file).parent] if Path(file).is_file() else [])]
        key = digest(found.key, given.check_memory, own_files_key(folders), own_code(matrix))
        night = Night(day, now.isoformat(timespec="seconds"), matrix.title, key, found.edition, notes=found.notes)
        last = earlier[-1] if earlier and is_intact(earlier) else None
        if last and last.key == key and last.settled and (last.ruled_out or not given.strict):
            night = replace(night, repeats=True, ruled_out=last.ruled_out, problems=last.problems, listed=last.listed)
        else:
            runs = _Runs(matrix, given, repeat, progress)
            night = replace(Watcher(earlier, found.tonight, runs).night(night), machine=runs.machine)
        # An alert that is recorded is never raised again, so that is the last thing that happens.
        write_history_reports([*earlier, night], history.path)
        history.add(night)
    return [*earlier, night]


def _day(text: str) -> str:
    try:
        return as_day(text)
    except ValueError as error:
        raise BadInput(str(error)) from None


def report_history(folder: Path, out: Path | None) -> tuple[list[Night], Path]:
    """Write a history's report again. Returns its nights, and where the report is."""
    nights = HistoryFolder(folder).nights()
    if not nights:
        raise BadInput(f"{folder} has no night yet. Run `bumpbench watch` first.")
    write_history_reports(nights, out or folder, is_own=not out or out.resolve() == folder.resolve())
    return nights, out or folder
