"""What a search may ask for. `live.py` answers by measuring, and a test can answer from a script."""

import statistics
from collections.abc import Callable, Sequence
from typing import Protocol

from bumpbench.matrix.model import Cell
from bumpbench.study.model import Metric, Output
from bumpbench.study.stats.sequential import Judgement
from bumpbench.study.store.traces import PackageTrace

# A search uses quick comparisons of two to nine rounds to choose its next step. Fresh rounds confirm what it finds.
QUICK_ROUNDS = (2, 5, 9)
OUT_OF_TIME = "the budget ended the search; the same command with the same --out continues it"
UNFINISHED = "the run ended before the search did"


class Lost(Exception):
    """A cell that had run the benchmark failed in a later round."""


class Sampler(Protocol):
    """One metric of one benchmark. Cells are named by id, and a change is the logarithm of a cost ratio.

    Whatever measures may raise Lost or OutOfTime.
    """

    benchmark: str
    metric: Metric

    def cut(self, cell: str) -> float:
        """The least change that counts."""

    def working(self, cells: Sequence[Cell]) -> list[bool]:
        """Build the cells, and say which of them run the benchmark."""

    def trouble(self, cell: str) -> str | None:
        """Why the cell does not run the benchmark."""

    def packages(self, cell: str) -> dict[str, str]:
        """The versions in the cell's lock."""

    def used(self, cell: str) -> Sequence[str]:
        """The packages and libraries that the benchmark loaded there."""

    def ran(self, old: str, new: str) -> Sequence[str]:
        """The changed packages whose code the benchmark ran, if traces tell."""
        return ()

    def traces(self, package: str) -> Sequence[PackageTrace]:
        """What the benchmark ran of the package, in each cell where it was traced."""
        return ()

    def quick_changes(self, old: str, new: str, cut: float) -> list[float]:
        """The change in each round so far. Nothing is measured."""

    def measure_quickly(self, cells: Sequence[str], rounds: int = QUICK_ROUNDS[0]) -> None:
        """Give each pair of neighbours at least that many rounds. They count for no verdict."""

    def output(self, old: str, new: str) -> Output: ...

    def judgement(self, old: str, new: str) -> Judgement | None:
        """The verdict so far. Nothing is measured."""

    def compare(self, old: str, new: str) -> Judgement:
        """A verdict, from rounds that did not steer the search."""


def quick_change(sample: Callable[[int], Sequence[float]], cut: float) -> float:
    """A change, from as few rounds as put it on one side of the cut. `sample` gives at least that many rounds'."""
    for rounds in QUICK_ROUNDS:
        changes = sorted(sample(rounds))
        inner = changes[1:-1] if len(changes) > 4 else changes
        if max(map(abs, inner)) < cut / 2 or inner[0] > 2 * cut or inner[-1] < -2 * cut:
            break
    return statistics.median(changes)


def measured_change(sampler: Sampler, old: str, new: str, cut: float) -> float:
    def sample(rounds: int) -> list[float]:
        sampler.measure_quickly([old, new], rounds)
        return sampler.quick_changes(old, new, cut) or [0.0]

    return quick_change(sample, cut)
