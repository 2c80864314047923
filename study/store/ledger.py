"""A run's records, indexed, with the samples that follow from them. `study/judge` makes verdicts of those."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace

from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.thresholds import rule_for
from bumpbench.study.answers import Blame, History
from bumpbench.study.explanations import Explanation
from bumpbench.study.model import MEMORY, PARTS, TIME, Description, Machine, Metric, Sample
from bumpbench.study.stats.error_budget import ErrorBudget
from bumpbench.study.stats.growth import Series

from .folder import RunFolder
from .records import (
    Answer,
    CellRecord,
    Check,
    Control,
    End,
    JobDone,
    JobList,
    JobStart,
    MoreCells,
    Pair,
    Record,
    Round,
    Session,
    SuiteRecord,
    Trial,
)
from .samples import RoundSummary, course_of, series_of
from .suite_records import SuitePass


class Inconsistent(ValueError):
    """Records that are each valid do not fit together."""


class Ledger:
    def __init__(self, records: Iterable[Record] = ()) -> None:
        self._session: Session | None = None
        self.end: End | None = None
        self.measuring_seconds = 0.0
        self.cells: dict[str, CellRecord] = {}
        # Benchmark -> cell -> its latest check.
        self.checks: dict[str, dict[str, Check]] = {}
        # By the name of the [[benchmark]] entry, and the two cells.
        self.passes: dict[tuple[str, str, str], list[SuitePass]] = {}
        self.suites: dict[tuple[str, str, str], SuiteRecord] = {}
        self.rounds: list[RoundSummary] = []
        # (cell, benchmark, metric) -> round -> sample
        self.samples: defaultdict[tuple[str, str, str], dict[int, Sample]] = defaultdict(dict)
        # By cell and benchmark: the results from processes of its own, and from those that it shared.
        self.outputs: defaultdict[tuple[str, str], list[Description]] = defaultdict(list)
        self.shared_outputs: defaultdict[tuple[str, str], list[Description]] = defaultdict(list)
        # By cell and benchmark: the calls of warm-up that each round needed.
        self.warm_calls: defaultdict[tuple[str, str], list[int]] = defaultdict(list)
        # By cell and benchmark: how time and memory went from turn to turn in each control.
        self.courses: defaultdict[tuple[str, str], list[Series]] = defaultdict(list)
        # (cell, benchmark) -> turns that were taken while the GPU was throttled
        self.throttled: Counter[tuple[str, str]] = Counter()
        self.other_gpu_processes = 0
        # By cell and benchmark, for each round that has one.
        self.gpu_states: defaultdict[tuple[str, str], list[dict[str, float]]] = defaultdict(list)
        # (baseline, candidate, benchmark) -> its place among the comparisons that a search has asked for
        self.asked: dict[tuple[str, str, str], int] = {}
        self.answers: list[Answer] = []
        # The jobs that were handed out; and by a job's name, its latest start and its latest end.
        self.job_names: tuple[str, ...] | None = None
        self.jobs: dict[str, JobStart] = {}
        self.done: dict[str, JobDone] = {}
        # Of the error budget, where this is the ledger of one job.
        self.job_share = 1.0
        self._parts: set[tuple[str, str, str]] = set()
        self._budget: ErrorBudget | None = None
        for record in records:
            self.add(record)

    @property
    def has_session(self) -> bool:
        return self._session is not None

    @property
    def session(self) -> Session:
        """The latest one."""
        if self._session is None:
            raise Inconsistent("its first record is missing")
        return self._session

    @session.setter
    def session(self, session: Session) -> None:
        self._session, self._budget = session, None

    def add(self, record: Record) -> None:
        if isinstance(record, Round):
            self._add_round(record)
            return
        self._budget = None
        match record:
            case Session():
                self.session, self.end, self.asked, self.answers, self.job_names = record, None, {}, [], None
                if record.fresh:
                    self.cells, self.checks, self.passes, self.suites = {}, {}, {}, {}
            case End():
                self.end = record
            case SuitePass():
                self.passes.setdefault((record.entry, record.old, record.new), []).append(record)
                self.measuring_seconds += record.elapsed
            case SuiteRecord():
                self.suites[record.entry, record.old, record.new] = record
                self.measuring_seconds += record.elapsed
            case MoreCells():
                if any(axes.keys() != set(self.session.axes) for axes in record.cells.values()):
                    raise Inconsistent("a search's cells do not have the run's axes")
                self.session = replace(self.session, cells=self.session.cells | record.cells)
            case Pair():
                if not {record.old, record.new} <= self.session.cells.keys():
                    raise Inconsistent("a search compares a cell that the run does not have")
                self.asked.setdefault((record.old, record.new, record.benchmark), len(self.asked) + 1)
            case JobList():
                self.job_names = record.jobs
            case JobStart():
                self.jobs[record.job] = record
            case JobDone():
                self.done[record.job] = record
            case History() | Blame() | Explanation():
                self.answers.append(record)
            case CellRecord():
                self.cells[record.id] = record
            case Check():
                self._add_check(record)

    def _add_check(self, check: Check) -> None:
        key, earlier = (check.cell, check.benchmark), self.trial(check.cell, check.benchmark)
        self.checks.setdefault(check.benchmark, {})[check.cell] = check
        # A trial is recorded again, with no time of its own, when the sides turn out to disturb each other.
        if earlier and isinstance(check, Trial) and not check.elapsed and check.outputs == earlier.outputs:
            return
        self.outputs[key], self.shared_outputs[key] = [], []
        if isinstance(check, Trial):
            (self.shared_outputs if check.shared_process else self.outputs)[key] += check.outputs
            self.measuring_seconds += check.elapsed

    def _add_round(self, record: Round) -> None:
        number, benchmark, sides = len(self.rounds), record.benchmark, record.cells.values()
        self.measuring_seconds += record.elapsed
        # A throttled turn is set aside on every side, so that the turns stay paired.
        aside = {turn for side in sides for turn in side.throttled}
        for cell, side in record.cells.items():
            for metric, series in series_of(side, aside).items():
                if series:
                    self.samples[cell, benchmark, metric][number] = Sample(cell, benchmark, metric, number, series)
            if new_parts := {(cell, benchmark, name) for name in side.parts} - self._parts:
                self._parts |= new_parts
                self._budget = None
            self.throttled[cell, benchmark] += len(side.throttled)
            self.other_gpu_processes = max(self.other_gpu_processes, side.other_gpu_processes)
            (self.shared_outputs if record.shared_process else self.outputs)[cell, benchmark] += side.outputs
            if side.resident:
                self.courses[cell, benchmark].append(course_of(side))
            if side.gpu_state:
                self.gpu_states[cell, benchmark].append(side.gpu_state)
            if side.warm_calls is not None:
                self.warm_calls[cell, benchmark].append(side.warm_calls)
        wall, waited = sum(sum(side.seconds) for side in sides), sum(sum(side.waited) for side in sides)
        running = {cell: side.seconds for cell, side in record.cells.items()} if record.schedule == "slices" else {}
        self.rounds.append(
            RoundSummary(
                *(record.elapsed, record.schedule, record.why_processes, record.quick, record.place, wall, waited),
                *(running, isinstance(record, Control), record.shared_process, record.start_seconds),
                pass_number=record.pass_number,
            )
        )

    @property
    def machine(self) -> Machine:
        """Where it was measured: the first job's node, if there were jobs."""
        return next((job.machine for job in self.jobs.values()), self.session.machine)

    @property
    def groups(self) -> list[list[str]]:
        return list(map(list, self.session.groups))

    @property
    def finished(self) -> bool:
        """Jobs can finish a run although no command was waiting to write its end."""
        if self.job_names is not None:
            return all(job in self.done and self.done[job].batch == self.session.batch for job in self.job_names)
        return bool(self.end and not self.end.interrupted and not self.session.executor)

    def regroup(self, groups: Iterable[Sequence[str]]) -> None:
        """Compare the same samples in another way."""
        self.session, self.asked = replace(self.session, groups=tuple(map(tuple, groups))), {}

    @property
    def benchmarks(self) -> list[str]:
        """Those that were tried in a cell of the latest session."""
        return [name for name, checks in self.checks.items() if checks.keys() & self.session.cells.keys()]

    def check(self, cell: str, benchmark: str) -> Check | None:
        return self.checks.get(benchmark, {}).get(cell)

    def trial(self, cell: str, benchmark: str) -> Trial | None:
        check = self.check(cell, benchmark)
        return check if isinstance(check, Trial) else None

    def trials(self, cells: Iterable[str], benchmark: str) -> dict[str, Trial]:
        """Of those cells that have had one."""
        return {cell: trial for cell in cells if (trial := self.trial(cell, benchmark))}

    def runs(self, cell: str, benchmark: str) -> bool:
        record, check = self.cells.get(cell), self.check(cell, benchmark)
        return bool(record and check and record.status == check.status == "ok")

    def pairs(self, group: Sequence[str], benchmark: str) -> Iterator[tuple[str, str]]:
        if self.runs(group[0], benchmark):
            yield from ((group[0], cell) for cell in group[1:] if self.runs(cell, benchmark))

    def speeds(self, cell: str, benchmark: str) -> list[Metric]:
        """The metrics that keep a comparison open."""
        trial = self.trial(cell, benchmark)
        if trial is None:
            return [TIME]
        return [TIME, *trial.metrics] if trial.timed else list(trial.metrics)

    def memories(self, cell: str, benchmark: str) -> list[Metric]:
        trial = self.trial(cell, benchmark)
        if trial is None or not trial.timed:
            return []
        return [
            Metric(name, "B") for name, size in zip(MEMORY, (trial.peak_memory, trial.gpu_memory), strict=True) if size
        ]

    def parts(self, cell: str, benchmark: str) -> list[Metric]:
        return [metric for metric in PARTS if (cell, benchmark, metric.name) in self._parts]

    @property
    def error_budget(self) -> ErrorBudget:
        if self._budget is None:
            pairs = [
                (new, name)
                for group in self.session.groups
                for name in self.checks
                for _, new in self.pairs(group, name)
            ]
            self._budget = ErrorBudget(
                speeds=sum(len(self.speeds(*pair)) for pair in pairs),
                others=sum(max(1, len(self.memories(*pair))) + len(self.parts(*pair)) for pair in pairs),
                has_search=self.session.has_search,
                job_share=self.job_share,
                method=self.session.method,
            )
        return self._budget

    def costs(self, cell: str, benchmark: str, metric: Metric, number: int) -> Sequence[float]:
        values = self.samples[cell, benchmark, metric.name][number].values
        return [1 / value for value in values] if metric.higher_is_better else values

    def shared_rounds(
        self, old: str, new: str, benchmark: str, metric: Metric = TIME, quick: bool = False, control: bool = False
    ) -> list[int]:
        """The rounds that measured both cells, or their controls. A search's quick rounds count only on request."""
        other = self.samples[old, benchmark, metric.name]
        numbers = (number for number in self.samples[new, benchmark, metric.name] if number in other)
        return [n for n in numbers if self.rounds[n].control == control and (quick or not self.rounds[n].quick)]

    def threshold(self, cell: str, benchmark: str, metric: Metric) -> float:
        session, trial = self.session, self.trial(cell, benchmark)
        if metric.name in MEMORY:
            return rule_for(benchmark, session.thresholds, metric.name, is_main=False) or session.memory_threshold
        own = session.entry_thresholds.get(trial.entry) if trial else None
        return rule_for(benchmark, session.thresholds, metric.name) or own or session.threshold


def damaged(folder: RunFolder, cause: str) -> BadInput:
    return BadInput(f"{folder.path} is damaged: {cause}. Restore it from a copy.")


@contextmanager
def intact(folder: RunFolder) -> Iterator[None]:
    """Names the folder if its records do not fit together."""
    try:
        yield
    except Inconsistent as error:
        raise damaged(folder, str(error)) from None


def open_ledger(folder: RunFolder) -> Ledger:
    """Empty if the folder has no records yet."""
    with intact(folder):
        return Ledger(folder.read())


def read_ledger(
    folder: RunFolder, threshold: float | None = None, thresholds: Mapping[str, float] | None = None
) -> Ledger:
    """The ledger of an earlier run, judged with other thresholds if any are given."""
    folder.check_readable()
    ledger = open_ledger(folder)
    if not ledger.has_session:
        raise BadInput(f"{folder.path} holds no records. Run the command that made it again.")
    session = replace(ledger.session, thresholds={**ledger.session.thresholds, **(thresholds or {})})
    if threshold:
        command = f"{session.command} --threshold {100 * threshold:g}%"
        session = replace(session, threshold=threshold, has_default_threshold=False, command=command)
    ledger.session = session
    return ledger
