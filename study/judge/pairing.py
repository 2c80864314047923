"""The evidence for one comparison, and what is made of it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from bumpbench.study.model import Basis, Metric
from bumpbench.study.stats.sequential import Evidence, Judgement, evidence
from bumpbench.study.store.ledger import Ledger

# More rounds; a control; or rounds in processes that have run no other benchmark.
Want = Literal["rounds", "control", "own_process"]


@dataclass(frozen=True)
class Pairing:
    """One metric of one benchmark in two cells."""

    ledger: Ledger
    old: str
    new: str
    benchmark: str
    metric: Metric
    # By the rounds, the threshold and the error rate: what they have given.
    judged: dict[object, Judgement] = field(default_factory=dict)
    _known: dict[int, Evidence] = field(default_factory=dict)

    @property
    def cells(self) -> tuple[str, str]:
        return self.old, self.new

    @property
    def threshold(self) -> float:
        return self.ledger.threshold(self.new, self.benchmark, self.metric)

    def rounds(self, control: bool = False) -> list[int]:
        return self.ledger.shared_rounds(self.old, self.new, self.benchmark, self.metric, control=control)

    def costs(self, cell: str, number: int) -> Sequence[float]:
        return self.ledger.costs(cell, self.benchmark, self.metric, number)

    def evidence(self, numbers: Sequence[int]) -> tuple[Evidence, ...]:
        for number in numbers:
            if number not in self._known:
                self._known[number] = evidence(self.costs(self.old, number), self.costs(self.new, number))
        return tuple(self._known[number] for number in numbers)


@dataclass(frozen=True)
class Ruling:
    judgement: Judgement
    # The rounds that it rests on.
    numbers: Sequence[int]
    # What the answer still lacks. Nothing, once it is final.
    wants: frozenset[Want] = frozenset()
    note: str | None = None
    basis: Basis = "clock"
    # False while it has had no control, or shows a change in shared processes only.
    confirmed: bool = True
    # How much slower its controls read than its rounds, beyond their allowance: the logarithm of a ratio.
    surplus: float = 0.0
