"""What the rounds and results of a benchmark say of two cells. The scheduler and the report both ask here."""

import statistics

from bumpbench.matrix.thresholds import rule_for
from bumpbench.study.judge.pairing import Pairing, Ruling
from bumpbench.study.model import MEMORY, Comparison, Output
from bumpbench.study.stats.error_budget import FIRST_LOOK
from bumpbench.study.stats.sequential import LOOSE, Judgement
from bumpbench.study.store.ledger import Ledger

from .accepted import limited
from .doubts import Doubt, doubt
from .outputs import compare_outputs

UNCONFIRMED = "it differs in a process shared with other benchmarks, and is not yet confirmed in one of its own"


def compared_outputs(ledger: Ledger, old: str, new: str, benchmark: str) -> tuple[Output, str | None]:
    """In a shared process, what an earlier benchmark left behind can change a result. So there it can only match."""
    trial = ledger.trial(new, benchmark)
    if trial is None:  # its line was damaged and deleted
        return "unchecked", None
    given = ledger.session.tolerances.get(trial.entry)
    tolerance = trial.tolerance if given is None else given
    own = [ledger.outputs[cell, benchmark] for cell in (old, new)]
    if all(own):
        return compare_outputs(own[0], own[1], tolerance)
    before, after = ([*ledger.outputs[cell, benchmark], *ledger.shared_outputs[cell, benchmark]] for cell in (old, new))
    found = compare_outputs(before, after, tolerance)
    return ("unchecked", UNCONFIRMED) if found[0] == "differs" else found


def seconds_for(rounds: float, pairing: Pairing, ruling: Ruling) -> float:
    """What that many more rounds would take."""
    return rounds * statistics.fmean(pairing.ledger.rounds[number].elapsed for number in ruling.numbers)


def ruled(pairing: Pairing, ruling: Ruling) -> Comparison:
    """With all that the gate needs of its speed. The report adds the values, the output and the notes."""
    found, ledger, metric = ruling.judgement, pairing.ledger, pairing.metric
    comparison = Comparison(
        *(pairing.benchmark, metric.name, pairing.old, pairing.new, found.ratio, found.low, found.high, found.rounds),
        *(found.verdict, "unchecked", 1.0, found.ratio, found.estimator, ledger.rounds[ruling.numbers[-1]].schedule),
        part=metric.part,
        threshold=pairing.threshold,
        not_slower=found.rules_out(pairing.threshold),
        basis=ruling.basis,
        ceiling=found.ceiling,
        confirmed=ruling.confirmed,
    )
    is_main = metric.name not in MEMORY or metric in ledger.speeds(pairing.new, pairing.benchmark)
    return limited(comparison, rule_for(pairing.benchmark, ledger.session.accept, metric.name, is_main))


def rounds_to_settle(comparison: Comparison, found: Judgement) -> int | None:
    """How many more would take it out of green's way, or else give it a verdict. None if no reasonable number would."""
    needed = found.rounds_needed
    if found.high and doubt(comparison) == Doubt.PART_NOT_BOUNDED:
        is_within = (found.ceiling or found.high) <= 1 + LOOSE * (comparison.threshold or 0)
        # One that lacks only its control needs about the time of the first rounds.
        needed = found.rounds + FIRST_LOOK if is_within else found.rounds_to_bound or needed
    return needed and needed - found.rounds
