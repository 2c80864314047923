"""The sampler that builds and measures the cells that a search asks for."""

import math
import time
from collections.abc import Sequence
from itertools import pairwise

from bumpbench.matrix.model import Cell
from bumpbench.study.answers import Recipe
from bumpbench.study.measure.experiment import Experiment
from bumpbench.study.measure.needs import Contest
from bumpbench.study.measure.quick import quick_round, try_alone
from bumpbench.study.measure.scheduler import TOGETHER, Scheduler
from bumpbench.study.measure.tasks import Task
from bumpbench.study.measure.workers import OutOfTime
from bumpbench.study.model import Metric, Output
from bumpbench.study.results.compared import compared_outputs
from bumpbench.study.stats.sequential import Judgement, evidence, is_uneven
from bumpbench.study.store.records import Pair
from bumpbench.study.store.traces import PackageTrace

from .recipes import recipe
from .sampler import QUICK_ROUNDS, Lost

# A search has many comparisons to make, so one that is undecided after this many rounds stays so.
MOST_ROUNDS = 20


class LiveSampler:
    """One metric of one benchmark."""

    # Whether building counts against the budget.
    pays_for_builds = False

    def __init__(self, experiment: Experiment, benchmark: str, metric: Metric) -> None:
        self.experiment, self.ledger, self.benchmark, self.metric = experiment, experiment.ledger, benchmark, metric

    @property
    def task(self) -> Task:
        return next(task for task in self.experiment.tasks if task.name == self.benchmark)

    def cut(self, cell: str) -> float:
        return math.log1p(self.ledger.threshold(cell, self.benchmark, self.metric))

    def trouble(self, cell: str) -> str | None:
        for record in (self.ledger.cells.get(cell), self.ledger.check(cell, self.benchmark)):
            if record and record.status != "ok":
                return f"{record.status}: {record.reason}"
        return None

    def build(self, cells: Sequence[Cell]) -> None:
        state, start = self.experiment.state, time.monotonic()
        if self.pays_for_builds and state.seconds_left <= 0:
            raise OutOfTime
        self.experiment.preparation.extend(cells)
        state.spend(self.pays_for_builds * (time.monotonic() - start))

    def working(self, cells: Sequence[Cell]) -> list[bool]:
        self.build(cells)
        try_alone(self.experiment.state, self.task, [cell.id for cell in cells])
        return [self.ledger.runs(cell.id, self.benchmark) for cell in cells]

    def packages(self, cell: str) -> dict[str, str]:
        return self.ledger.cells[cell].packages

    def ran(self, old: str, new: str) -> Sequence[str]:
        exposure = self.experiment.state.judge.exposure(old, new, self.benchmark)
        return sorted(exposure.packages) if exposure else ()

    def traces(self, package: str) -> Sequence[PackageTrace]:
        trials = self.ledger.trials(list(self.ledger.cells), self.benchmark).values()
        return [trial.trace.of(package) for trial in trials if trial.trace]

    def used(self, cell: str) -> Sequence[str]:
        trial = self.ledger.trial(cell, self.benchmark)
        return (trial.used or ()) if trial else ()

    def quick_changes(self, old: str, new: str, cut: float) -> list[float]:
        numbers = self.ledger.shared_rounds(old, new, self.benchmark, self.metric, quick=True)
        rounds = [
            evidence(*(self.ledger.costs(cell, self.benchmark, self.metric, number) for cell in (old, new)))
            for number in numbers
        ]
        uneven = len(rounds) > 1 and all(is_uneven([each], 2 * cut) for each in rounds)
        return [each.mean if uneven else each.paired for each in rounds]

    def measure_quickly(self, cells: Sequence[str], rounds: int = QUICK_ROUNDS[0]) -> None:
        for start in range(0, len(cells) - 1, TOGETHER - 1):
            some = cells[start : start + TOGETHER]
            for _ in range(rounds - min(len(self.quick_changes(*pair, 0)) for pair in pairwise(some))):
                self._round(some)

    def _round(self, cells: Sequence[str]) -> None:
        state = self.experiment.state
        quick_round(state, Contest(cells, self.task))
        if any(map(self.trouble, cells)):
            raise Lost

    def recipe(self, cell: str, package: str) -> Recipe:
        built, has_others = self.experiment.state.built[cell], len(self.experiment.tasks) > 1
        return recipe(self.task, built, package, set(self.used(cell)), has_others)

    def output(self, old: str, new: str) -> Output:
        return compared_outputs(self.ledger, old, new, self.benchmark)[0]

    def judgement(self, old: str, new: str) -> Judgement | None:
        return self.experiment.state.judge.judgement(old, new, self.benchmark, self.metric)

    def compare(self, old: str, new: str) -> Judgement:
        state = self.experiment.state
        if (old, new) not in self.ledger.session.groups:
            state.record(Pair(old, new, self.benchmark))
            if Scheduler(state, state.deadline, MOST_ROUNDS).run([(old, new)], [self.task]):
                raise OutOfTime
        judgement = self.judgement(old, new)
        if judgement is None or self.trouble(old) or self.trouble(new):
            raise Lost if self.trouble(old) or self.trouble(new) else OutOfTime
        return judgement
