"""Measuring in passes, each of which gives some benchmarks one round, until all are decided or the time is spent."""

import math
import statistics
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import groupby

from bumpbench.study.results.findings import compared_outputs
from bumpbench.study.stats.error_budget import MIN_ROUNDS

from . import trial as trials
from .contests import USUAL_ROUNDS, WORK_TO_IMPORTS, Contest, next_pass
from .pacing import first_length, next_plan, suite_scale
from .processes import Processes
from .rounds import measure_round
from .slicing import Overlap
from .state import RunState
from .tasks import Task
from .trial import Allotment, Tryout
from .workers import NO_TIME, OutOfTime, WorkerError

# Without a budget a comparison gets the first number of rounds, or up to the second while they fit in its part of
# CHEAP_SECONDS. With one, the user has said how long to go on, and the cap only keeps the folder finite.
MAX_ROUNDS, MAX_CHEAP_ROUNDS, CHEAP_SECONDS = 40, 320, 60
MAX_ROUNDS_WITH_BUDGET = 1000
# A side hangs if it has not answered after this long, and after this many times as long as it should take.
HANG_SECONDS, HANG_FACTOR = 5.0, 20
# Trials go on for at most this long, or a quarter of the budget, before the large changes found so far are settled.
LONGEST_STRETCH_SECONDS = 60
# A trial that takes this many times as long as the usual one waits for a second attempt.
DEAR_TRIAL = 10
# The least that a round is taken to cost when the budget is shared out.
LEAST_ROUND_SECONDS = 0.05
# In a search, the turns of a round take no longer than this, or than its start.
SEARCH_ROUND_SECONDS = 2.5


def _first_limit(tried: Sequence[Contest], count: int, left: float) -> float:
    """The seconds for the next of `count` trials. A few dear benchmarks must not use up the time of many cheap ones."""
    seen = [each.last for each in tried[-4 * USUAL_ROUNDS :] if each.rounds]
    if len(seen) < USUAL_ROUNDS:
        return min(max(2 * left / (count - len(tried)), left / 8), left / 3)
    return max(left / count, min(left / 8, DEAR_TRIAL * statistics.median(seen)))


@dataclass
class Scheduler:
    state: RunState
    deadline: float
    most_rounds: int | None = None  # in place of the usual caps

    def __post_init__(self) -> None:
        self.contests: list[Contest] = []
        self.import_seconds = 0.0  # of the latest pass

    @property
    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()

    def run(self, groups: Sequence[Sequence[str]], tasks: Sequence[Task]) -> bool:
        """Returns whether the budget ended it. Given a later deadline and run again, it goes on where it was."""
        self.contests = self.contests or [Contest(group, task) for group in groups for task in tasks]
        with self.state.measuring():
            self._go_broad()
            # Those that outran their part of the budget wait until the others have had half of the rest.
            retry_at = time.monotonic() + self.seconds_left / 2
            while True:
                waiting = self._open()
                chosen = next_pass(waiting, self.seconds_left, self.import_seconds)
                if (not chosen or time.monotonic() > retry_at) and self._try_again(others_wait=bool(chosen)):
                    continue
                if not chosen or not self._measure_all(chosen, waiting):
                    break
            for contest in self._untried():
                self._give_up(contest)
        self.state.progress.show("Measuring", len(self.contests), len(self.contests))
        return bool(self._untried() or self._open())

    def _go_broad(self) -> None:
        """Give every benchmark its trial. If that takes long, large changes are settled on the way."""
        stretch = min(self.seconds_left / 4, LONGEST_STRETCH_SECONDS)
        while fresh := [contest for contest in self._untried() if not contest.outran]:
            self._try_all(fresh, first=True, stretch=stretch)
            if any(not contest.outran for contest in self._untried()):
                self._settle_large(until=time.monotonic() + stretch / 2)

    def _settle_large(self, until: float) -> None:
        for _ in range(MIN_ROUNDS):
            waiting = self._open()
            large = [contest for contest in waiting if contest.looks_large]
            if large and time.monotonic() < until:
                self._measure_all(large, waiting, others=len(self._untried()))

    def _untried(self) -> list[Contest]:
        return [contest for contest in self.contests if self.state.untried(contest.task, contest.group)]

    def _open(self) -> list[Contest]:
        allowed = [contest for contest in self.contests if contest.rounds < self._cap(contest)]
        for contest in allowed:
            contest.update(self.state.ledger, self.state.built)
        return [contest for contest in allowed if contest.cells]

    def _cap(self, contest: Contest) -> int:
        if self.most_rounds or math.isfinite(self.deadline):
            return self.most_rounds or MAX_ROUNDS_WITH_BUDGET
        return MAX_CHEAP_ROUNDS if contest.spent < CHEAP_SECONDS / math.sqrt(len(self.contests)) else MAX_ROUNDS

    def _in_one_pass(
        self, contests: Sequence[Contest], step: Callable[[Contest, Processes, int], None], for_trials: bool = False
    ) -> None:
        """`step` also gets the number of contests that have had their turn."""
        done, spent = 0, 0.0
        for _, same_group in groupby(contests, key=lambda contest: contest.group):
            some = list(same_group)
            with closing(Processes([contest.task for contest in some], for_trials)) as processes:
                for contest in some:
                    step(contest, processes, done)
                    done += 1
            spent += processes.import_seconds
        self.import_seconds = spent

    def _try_all(self, contests: Sequence[Contest], first: bool, share: float = 1.0, stretch: float = math.inf) -> None:
        """Give them their trials. In the `first` attempt none may take much more than its part of the budget.

        After each `stretch` of seconds this ends if a large change has turned up.
        """
        since, paused = time.monotonic(), False

        def step(contest: Contest, processes: Processes, done: int) -> None:
            nonlocal since, paused
            # Ending the pass means paying for the imports again.
            if not paused and time.monotonic() - since > max(stretch, WORK_TO_IMPORTS * processes.import_seconds):
                since, paused = time.monotonic(), done > 0 and any(each.looks_large for each in self._open())
            if paused and self.seconds_left > 0:
                return
            self.state.progress.show("Trying", done, len(contests), contest.task.name)
            left = self.seconds_left
            part = left * share / (len(contests) - done)
            limit = _first_limit(contests[:done], len(contests), left) if first and len(self.contests) > 1 else part
            self._try(contest, processes, part, limit)

        if contests:
            self._in_one_pass(contests, step, for_trials=True)
            self.state.progress.show("Trying", len(contests), len(contests))

    def _try(self, contest: Contest, processes: Processes, part: float, limit: float) -> None:
        state, start, imports = self.state, time.monotonic(), processes.import_seconds
        cells = state.untried(contest.task, contest.group)
        is_whole_group = cells == [cell for cell in contest.group if cell in state.built]
        allotment = Allotment(
            deadline=start + limit,
            warm_seconds=min(trials.TRIAL_WARM_SECONDS * suite_scale(state), part / USUAL_ROUNDS / max(1, len(cells))),
            length=first_length(state) if is_whole_group else None,
            allowance=part / USUAL_ROUNDS,
            import_deadline=start + self.seconds_left / 2,
        )
        tryout = Tryout(state, state.as_tried(contest.task, contest.group), processes, allotment)
        try:
            if limit <= 0:
                raise OutOfTime
            tryout.run(cells)
        except OutOfTime:
            contest.silent, since = tryout.starting or (None, start)
            contest.outran = max(time.monotonic() - since, contest.outran, 1e-9)
            for cell in state.untried(contest.task, contest.group):
                state.fail(contest.task, WorkerError(cell, "skipped", NO_TIME))
        if tryout.round:
            seconds = sum(
                trial.start_seconds + trial.first_call
                for trial in state.ledger.trials(cells, contest.task.name).values()
            )
            contest.count(tryout.round, max(0.0, seconds - (processes.import_seconds - imports)))

    def _try_again(self, others_wait: bool) -> bool:
        """Try again those that ran out of time and can now be given much more. Returns whether there were any."""
        late, share = self._untried(), 0.5 if others_wait else 1.0
        again = [each for each in late if self.seconds_left * share / len(late) > 1.5 * each.outran]
        if not again and not others_wait:  # too little for all of them, but perhaps enough for one
            again = [each for each in late if self.seconds_left > 1.5 * each.outran][:1]
        self._try_all(again, first=False, share=share)
        return bool(again)

    def _give_up(self, contest: Contest) -> None:
        """A side that never answered, although another did so quickly, has failed."""
        others = self.state.ledger.trials(contest.group, contest.task.name)
        for cell, trial in others.items():
            took = trial.start_seconds + trial.first_call
            if contest.silent in self.state.untried(contest.task, contest.group) and contest.outran > max(
                HANG_SECONDS, HANG_FACTOR * took
            ):
                reason = f"no answer within {contest.outran:.0f} s, although {cell} answered in {took:.2g} s"
                self.state.fail(contest.task, WorkerError(contest.silent or "", "failed", reason))

    def _measure_all(self, chosen: Sequence[Contest], waiting: Sequence[Contest], others: int = 0) -> bool:
        """One pass. As many `others` will want time too. Returns whether any round fitted."""
        imports = self.import_seconds / len(chosen)

        def weight(contest: Contest) -> float:
            return contest.overhead + imports + LEAST_ROUND_SECONDS

        # Each round gets a part of the budget in proportion to what it costs to start.
        owed = sum(weight(each) * max(3, USUAL_ROUNDS - each.evidence) for each in waiting)
        owed *= 1 + others / len(waiting)
        stretch, before = self.seconds_left / owed, sum(each.attempts for each in chosen)
        forecast = sum(min(each.forecast, self._cap(each) - each.rounds) * (each.last + imports) for each in waiting)

        def step(contest: Contest, processes: Processes, done: int) -> None:
            if contest.last >= self.seconds_left or any(cell not in self.state.built for cell in contest.cells):
                return
            detail, total = f"{contest.task.name}, round {contest.rounds + 1}", len(self.contests)
            self.state.progress.show("Measuring", total - len(waiting), total, detail, min(forecast, self.seconds_left))
            allowance = weight(contest) * max(stretch - 1, 0.5)
            if self.most_rounds:  # a search has many comparisons to make, and is after large changes
                allowance = min(allowance, max(weight(contest), SEARCH_ROUND_SECONDS))
            self._measure(contest, processes, min(allowance, self.seconds_left / 2), imports, len(waiting) > 1)

        self._in_one_pass(chosen, step)
        return sum(each.attempts for each in chosen) > before

    def _outputs_differ(self, contest: Contest) -> bool:
        ledger, name = self.state.ledger, contest.task.name
        return any(compared_outputs(ledger, *pair, name)[0] == "differs" for pair in ledger.pairs(contest.group, name))

    def _measure(
        self, contest: Contest, processes: Processes, allowance: float, imports: float, others_wait: bool
    ) -> None:
        state, start, imported = self.state, time.monotonic(), processes.import_seconds
        how, task = next_plan(state, contest, allowance, imports), state.as_tried(contest.task, contest.cells)
        usual = max(contest.last, how.seconds)
        hang = HANG_SECONDS + HANG_FACTOR * usual
        limit = min(self.seconds_left, max(hang, self.seconds_left / 3) if others_wait else math.inf)
        # A second process's output shows whether it varies within a cell.
        outputs = contest.evidence < 2 and not contest.warm_calls
        if outputs and how.warm and self._outputs_differ(contest):
            # Each side may have made its own random input and kept it in a file. In new folders that shows.
            task = replace(task, scratch="second")
        contest.attempts += 1
        try:
            record = measure_round(
                [state.built[cell] for cell in contest.cells], task, how, outputs, start + limit, processes
            )
        except Overlap as overlap:
            state.forbid_overlap(task, contest.cells, str(overlap))
        except WorkerError as error:
            state.fail(task, error)
        except OutOfTime as late:
            if late.cell and limit >= hang:
                reason = f"no answer within {limit:.0f} s, although its earlier rounds took {usual:.2g} s"
                state.fail(task, WorkerError(late.cell, "failed", reason))
            contest.last = max(contest.last, limit)
        else:
            state.record(record)
            timed = sum(sum(side.seconds) for side in record.cells.values())
            contest.count(record, record.elapsed - timed - (processes.import_seconds - imported))
