"""The sampler for a project's tests, and the choice of what a search goes after."""

import math
import statistics
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from bumpbench.matrix.model import Cell
from bumpbench.study.measure.experiment import Experiment
from bumpbench.study.measure.policy import Rank
from bumpbench.study.measure.suite.plan import Job, overhead, with_context
from bumpbench.study.measure.suite.suites import Suite
from bumpbench.study.measure.tasks import Task
from bumpbench.study.measure.workers import OutOfTime
from bumpbench.study.model import COUNTS, TIME, Comparison, Metric, Output
from bumpbench.study.results.suites import UNITS
from bumpbench.study.stats.error_budget import FIRST_LOOK
from bumpbench.study.stats.sequential import Judgement
from bumpbench.study.store.suite_records import PassSide, Purpose
from bumpbench.study.suites.comparisons import SHORT_SUITE, Judged
from bumpbench.study.suites.estimates import ESTIMATOR
from bumpbench.study.suites.history import Fate

from .live import MOST_ROUNDS, LiveSampler
from .sampler import QUICK_ROUNDS, Lost

# Where a whole suite is slower, each pass of a search samples it for this long.
SAMPLE_SECONDS = 5.0


class SuiteSampler(LiveSampler):
    """One comparison of a project's tests. Each pass runs only the tests that stand behind it."""

    def __init__(self, experiment: Experiment, suite: Suite, found: Comparison, tests: Sequence[str] | None) -> None:
        """`tests` is None for the whole suite."""
        super().__init__(experiment, found.benchmark, Metric(found.metric, UNITS[found.metric]))
        self.suite, self.found, self.tests = suite, found, tests

    @property
    def task(self) -> Task:
        return Task(self.benchmark, self.suite.entry)

    def _judged(self, old: str, new: str) -> Judged:
        return self.experiment.contest(self.suite, old, new).judged

    def _sides(self, cell: str) -> Iterator[PassSide]:
        for (entry, *cells), passes in self.ledger.passes.items():
            if entry == self.suite.name and cell in cells:
                yield from (each.sides[cells.index(cell)] for each in passes)

    def cut(self, cell: str) -> float:
        return math.log1p(self.found.threshold or 0)

    def trouble(self, cell: str) -> str | None:
        sides = list(self._sides(cell))
        if sides and not any(test in side.passed for side in sides for test in self.tests or side.passed):
            return f"failed: {sides[-1].stopped or next(iter(sides[-1].failed.values()), 'its tests do not pass')}"
        return super().trouble(cell)

    def working(self, cells: Sequence[Cell]) -> list[bool]:
        """A cell's tests are first run when it is compared, so it may yet be lost."""
        self.build(cells)
        return [not self.trouble(cell.id) for cell in cells]

    def used(self, cell: str) -> Sequence[str]:
        known = [side.used for side in self._sides(cell) if side.used is not None]
        return sorted({name for names in known for name in names} or self.packages(cell))

    def ran(self, old: str, new: str) -> Sequence[str]:
        return ()

    def _pass(self, old: str, new: str, purpose: Purpose) -> None:
        state, contest = self.experiment.state, self.experiment.contest(self.suite, old, new)
        first = self._judged(self.found.baseline, self.found.candidate).history
        start = overhead(first)
        if state.seconds_left <= start:
            raise OutOfTime
        tests = None if self.tests is None else with_context(first, self.tests)
        seconds = math.inf if tests else min(max(2 * start, SAMPLE_SECONDS), state.seconds_left - start)
        avoided = first.tests(Fate.UNFINISHED, Fate.BROKEN)
        with state.measuring():
            contest.do(Job(purpose, Rank.SUSPECT, seconds, first.why_apart, tests, avoided=avoided), state.deadline)
        if self.trouble(old) or self.trouble(new):
            raise Lost if state.seconds_left > 0 else OutOfTime

    def _cost(self, side: PassSide, tests: Iterable[str]) -> float:
        if self.found.scope == "startup":
            return side.startup or 0.0
        if self.metric.name in COUNTS:
            return max(1, sum(getattr(side.passed[test], self.metric.name) for test in tests))
        return sum(side.passed[test].seconds + side.passed[test].shared * (self.tests is None) for test in tests)

    def quick_changes(self, old: str, new: str, cut: float) -> list[float]:
        changes = []
        for before, after in (each.sides for each in self.ledger.passes.get((self.suite.name, old, new), ())):
            tests = [test for test in self.tests or before.passed if test in before.passed and test in after.passed]
            if all(costs := [self._cost(side, tests) for side in (before, after)]) and not before.repeated:
                changes.append(math.log(costs[1] / costs[0]))
        return changes

    def measure_quickly(self, cells: Sequence[str], rounds: int = QUICK_ROUNDS[0]) -> None:
        for old, new in pairwise(cells):
            for _ in range(rounds - len(self.quick_changes(old, new, 0))):
                self._pass(old, new, "quick")

    def output(self, old: str, new: str) -> Output:
        return "unchecked"

    def judgement(self, old: str, new: str) -> Judgement | None:
        for each in self._judged(old, new).comparisons:
            if (each.benchmark, each.metric) == (self.benchmark, self.metric.name):
                figures = each.rounds, each.cost_ratio, each.low, each.high
                return Judgement(each.verdict, each.estimator, *figures, not_slower=each.not_slower)
        # A count that does not change, or a part that is too short to time, has no comparison.
        changes = self.quick_changes(old, new, 0)
        is_same = len(changes) >= FIRST_LOOK and abs(statistics.median(changes)) < self.cut(new)
        return Judgement("same", ESTIMATOR, len(changes), math.exp(statistics.median(changes))) if is_same else None

    def compare(self, old: str, new: str) -> Judgement:
        is_own = (old, new) in self.ledger.session.groups
        for _ in range(0 if is_own else MOST_ROUNDS):
            if (found := self.judgement(old, new)) and (found.verdict != "inconclusive" or found.not_slower):
                break
            self._pass(old, new, "sample" if self.found.scope == "suite" else "open")
        changes = self.quick_changes(old, new, 0) or [0.0]
        unsure = Judgement("inconclusive", ESTIMATOR, len(changes), math.exp(statistics.median(changes)))
        return self.judgement(old, new) or unsure


def is_start_up(judged: Judged, found: Comparison) -> bool:
    """A whole that is too short to time alone includes start-up, which is then most of it."""
    if found.scope != "suite" or judged.history.tests(Fate.UNSEEN):
        return found.scope == "startup"
    last = [judged.history.stories[test].pairs[-1] for test in judged.timed]
    return found.baseline_value > 2 * sum(each.old.seconds + each.old.shared for each in last) + SHORT_SUITE / 4


def suite_samplers(experiment: Experiment, suite: Suite, old: str, new: str) -> list[SuiteSampler]:
    """For each metric, and for start-up, what is slower by the most. Where nothing is, the whole."""
    judged = experiment.contest(suite, old, new).judged
    largest: dict[tuple[str, bool], Comparison] = {}
    slower = [each for each in judged.comparisons if each.decisive and each.verdict == "slower"]
    for each in sorted(slower, key=lambda each: (each.scope == "suite", each.candidate_value - each.baseline_value)):
        largest[each.metric, each.scope == "startup"] = each
    if (
        (TIME.name, True) in largest
        and (tests_time := largest.get((TIME.name, False)))
        and is_start_up(judged, tests_time)
    ):
        del largest[TIME.name, False]
    chosen = list(largest.values()) or [each for each in judged.comparisons[:1] if each.scope == "suite"]
    tests = {"suite": None, "startup": judged.history.listed[:1]}
    return [SuiteSampler(experiment, suite, c, tests.get(c.scope, judged.tests_of.get(c.benchmark))) for c in chosen]


def samplers(experiment: Experiment, *cells: str) -> list[LiveSampler]:
    """One for each metric that any of these cells has. The last of them is a candidate of the matrix."""
    pairs = [(group[0], cells[-1]) for group in experiment.matrix.groups() if cells[-1] in group[1:]]
    return [
        *(each for suite in experiment.suites for pair in pairs for each in suite_samplers(experiment, suite, *pair)),
        *(
            LiveSampler(experiment, task.name, metric)
            for task in experiment.tasks
            for metric in dict.fromkeys(m for cell in cells for m in experiment.ledger.speeds(cell, task.name))
        ),
    ]
