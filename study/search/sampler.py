"""Measuring on demand, for searches that choose their cells as they go."""

import math
import statistics
from collections.abc import Sequence
from itertools import pairwise

from bumpbench.matrix.model import Cell
from bumpbench.study.measure.experiment import Experiment
from bumpbench.study.measure.rounds import measure_round, plan
from bumpbench.study.measure.tasks import Task
from bumpbench.study.measure.workers import OutOfTime, WorkerError
from bumpbench.study.model import Metric, Output
from bumpbench.study.results.findings import compared_outputs
from bumpbench.study.stats.sequential import Judgement, evidence, is_uneven

from .algorithms import GLANCES, gauge

# Workers side by side in one round of a search.
TOGETHER = 8
# A search has many comparisons to make, so one that is this close to call stays open.
MOST_ROUNDS = 20


class Lost(Exception):
    """A cell that had run the benchmark failed in a later round."""


class Lab:
    """One metric of one benchmark."""

    def __init__(self, experiment: Experiment, benchmark: str, metric: Metric) -> None:
        self.experiment, self.ledger, self.benchmark, self.metric = experiment, experiment.ledger, benchmark, metric

    @property
    def task(self) -> Task:
        return next(task for task in self.experiment.tasks if task.name == self.benchmark)

    def cut(self, cell: str) -> float:
        """The least change that counts."""
        return math.log1p(self.ledger.threshold(cell, self.benchmark, self.metric))

    def trouble(self, cell: str) -> str | None:
        for record in (self.ledger.cells.get(cell, {}), self.ledger.check(cell, self.benchmark)):
            if record.get("status", "ok") != "ok":
                return f"{record['status']}: {record['reason']}"
        return None

    def working(self, cells: Sequence[Cell]) -> list[bool]:
        self.experiment.extend(cells)
        self.experiment.try_once(self.task, [cell.id for cell in cells])
        return [self.ledger.runs(cell.id, self.benchmark) for cell in cells]

    def _changes(self, old: str, new: str, cut: float) -> list[float]:
        numbers = self.ledger.shared_rounds(old, new, self.benchmark, self.metric, glances=True)
        rounds = [
            evidence(*(self.ledger.costs(cell, self.benchmark, self.metric, number) for cell in (old, new)))
            for number in numbers
        ]
        uneven = len(rounds) > 1 and all(is_uneven([each], 2 * cut) for each in rounds)
        return [each.mean if uneven else each.paired for each in rounds]

    def glance(self, cells: Sequence[str], rounds: int = GLANCES[0]) -> None:
        """Give each pair of neighbours that many rounds. They steer the search, and are no evidence for a verdict."""
        for start in range(0, len(cells) - 1, TOGETHER - 1):
            some = cells[start : start + TOGETHER]
            for _ in range(rounds - min(len(self._changes(*pair, 0)) for pair in pairwise(some))):
                self._round(some)

    def _round(self, cells: Sequence[str]) -> None:
        experiment, task = self.experiment, self.task
        experiment.progress.show("Searching", 0, 1, f"{task.name}: {', '.join(cells)}")
        checks = {cell: self.ledger.check(cell, task.name) for cell in cells}
        how = plan(task, checks, experiment.matrix.schedule, experiment.seconds_left / 4, brief=True)
        first = any(not self.ledger.samples[cell, task.name, self.metric.name] for cell in cells)
        subjects = [experiment.subjects[cell] for cell in cells]
        try:
            experiment.record(measure_round(subjects, task, how, first, experiment.deadline) | {"glance": True})
        except WorkerError as error:
            experiment.fail(task, error)
            raise Lost from None

    def change(self, old: str, new: str, cut: float) -> float:
        def sample(rounds: int) -> list[float]:
            self.glance([old, new], rounds)
            return self._changes(old, new, cut) or [0.0]

        return gauge(sample, cut)

    def known_change(self, old: str, new: str) -> float:
        return statistics.median(self._changes(old, new, math.inf) or [0.0])

    def output(self, old: str, new: str) -> Output:
        return compared_outputs(self.ledger, old, new, self.benchmark)[0]

    def judgement(self, old: str, new: str) -> Judgement | None:
        return self.ledger.judge(old, new, self.benchmark, self.metric)

    def compare(self, old: str, new: str) -> Judgement:
        """A verdict, from rounds that the search has not seen."""
        if [old, new] not in map(list, self.ledger.groups):
            self.experiment.record({"kind": "pair", "old": old, "new": new, "benchmark": self.benchmark})
            cut_short = self.experiment.scheduler(self.experiment.deadline, MOST_ROUNDS).run([(old, new)], [self.task])
            if cut_short:
                raise OutOfTime
        judgement = self.judgement(old, new)
        if judgement is None or self.trouble(old) or self.trouble(new):
            raise Lost if self.trouble(old) or self.trouble(new) else OutOfTime
        return judgement


def labs(experiment: Experiment, *cells: str) -> list[Lab]:
    """One for each metric that any of these cells has."""
    return [
        Lab(experiment, task.name, metric)
        for task in experiment.tasks
        for metric in dict.fromkeys(metric for cell in cells for metric in experiment.ledger.speeds(cell, task.name))
    ]
