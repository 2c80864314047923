"""Which round comes next: one comparison group at a time, until each is decided or the time is spent."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from bumpbench.study.model import TIME
from bumpbench.study.stats.error_budget import MIN_ROUNDS
from bumpbench.study.stats.sequential import is_uneven

from .plan import Plan, plan
from .rounds import measure_round
from .state import RunState
from .tasks import Task
from .workers import OutOfTime, WorkerError

# The cap on a comparison's rounds: the first number, or up to the second while they stay within that many seconds.
MAX_ROUNDS, MAX_CHEAP_ROUNDS, CHEAP_SECONDS = 40, 120, 60
# With a budget the user has said how long to go on, and this only keeps the folder finite.
MAX_ROUNDS_WITH_BUDGET = 1000
USUAL_ROUNDS = 10


@dataclass
class Contest:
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
    state: RunState
    deadline: float
    most_rounds: int | None = None  # in place of the usual caps

    def run(self, groups: Sequence[Sequence[str]], tasks: Sequence[Task]) -> bool:
        """Returns whether the budget ended it."""
        contests = [Contest(group, task) for task in tasks for group in groups]
        for contest in contests:
            self._update(contest)
        total = sum(bool(contest.cells) for contest in contests)
        cut_short = False
        while waiting := [contest for contest in contests if contest.cells]:
            # Under a budget all get their first rounds before any gets more. Otherwise each is finished in turn.
            contest = min(waiting, key=self._claim) if self.budgeted else waiting[0]
            how = self._plan(contest, waiting)
            self._show(contest, waiting, total, how)
            try:
                if time.monotonic() + (contest.last or how.seconds) > self.deadline and contest.rounds:
                    raise OutOfTime
                self._measure(contest, how)
            except OutOfTime:
                contest.cells, cut_short = [], True
        self.state.progress.show("Measuring", total, total)
        return cut_short

    @property
    def budgeted(self) -> bool:
        return math.isfinite(self.deadline)

    def _measured(self, contest: Contest, cell: str) -> int:
        return len(self.state.ledger.samples[cell, contest.task.name, TIME.name])

    def _claim(self, contest: Contest) -> tuple[int, float]:
        return min(MIN_ROUNDS, *(self._measured(contest, cell) for cell in contest.cells)), contest.spent

    def _update(self, contest: Contest) -> None:
        ledger, name = self.state.ledger, contest.task.name
        needs: dict[str, int] = {}
        pairs = [pair for pair in ledger.pairs(contest.group, name) if all(cell in self.state.built for cell in pair)]
        for old, new in pairs:
            shared = set(ledger.speeds(old, name))
            for metric in (metric for metric in ledger.speeds(new, name) if metric in shared):
                judgement = ledger.judge(old, new, name, metric)
                if judgement is None or judgement.verdict == "inconclusive":
                    done = judgement.rounds if judgement else 0
                    wanted = judgement.rounds_needed if judgement and done >= MIN_ROUNDS else USUAL_ROUNDS
                    needs[old] = needs[new] = max(needs.get(old, 0), (wanted or done + MAX_ROUNDS) - done)
        if not pairs:  # nothing to compare with, but the figure is still wanted
            alone = [cell for cell in contest.group if cell in self.state.built and ledger.runs(cell, name)]
            needs = {cell: left for cell in alone if (left := MIN_ROUNDS - self._measured(contest, cell)) > 0}
        cheap = contest.last and contest.spent < CHEAP_SECONDS and contest.last * MAX_ROUNDS < CHEAP_SECONDS
        cap = MAX_ROUNDS_WITH_BUDGET if self.budgeted else MAX_CHEAP_ROUNDS if cheap else MAX_ROUNDS
        left = (self.most_rounds or cap) - contest.rounds
        contest.cells = list(needs) if left > 0 else []
        contest.forecast = min(left, max(needs.values(), default=0))

    def _plan(self, contest: Contest, waiting: Sequence[Contest]) -> Plan:
        owed = sum(max(1, MIN_ROUNDS - self._measured(other, other.cells[-1])) for other in waiting)
        trials = self.state.ledger.trials(contest.cells, contest.task.name)
        for cell, trial in trials.items():
            # A noisy spell in the trial looks like warm-up. Where two rounds both saw less, it was one.
            if len(seen := contest.warm_calls.get(cell, ())) > 1:
                trials[cell] = replace(trial, warm_calls=min(trial.warm_calls, max(seen[:2])))
        known = [
            self.state.ledger.evidence(contest.cells[0], new, contest.task.name, TIME) for new in contest.cells[1:]
        ]
        threshold = self.state.ledger.threshold(contest.cells[0], contest.task.name, TIME)
        brief = all(len(rounds) >= MIN_ROUNDS and not is_uneven(rounds, threshold) for rounds in known)
        return plan(
            contest.task, trials, self.state.matrix.schedule, (self.deadline - time.monotonic()) / owed / 2, brief
        )

    def _measure(self, contest: Contest, how: Plan) -> None:
        built_cells = [self.state.built[cell] for cell in contest.cells]
        first = any(not self._measured(contest, cell) for cell in contest.cells)
        try:
            record = measure_round(built_cells, contest.task, how, outputs=first, deadline=self.deadline)
        except WorkerError as error:
            self.state.fail(contest.task, error)
        else:
            self.state.record(record)
            for cell, side in record.cells.items():
                contest.warm_calls.setdefault(cell, []).append(side.warm_calls or 0)
            contest.rounds, contest.spent, contest.last = (
                contest.rounds + 1,
                contest.spent + record.elapsed,
                record.elapsed,
            )
        self._update(contest)

    def _show(self, contest: Contest, waiting: Sequence[Contest], total: int, how: Plan) -> None:
        left = sum(other.forecast * (other.last or contest.last or how.seconds) for other in waiting)
        detail = f"{contest.task.name}, round {self._measured(contest, contest.cells[-1]) + 1}"
        self.state.progress.show(
            "Measuring", total - len(waiting), total, detail, min(left, self.deadline - time.monotonic())
        )
