"""One pass: a piece of work for each of some benchmarks, in processes that do their imports once."""

import random
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from bumpbench.study.judge.code import changed_packages
from bumpbench.study.model import NO_TIME, TIME
from bumpbench.study.results.compared import compared_outputs

from . import policy
from .grids import TrialTimes, grid_of
from .needs import Contest, Need
from .plan import Plan
from .processes import Processes, Start
from .rounds import Clash, Limit, measure_sides
from .sides import Side, round_of
from .state import RunState
from .trial import Tryout
from .workers import OutOfTime, WorkerError

# A side hangs if it has not answered after this long, plus this many times as long as it should take.
HANG_SECONDS, HANG_FACTOR = 5.0, 20


@dataclass
class Step:
    """A round or a control. Without a plan, a trial."""

    need: Need
    how: Plan | None
    start: Start
    # The sides that are measured so far. None once it has been given up.
    sides: dict[str, Side] | None = field(default_factory=dict)
    # Whether a side has had its trial, so that the others must have theirs.
    is_begun: bool = False


@dataclass
class Pass:
    state: RunState
    deadline: float
    # How many benchmarks share the time that is left, and what each trial has taken so far.
    waiting: int
    trials: TrialTimes
    say: Callable[[str], None]
    # Its rounds only steer a search.
    quick: bool = False
    processes: Processes = field(default_factory=Processes)

    def __post_init__(self) -> None:
        # Trials get a quarter of the time, and then the policy may turn to a suspect among them.
        self._for_trials = (self.deadline - time.monotonic()) / 4
        # By grid, what its trials have taken in this pass.
        self._tried: dict[str, float] = {}
        self._has_first_trials = False

    def _may_try(self, contest: Contest) -> bool:
        """No grid goes on beyond its part of the trials' time. The first of a pass may always be tried."""
        if contest.timed_out_after:  # it may take half of all the time, so it waits until the others have had theirs
            return not self._has_first_trials
        allowed = max(self._for_trials, policy.WORK_TO_IMPORTS * self.processes.import_seconds)
        is_fair = self._tried[grid_of(contest.task)] <= allowed / len(self._tried)
        return is_fair and sum(self._tried.values()) <= allowed

    def close(self) -> None:
        self.processes.close()

    def _steps(self, needs: Sequence[Need]) -> list[Step]:
        """Controls are not forked, so they come last. The first benchmark in any process has that to itself."""
        keys = list(dict.fromkeys(need.contest.task.imports_key for need in needs))
        work = [(need, how) for need in needs for how in need.plans]
        work.sort(
            key=lambda w: (keys.index(w[0].contest.task.imports_key), bool(w[1] and w[1].control), not w[0].own_process)
        )
        last = {need.contest.task.imports_key: place for place, (need, _) in enumerate(work)}
        steps, shares = [], self.state.ledger.session.method >= 3
        for place, (need, how) in enumerate(work):
            may_fork = place < last[need.contest.task.imports_key] and not (how and how.control)
            may_share = shares and not (need.own_process or need.contest.needs_own_process)
            steps.append(Step(need, how, Start(may_fork, may_share, traced=not how and self._can_trace(need))))
        return steps

    def _can_trace(self, need: Need) -> bool:
        ledger, (old, *others) = self.state.ledger, need.contest.group
        if self.quick or ledger.session.method < 3 or need.contest.task.is_command:
            return False
        return any(
            changed_packages(ledger, old, new) is not None for new in others if {old, new} <= {*self.state.built}
        )

    def _is_resident(self, step: Step) -> bool:
        """Before its trial nobody knows whether a benchmark uses the GPU, so where there is one the sides try apart."""
        if step.how:
            return step.how.resident
        schedule = self.state.matrix.schedule
        is_apart = schedule == "processes" or (schedule == "auto" and self.state.has_gpu)
        return not is_apart and not step.need.contest.timed_out_after

    def run(self, needs: Sequence[Need]) -> None:
        steps, self.state.pass_number = self._steps(needs), len(self.state.ledger.rounds)
        self._tried = {grid_of(step.need.contest.task): 0.0 for step in steps if not step.how}
        self._has_first_trials = any(not (step.how or step.need.contest.timed_out_after) for step in steps)
        apart = [step for step in steps if not self._is_resident(step)]
        for step in [step for step in steps if self._is_resident(step)]:
            self._do(step, step.need.cells)
        # One cell goes on for as long as its process can run further benchmarks. Then the others do the same ones.
        while apart:
            group, batch = apart[0].need.contest.group, list[Step]()
            late = apart[0].need.contest.late_cell
            first, *others = sorted(random.sample(group, len(group)), key=lambda cell: cell == late)
            while apart and (not batch or (self.processes.is_used(first) and apart[0].need.contest.task.can_share)):
                batch.append(apart.pop(0))
                self._do(batch[-1], [first])
            for cell in others:
                for step in batch:
                    self._do(step, [cell])

    def _do(self, step: Step, cells: Sequence[str]) -> None:
        contest, began, imported = step.need.contest, time.monotonic(), self.processes.import_seconds
        cells = [cell for cell in cells if cell in step.need.cells and cell in self.state.built]
        if not cells or step.sides is None or began >= self.deadline:
            return
        if step.how:
            self._measure(step, step.how, cells)
        elif step.is_begun or self._may_try(contest):
            self._try(step, cells)
            took, step.is_begun = time.monotonic() - began - (self.processes.import_seconds - imported), True
            self.trials.add(contest.task, took)
            self._tried[grid_of(contest.task)] += took
        contest.spent += time.monotonic() - began

    def _try(self, step: Step, cells: Sequence[str]) -> None:
        state, contest, began, imported = self.state, step.need.contest, time.monotonic(), self.processes.import_seconds
        task, left = state.as_tried(contest.task, contest.group), self.deadline - began
        self.say(f"{task.name}, trial")
        seconds = policy.trial_seconds(left, self.waiting, self.trials.median, bool(contest.timed_out_after))
        limit = Limit(min(began + seconds, self.deadline), self.deadline)
        tryout = Tryout(state, self.processes, task, step.start, limit, policy.share(left, self.waiting))
        try:
            if len(cells) > 1:
                tryout.together([c for c in cells if state.untried(task, [c]) or state.ledger.runs(c, task.name)])
            else:
                tryout.alone(cells[0])
        except OutOfTime as late:
            took = time.monotonic() - began - (self.processes.import_seconds - imported)
            contest.timed_out_after, contest.late_cell = max(contest.timed_out_after, took, 1e-3), late.cell
            if late.cell and state.untried(task, [late.cell]):
                state.fail(task, self._lateness(step, late.cell, took), final=False)

    def _lateness(self, step: Step, cell: str, seconds: float) -> WorkerError:
        """A side that never answered, although another did so quickly, has failed."""
        for other, trial in self.state.ledger.trials(step.need.cells, step.need.contest.task.name).items():
            took = trial.start_seconds + trial.first_call
            if seconds > max(HANG_SECONDS, HANG_FACTOR * took):
                reason = f"no answer within {seconds:.0f} s, although {other} answered in {took:.2g} s"
                return WorkerError(cell, "failed", reason)
        return WorkerError(cell, "skipped", NO_TIME)

    def _measure(self, step: Step, how: Plan, cells: Sequence[str]) -> None:
        state, contest, everyone, began = self.state, step.need.contest, step.need.cells, time.monotonic()
        ledger, task, usual = state.ledger, state.as_tried(contest.task, everyone), step.need.bid.next_seconds
        done = min(len(ledger.samples[cell, task.name, TIME.name]) for cell in everyone)
        self.say(f"{task.name}, {'control' if how.control else f'round {done + 1}'}")
        # A second process's output shows whether it varies within a cell.
        is_second = done < 2 or (step.need.own_process and any(len(ledger.outputs[c, task.name]) < 2 for c in everyone))
        if is_second and any(compared_outputs(ledger, everyone[0], c, task.name)[0] == "differs" for c in everyone[1:]):
            # Each side may have made its own random input and kept it in a file. In new folders that shows.
            task = replace(task, scratch="second") if how.warm else task
        hang = HANG_SECONDS + HANG_FACTOR * usual
        limit = Limit(min(began + max(hang, (self.deadline - began) / 3), self.deadline), self.deadline)
        sides, step.sides, built = step.sides or {}, None, [state.built[cell] for cell in cells]
        contest.attempts += not sides and not (how.control and len(step.need.plans) > 1)
        if not all(ledger.runs(cell, task.name) for cell in everyone):  # it failed earlier in this pass
            return
        try:
            sides |= measure_sides(self.processes, built, task, how, step.start, limit, is_second, has_run=done > 0)
        except (Clash, WorkerError) as error:
            self._blame(step, error)
        except OutOfTime as late:
            if late.cell and limit.deadline - began >= hang:
                reason = f"no answer within {limit.deadline - began:.0f} s, although its rounds took {usual:.2g} s"
                state.fail(task, WorkerError(late.cell, "failed", reason))
        else:
            step.sides = sides
            if len(sides) == len(everyone):
                state.record(replace(round_of(task, how, sides), quick=self.quick))

    def _blame(self, step: Step, error: Clash | WorkerError) -> None:
        """A failure is the benchmark's own only when no earlier benchmark and no other side can have caused it."""
        contest = step.need.contest
        if self.processes.shared and not (isinstance(error, WorkerError) and error.its_own):
            contest.needs_own_process = True
        elif isinstance(error, Clash):
            self.state.keep_apart(contest.task, step.need.cells, str(error))
        else:
            self.state.fail(contest.task, error)
