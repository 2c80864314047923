"""Which comparisons are still open, and which of them get the next round."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from bumpbench.study.model import TIME
from bumpbench.study.stats.error_budget import FIRST_LOOK, MIN_ROUNDS
from bumpbench.study.store.ledger import Ledger
from bumpbench.study.store.records import Round

from .tasks import Task

# The budget is shared out so that each comparison can have about this many rounds.
USUAL_ROUNDS = 10
# A change that looks this large, and three times the threshold, is settled before anything else.
LARGE_CHANGE = math.log(1.25)
# A pass should measure for this many times as long as its imports take.
WORK_TO_IMPORTS = 3


@dataclass
class Contest:
    """One benchmark in one group of cells."""

    group: Sequence[str]
    task: Task
    # Since the run was last started.
    attempts: int = 0
    rounds: int = 0
    spent: float = 0.0
    # Of its latest round, without the imports: the seconds in all, and those outside the turns.
    last: float = 0.0
    overhead: float = 0.0
    # Of all its rounds. The others may have had a noisy spell, outputs to describe or many turns to switch between.
    least_overhead: float = math.inf
    # By cell: the calls of warm-up that each of the first rounds needed.
    warm_calls: dict[str, list[int]] = field(default_factory=dict)
    # The longest that a cell has been given for its trial without finishing.
    outran: float = 0.0
    # That cell, if it had not even answered its first call.
    silent: str | None = None
    # What `update` finds: the cells of its next round, the rounds that count so far, and about how many more it needs.
    cells: list[str] = field(default_factory=list)
    evidence: int = 0
    forecast: float = 0
    looks_large: bool = False
    # It looks slower by more than the threshold, and a few more rounds may show that.
    looks_slower: bool = False

    @property
    def seconds_to_settle(self) -> float:
        return self.forecast * max(self.last, 1e-3)

    def count(self, record: Round, overhead: float) -> None:
        self.overhead = max(0.0, overhead)
        self.least_overhead = min(self.least_overhead, self.overhead)
        self.last = self.overhead + sum(sum(side.seconds) for side in record.cells.values())
        self.rounds, self.spent = self.rounds + 1, self.spent + self.last
        for cell, side in record.cells.items():
            if side.warm_calls is not None:
                self.warm_calls.setdefault(cell, []).append(side.warm_calls)

    def update(self, ledger: Ledger, built: Collection[str]) -> None:
        name, needs, counts = self.task.name, dict[str, float](), []
        self.looks_large = self.looks_slower = False
        pairs = [pair for pair in ledger.pairs(self.group, name) if all(cell in built for cell in pair)]
        for old, new in pairs:
            for metric in (metric for metric in ledger.speeds(new, name) if metric in ledger.speeds(old, name)):
                found = ledger.judge(old, new, name, metric)
                if found and found.verdict != "inconclusive":
                    continue
                done = found.rounds if found else 0
                wanted = (found.rounds_needed or math.inf) if found and done >= FIRST_LOOK else USUAL_ROUNDS
                if done < MIN_ROUNDS:  # so few rounds say little about how many it takes
                    wanted = min(wanted, 2 * USUAL_ROUNDS)
                    large = max(LARGE_CHANGE, 3 * ledger.threshold(new, name, metric))
                    self.looks_large |= bool(found and abs(math.log(found.ratio)) > large)
                if found and wanted <= 3 * USUAL_ROUNDS:
                    self.looks_slower |= found.ratio > 1 + ledger.threshold(new, name, metric)
                needs[old] = needs[new] = max(needs.get(old, 0), wanted - done)
                counts.append(done)
        if not pairs:  # there is nothing to compare with, but the figure is still wanted
            enough = 1 if self.outran else MIN_ROUNDS  # the time is better spent on the side that is late
            for cell in (cell for cell in self.group if cell in built and ledger.runs(cell, name)):
                if (done := len(ledger.samples[cell, name, TIME.name])) < enough:
                    needs[cell] = enough - done
                    counts.append(done)
        self.cells, self.evidence, self.forecast = list(needs), min(counts, default=0), max(needs.values(), default=0)


def _can_get_interval(contests: Sequence[Contest], seconds_left: float) -> list[Contest]:
    """Those that lack one. Where the time is too short for all, the cheapest."""
    lacking, taken = [each for each in contests if each.evidence < FIRST_LOOK], set[int]()
    for each in sorted(lacking, key=lambda each: (FIRST_LOOK - each.evidence) * each.last):
        seconds_left -= (FIRST_LOOK - each.evidence) * each.last
        if seconds_left > 0:
            taken.add(id(each))
    return [each for each in lacking if id(each) in taken]


def next_pass(contests: Sequence[Contest], seconds_left: float, import_seconds: float) -> list[Contest]:
    """Of the open contests, those that get a round now, in the order given.

    First every benchmark gets a figure. Then large changes are settled, then all get an interval. What is left goes to
    those that can be settled in it: those that look slower first, and then the cheapest.
    """
    fitting = [each for each in contests if each.last < seconds_left]
    for chosen in (
        [each for each in fitting if not each.evidence and not each.rounds],
        [each for each in fitting if each.looks_large]
        if 2 * sum(e.looks_large for e in fitting) < len(fitting)
        else [],
        _can_get_interval(fitting, seconds_left) if math.isfinite(seconds_left) else fitting,
    ):
        if chosen:
            return chosen
    taken, promised, one_pass = set[int](), 0.0, 0.0
    for each in sorted(fitting, key=lambda each: (not each.looks_slower, each.seconds_to_settle, each.spent)):
        promised += each.seconds_to_settle
        if taken and promised > seconds_left and one_pass > WORK_TO_IMPORTS * import_seconds:
            break
        taken.add(id(each))
        one_pass += each.last
    return [each for each in fitting if id(each) in taken]
