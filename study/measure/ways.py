"""The ways to measure a round, and the choice among them."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from bumpbench.study.store.records import Trial

from . import slices, turns, whole
from .plan import Plan, shape
from .sides import Side
from .tasks import Task
from .workers import Worker


class Way(Protocol):
    """A module with these names. What a round of it costs is `Plan.seconds`."""

    NAME: str

    def obstacle(self, trials: Sequence[Trial], schedule: str) -> str | None:
        """Why it is not valid for a benchmark with these trials. `schedule` is the matrix file's."""

    def measure(self, team: Sequence[Worker], sides: Mapping[str, Side], task: Task, how: Plan) -> None:
        """Time the turns of workers that are warm."""


# The most precise first.
_ALL: tuple[Way, ...] = (slices, turns, whole)
WAYS = {way.NAME: way for way in _ALL}


def plan_for(task: Task, trials: Mapping[str, Trial], schedule: str, may_slice: bool = True) -> Plan:
    """A round of one turn, in the most precise way that is valid."""
    each = list(trials.values())
    way = next(way for way in _ALL if not way.obstacle(each, schedule) and (may_slice or way is not slices))
    return shape(task, trials, way.NAME, turns.obstacle(each, schedule))
