"""Which round comes next: one comparison group at a time, until each is decided or the time is spent."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from bumpbench.study.model import Record
from bumpbench.study.progress import Progress
from bumpbench.study.stats.sequential import MIN_ROUNDS, is_uneven
from bumpbench.study.store.ledger import TIME, Ledger

from .rounds import Plan, measure_round, plan
from .tasks import Task
from .workers import OutOfTime, Subject, WorkerError

# The cap on a comparison's rounds: the first number, or up to the second while they stay within that many seconds.
MAX_ROUNDS, MAX_CHEAP_ROUNDS, CHEAP_SECONDS = 40, 120, 60
# With a budget the user has said how long to go on, and this only keeps the folder finite.
MAX_ROUNDS_WITH_BUDGET = 1000
USUAL_ROUNDS = 10


@dataclass
class Job:
    """One benchmark in one group of cells."""

    group: Sequence[str]
    task: Task
    rounds: int = 0  # since the run was last started
    spent: float = 0.0
    last: float | None = None  # seconds that its latest round took
    cells: list[str] = field(default_factory=list)  # that its next round measures
    # By cell: the calls of warm-up that each of the first rounds needed.
    warm_calls: dict[str, list[int]] = field(default_factory=dict)
    forecast: int = 0  # rounds to go


@dataclass
class Scheduler:
    ledger: Ledger
    subjects: Mapping[str, Subject]
    record: Callable[[Record], None]
    fail: Callable[[Task, WorkerError], None]
    progress: Progress
    schedule: str
    deadline: float
    most_rounds: int | None = None  # in place of the usual caps

    def run(self, groups: Sequence[Sequence[str]], tasks: Sequence[Task]) -> bool:
        """Returns whether the budget ended it."""
        jobs = [Job(group, task) for task in tasks for group in groups]
        for job in jobs:
            self._update(job)
        total = sum(bool(job.cells) for job in jobs)
        cut_short = False
        while waiting := [job for job in jobs if job.cells]:
            # Under a budget every job gets its first rounds before any gets more. Otherwise each is finished in turn.
            job = min(waiting, key=self._claim) if self.budgeted else waiting[0]
            how = self._plan(job, waiting)
            self._show(job, waiting, total, how)
            try:
                if time.monotonic() + (job.last or how.seconds) > self.deadline and job.rounds:
                    raise OutOfTime
                self._measure(job, how)
            except OutOfTime:
                job.cells, cut_short = [], True
        self.progress.show("Measuring", total, total)
        return cut_short

    @property
    def budgeted(self) -> bool:
        return math.isfinite(self.deadline)

    def _measured(self, job: Job, cell: str) -> int:
        return len(self.ledger.samples[cell, job.task.name, TIME.name])

    def _claim(self, job: Job) -> tuple[int, float]:
        return min(MIN_ROUNDS, *(self._measured(job, cell) for cell in job.cells)), job.spent

    def _update(self, job: Job) -> None:
        ledger, name = self.ledger, job.task.name
        needs: dict[str, int] = {}
        pairs = [pair for pair in ledger.pairs(job.group, name) if all(cell in self.subjects for cell in pair)]
        for old, new in pairs:
            shared = set(ledger.speeds(old, name))
            for metric in (metric for metric in ledger.speeds(new, name) if metric in shared):
                judgement = ledger.judge(old, new, name, metric)
                if judgement is None or judgement.verdict == "inconclusive":
                    done = judgement.rounds if judgement else 0
                    wanted = judgement.rounds_needed if judgement and done >= MIN_ROUNDS else USUAL_ROUNDS
                    needs[old] = needs[new] = max(needs.get(old, 0), (wanted or done + MAX_ROUNDS) - done)
        if not pairs:  # nothing to compare with, but the figure is still wanted
            alone = [cell for cell in job.group if cell in self.subjects and ledger.runs(cell, name)]
            needs = {cell: left for cell in alone if (left := MIN_ROUNDS - self._measured(job, cell)) > 0}
        cheap = job.last and job.spent < CHEAP_SECONDS and job.last * MAX_ROUNDS < CHEAP_SECONDS
        cap = MAX_ROUNDS_WITH_BUDGET if self.budgeted else MAX_CHEAP_ROUNDS if cheap else MAX_ROUNDS
        left = (self.most_rounds or cap) - job.rounds
        job.cells = list(needs) if left > 0 else []
        job.forecast = min(left, max(needs.values(), default=0))

    def _plan(self, job: Job, waiting: Sequence[Job]) -> Plan:
        owed = sum(max(1, MIN_ROUNDS - self._measured(other, other.cells[-1])) for other in waiting)
        checks = {cell: dict(self.ledger.check(cell, job.task.name)) for cell in job.cells}
        for cell, check in checks.items():
            # A noisy spell in the trial looks like warm-up. Where two rounds both saw less, it was one.
            if len(seen := job.warm_calls.get(cell, ())) > 1:
                check["warm_calls"] = min(check["warm_calls"], max(seen[:2]))
        known = [self.ledger.evidence(job.cells[0], new, job.task.name, TIME) for new in job.cells[1:]]
        threshold = self.ledger.threshold(job.cells[0], job.task.name, TIME)
        brief = all(len(rounds) >= MIN_ROUNDS and not is_uneven(rounds, threshold) for rounds in known)
        return plan(job.task, checks, self.schedule, (self.deadline - time.monotonic()) / owed / 2, brief)

    def _measure(self, job: Job, how: Plan) -> None:
        subjects = [self.subjects[cell] for cell in job.cells]
        first = any(not self._measured(job, cell) for cell in job.cells)
        try:
            record = measure_round(subjects, job.task, how, outputs=first, deadline=self.deadline)
        except WorkerError as error:
            self.fail(job.task, error)
        else:
            self.record(record)
            for cell, side in record["cells"].items():
                job.warm_calls.setdefault(cell, []).append(side.get("warm_calls", 0))
            job.rounds, job.spent, job.last = job.rounds + 1, job.spent + record["elapsed"], record["elapsed"]
        self._update(job)

    def _show(self, job: Job, waiting: Sequence[Job], total: int, how: Plan) -> None:
        left = sum(other.forecast * (other.last or job.last or how.seconds) for other in waiting)
        detail = f"{job.task.name}, round {self._measured(job, job.cells[-1]) + 1}"
        self.progress.show(
            "Measuring", total - len(waiting), total, detail, min(left, self.deadline - time.monotonic())
        )
