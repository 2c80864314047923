"""The cases of one parametrised benchmark are alike, so the cheap ones go first, and tell what the others cost."""

import re
import statistics
from collections import defaultdict
from collections.abc import Sequence

from .tasks import Task


def grid_of(task: Task) -> str:
    return re.split(r"[(\[]", task.name, maxsplit=1)[0]


def small_cases_first(tasks: Sequence[Task]) -> list[Task]:
    """Each grid keeps its place. Within it, a case's size is taken to be the largest number among its parameters."""
    grids = defaultdict[str, list[Task]](list)
    for task in tasks:
        grids[grid_of(task)].append(task)

    def size(task: Task) -> int:
        return max(map(int, re.findall(r"\d{3,18}", task.name.removeprefix(grid_of(task)))), default=0)

    return [task for cases in grids.values() for task in sorted(cases, key=size)]


class TrialTimes:
    """The seconds that trials have taken, without their imports."""

    def __init__(self) -> None:
        self._all: list[float] = []
        self._latest: dict[str, float] = {}
        self.median = self.total = 0.0

    def add(self, task: Task, seconds: float) -> None:
        self._all.append(seconds)
        self._latest[grid_of(task)] = seconds
        self.median, self.total = statistics.median(self._all), self.total + seconds

    def expected(self, task: Task) -> float:
        return self._latest.get(grid_of(task), self.median)
