"""The loop: ask the policy for a pass, do its work and record it, until all is answered or the time is spent."""

import math
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import groupby

from bumpbench.study.model import NO_TIME
from bumpbench.study.results.findings import findings
from bumpbench.study.results.gate import has_regressed
from bumpbench.study.stats.error_budget import MOST_ROUNDS

from . import policy
from .grids import TrialTimes, small_cases_first
from .needs import Contest, Need, need_of, open_wholes
from .outlook import Outlook
from .passes import Pass
from .policy import Bid, Bidder, Rank
from .state import RunState
from .tasks import Task
from .workers import WorkerError

# The most cells whose processes are alive together: a baseline and its next candidates.
TOGETHER = 8


@dataclass(frozen=True)
class Offer:
    """The bid of the suite in that place, and the seconds that its next pass may take."""

    place: int
    bid: Bid
    seconds: float


@dataclass
class Scheduler:
    state: RunState
    deadline: float
    # For a search, which has many comparisons to make, and for `init`, which needs only the trials.
    most_rounds: int | None = None
    suites: Sequence[Bidder] = ()
    contests: list[Contest] = field(default_factory=list)
    # What the imports of the latest pass took, in all and for each of its benchmarks.
    import_seconds: float = 0.0
    imports_each: float = 0.0
    # What each trial took so far.
    trials: TrialTimes = field(default_factory=TrialTimes)
    _outlook: Outlook = field(default_factory=Outlook)
    _spent_on_suite: dict[int, float] = field(default_factory=lambda: defaultdict(float))

    @property
    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()

    def run(self, groups: Sequence[Sequence[str]], tasks: Sequence[Task], until_red: bool = False) -> bool:
        """Returns whether work is left. Given a later deadline and run again, it goes on where it was.

        With `until_red` it stops once something has regressed, so that a search can have the rest of the time.
        """
        self.contests = self.contests or [
            Contest((group[0], *group[first : first + TOGETHER - 1]), task)
            for group in groups
            for first in range(1, max(2, len(group)), TOGETHER - 1)
            for task in small_cases_first(tasks)
        ]
        waiting, self._outlook = len(self.contests) or 1, Outlook()
        with self.state.measuring():
            while True:
                needs = self._needs(waiting)
                if waiting != (waiting := len({id(need.contest) for need in needs}) or 1) and waiting == 1:
                    continue  # the last one may now have all the time
                if until_red and has_regressed(findings(self.state.ledger)):
                    break
                # Where no benchmark's work fits in the time left, the suites may have all of it.
                if not self._one_pass(needs, waiting) and not (needs and self._one_pass([], waiting)):
                    break
        for contest in self.contests:
            for cell in self.state.untried(contest.task, contest.group):
                if cell != contest.late_cell:
                    self.state.fail(contest.task, WorkerError(cell, "skipped", NO_TIME), final=False)
        if self.contests:
            self.state.progress.show("Measuring", 1, 1)
        return bool(needs) or any(suite.bid(math.inf) for suite in self.suites)

    def _one_pass(self, needs: Sequence[Need], waiting: int) -> bool:
        """Returns whether there was work that fits in the time left."""
        # The next pass may need fewer imports than the last did, and it must not be refused for those.
        imports = min(self.import_seconds, self.seconds_left / 2) if needs else 0.0
        offers = list(self._offers(needs))
        bids = [*(need.bid for need in needs), *(offer.bid for offer in offers)]
        chosen = sorted(policy.choose(bids, self.seconds_left, imports))
        for offer in (offers[place - len(needs)] for place in chosen if place >= len(needs)):
            began = time.monotonic()
            self.suites[offer.place].work(min(began + offer.seconds, self.deadline))
            self._spent_on_suite[offer.place] += time.monotonic() - began
        if work := [needs[place] for place in chosen if place < len(needs)]:
            self._foresee(needs, waiting)
            self._work(work, waiting)
        return bool(chosen)

    def _offers(self, needs: Sequence[Need]) -> Iterator[Offer]:
        """Each suite that is still open gets an equal part of the time, and the benchmarks get one between them."""
        left, spent = self.seconds_left, self._spent_on_suite
        bids = {place: bid for place, suite in enumerate(self.suites) if left > 0 and (bid := suite.bid(left))}
        benchmarks = [sum(contest.spent for contest in self.contests)] if needs else []
        for place in bids:
            others = [*benchmarks, *(spent[other] for other in bids if other != place)]
            seconds = policy.fair_part(left, spent[place], others)
            if seconds and (bid := self.suites[place].bid(seconds) if others else bids[place]):
                # A suite shortens its pass to fit, so its next one is never too long.
                yield Offer(place, Bid(bid.rank, 0.0, min(bid.total_seconds, seconds), bid.exposure), seconds)

    def _needs(self, waiting: int) -> list[Need]:
        share = policy.share(self.seconds_left, waiting)
        needs: list[Need | None] = []
        is_search = self.most_rounds is not None
        wholes = open_wholes(self.state, {tuple(contest.group) for contest in self.contests})
        for contest in self.contests:
            if self.state.untried(contest.task, contest.group):
                usual, spent = self.trials.expected(contest.task), self.trials.total
                bid = policy.trial_bid(usual, spent, self.seconds_left, contest.timed_out_after, waiting)
                needs.append(Need(contest, bid, contest.group))
            is_spent = math.isinf(self.deadline) and contest.attempts >= policy.MAX_ROUNDS and contest.spent > share
            if not is_spent and contest.attempts < (MOST_ROUNDS if self.most_rounds is None else self.most_rounds):
                needs.append(need_of(self.state, contest, wholes, share, self.imports_each, is_search))
        return list(filter(None, needs))

    def _foresee(self, needs: Sequence[Need], waiting: int) -> None:
        # Without a budget, no benchmark gets much more than its share or its rounds.
        most = policy.share(math.inf, waiting) if math.isinf(self.deadline) else math.inf
        seconds = sum(min(n.bid.total_seconds, max(most, policy.MAX_ROUNDS * n.bid.next_seconds)) for n in needs)
        # Those forecasts are hopeful. What has stayed open for long usually stays open for a good while yet.
        seconds = max(2 * seconds, sum(need.contest.spent for need in needs) / 2)
        is_known = all(need.bid.rank not in (Rank.UNTRIED, Rank.UNKNOWN) for need in needs)
        self._outlook.revise(seconds if is_known else math.inf, self.seconds_left)

    def _say(self, doing: str) -> None:
        done, left = self._outlook.now()
        self.state.progress.show("Measuring", done, 1, f"{done:.0%}, {doing}" if done else doing, left)

    def _work(self, needs: Sequence[Need], waiting: int) -> None:
        self.import_seconds = 0.0
        for _, same_cells in groupby(needs, key=lambda need: need.contest.group):
            with closing(Pass(self.state, self.deadline, waiting, self.trials, self._say)) as one:
                one.run(list(same_cells))
            self.import_seconds += one.processes.import_seconds
        self.imports_each = self.import_seconds / len(needs)
