"""The loop: ask the policy for a pass, do its work and record it, until all is answered or the time is spent."""

import math
import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import groupby

from bumpbench.study.model import NO_TIME
from bumpbench.study.stats.error_budget import MOST_ROUNDS

from . import policy
from .grids import TrialTimes, small_cases_first
from .needs import Contest, Need, need_of
from .passes import Pass
from .policy import Rank
from .state import RunState
from .tasks import Task
from .workers import WorkerError

# The most cells whose processes are alive together: a baseline and its next candidates.
TOGETHER = 8


@dataclass
class Scheduler:
    state: RunState
    deadline: float
    # For a search, which has many comparisons to make, and for `init`, which needs only the trials.
    most_rounds: int | None = None
    contests: list[Contest] = field(default_factory=list)
    # What the imports of the latest pass took, in all and for each of its benchmarks.
    import_seconds: float = 0.0
    imports_each: float = 0.0
    # What each trial took so far, and the most contests that have been finished at once.
    trials: TrialTimes = field(default_factory=TrialTimes)
    finished: int = 0
    _ends_at: float = math.inf

    @property
    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()

    def run(self, groups: Sequence[Sequence[str]], tasks: Sequence[Task]) -> bool:
        """Returns whether the budget ended it. Given a later deadline and run again, it goes on where it was."""
        self.contests = self.contests or [
            Contest((group[0], *group[first : first + TOGETHER - 1]), task)
            for group in groups
            for first in range(1, max(2, len(group)), TOGETHER - 1)
            for task in small_cases_first(tasks)
        ]
        waiting = len(self.contests) or 1
        with self.state.measuring():
            while needs := self._needs(waiting):
                if waiting != (waiting := len({id(need.contest) for need in needs})) and waiting == 1:
                    continue  # the last one may now have all the time
                # The next pass may need fewer imports than the last did, and it must not be refused for those.
                imports = min(self.import_seconds, self.seconds_left / 2)
                chosen = policy.choose([need.bid for need in needs], self.seconds_left, imports)
                if not chosen:
                    break
                self._show(needs, waiting)
                self._work([needs[place] for place in sorted(chosen)], waiting)
        for contest in self.contests:
            for cell in self.state.untried(contest.task, contest.group):
                if cell != contest.late_cell:
                    self.state.fail(contest.task, WorkerError(cell, "skipped", NO_TIME), final=False)
        self.state.progress.show("Measuring", len(self.contests), len(self.contests))
        return bool(needs)

    def _needs(self, waiting: int) -> list[Need]:
        share = policy.share(self.seconds_left, waiting)
        needs: list[Need | None] = []
        for contest in self.contests:
            if self.state.untried(contest.task, contest.group):
                usual, spent = self.trials.expected(contest.task), self.trials.total
                bid = policy.trial_bid(usual, spent, self.seconds_left, contest.timed_out_after, waiting)
                needs.append(Need(contest, bid, contest.group))
            is_spent = math.isinf(self.deadline) and contest.attempts >= policy.MAX_ROUNDS and contest.spent > share
            if not is_spent and contest.attempts < (MOST_ROUNDS if self.most_rounds is None else self.most_rounds):
                needs.append(need_of(self.state, contest, share, self.imports_each, self.most_rounds is not None))
        return list(filter(None, needs))

    def _show(self, needs: Sequence[Need], waiting: int) -> None:
        self.finished = max(self.finished, len(self.contests) - waiting)
        # Without a budget, no benchmark gets much more than its share or its rounds.
        most = policy.share(math.inf, waiting) if math.isinf(self.deadline) else math.inf
        forecast = sum(min(n.bid.total_seconds, max(most, policy.MAX_ROUNDS * n.bid.next_seconds)) for n in needs)
        is_known = all(need.bid.rank not in (Rank.UNTRIED, Rank.UNKNOWN) for need in needs)
        self._ends_at = time.monotonic() + min(forecast if is_known else math.inf, self.seconds_left)

    def _say(self, doing: str) -> None:
        left = max(0.0, self._ends_at - time.monotonic())
        self.state.progress.show("Measuring", self.finished, len(self.contests), doing, left if left < math.inf else 0)

    def _work(self, needs: Sequence[Need], waiting: int) -> None:
        self.import_seconds = 0.0
        for _, same_cells in groupby(needs, key=lambda need: need.contest.group):
            with closing(Pass(self.state, self.deadline, waiting, self.trials, self._say)) as one:
                one.run(list(same_cells))
            self.import_seconds += one.processes.import_seconds
        self.imports_each = self.import_seconds / len(needs)
