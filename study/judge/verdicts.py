"""The only place that decides which rounds count.

The scheduler and the report both ask it, so a report rebuilt from the folder says what the run decided.
"""

from collections.abc import Iterable

from bumpbench.study.model import MEMORY, TIME, Metric
from bumpbench.study.stats.sequential import Judgement, typical
from bumpbench.study.store.ledger import Ledger

from . import earlier, guards
from .pairing import Pairing, Ruling


class Judge:
    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger
        self._pairings: dict[tuple[str, str, str, Metric], Pairing] = {}

    def pairing(self, old: str, new: str, benchmark: str, metric: Metric = TIME) -> Pairing:
        key = old, new, benchmark, metric
        if key not in self._pairings:
            self._pairings[key] = Pairing(self.ledger, *key)
        return self._pairings[key]

    def _alpha(self, old: str, new: str, benchmark: str, metric: Metric) -> float:
        budget = self.ledger.error_budget
        if place := self.ledger.asked.get((old, new, benchmark)):
            return budget.for_search(place, len(self.ledger.speeds(new, benchmark)))
        return budget.for_other() if metric.part or metric.name in MEMORY else budget.for_speed()

    def ruling(self, old: str, new: str, benchmark: str, metric: Metric = TIME) -> Ruling | None:
        """None before the first round."""
        rule = guards.rule if self.ledger.session.method >= 3 else earlier.rule
        return rule(self.pairing(old, new, benchmark, metric), self._alpha(old, new, benchmark, metric))

    def judgement(self, old: str, new: str, benchmark: str, metric: Metric = TIME) -> Judgement | None:
        ruling = self.ruling(old, new, benchmark, metric)
        return ruling.judgement if ruling else None

    def level(
        self, cell: str, benchmark: str, metric: Metric, numbers: Iterable[int], estimator: str = "paired"
    ) -> float:
        """The cell's typical cost in those rounds. Slices change a time, so plain rounds stand in for sliced ones."""
        ledger, numbers = self.ledger, list(numbers)
        if metric == TIME and any(ledger.rounds[number].sliced for number in numbers):
            numbers = [n for n in ledger.samples[cell, benchmark, TIME.name] if not ledger.rounds[n].sliced] or numbers
        return typical([ledger.costs(cell, benchmark, metric, number) for number in numbers], estimator)
