"""The only place that decides which rounds count.

The scheduler and the report both ask it, so a report rebuilt from the folder says what the run decided.
"""

from collections.abc import Iterable

from bumpbench.study.model import MEMORY, TIME, Metric
from bumpbench.study.stats.sequential import Judgement, typical
from bumpbench.study.store.ledger import Ledger
from bumpbench.study.store.records import Trial

from . import code, earlier, guards
from .pairing import Pairing, Ruling


class Judge:
    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger
        self._pairings: dict[tuple[str, str, str, Metric], Pairing] = {}
        self._changed: dict[tuple[str, str], frozenset[str] | None] = {}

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
        pairing, alpha = self.pairing(old, new, benchmark, metric), self._alpha(old, new, benchmark, metric)
        if self.ledger.session.method < 3:
            return earlier.rule(pairing, alpha)
        return guards.rule(pairing, alpha, same_code=metric == TIME and self.has_same_code(old, new, benchmark))

    def _traced(self, old: str, new: str, benchmark: str) -> tuple[Trial, Trial, frozenset[str]] | None:
        if (old, new) not in self._changed:
            self._changed[old, new] = code.changed_packages(self.ledger, old, new)
        before, after = (self.ledger.trial(cell, benchmark) for cell in (old, new))
        changed = self._changed[old, new]
        return (before, after, changed) if before and after and changed is not None else None

    def has_same_code(self, old: str, new: str, benchmark: str) -> bool:
        """Whether the traces may clear it. What a search asks for is for the clock."""
        if self.ledger.session.basis == "clock" or (old, new, benchmark) in self.ledger.asked:
            return False
        traced = self._traced(old, new, benchmark)
        return bool(traced and not any(code.doubts(*traced)))

    def exposure(self, old: str, new: str, benchmark: str) -> code.Exposure | None:
        """None where there are no traces that can tell."""
        traced = self._traced(old, new, benchmark)
        if traced and traced[0].trace and traced[1].trace:
            return code.exposure(traced[0].trace, traced[1].trace, traced[2])
        return None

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
