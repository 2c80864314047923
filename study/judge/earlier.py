"""Which rounds count in run folders of formats 1 and 2. They keep their verdicts, so these rules do not change."""

import statistics
from functools import lru_cache

from bumpbench.study.model import MEMORY, TIME
from bumpbench.study.stats import method1, method2
from bumpbench.study.stats.error_budget import FIRST_LOOK, MIN_ROUNDS, for_either_timing
from bumpbench.study.stats.slices import SLICE_FROM_SECONDS, WILD, Pairs, is_distorted

from .pairing import Pairing, Ruling

_method1 = lru_cache(maxsize=16384)(method1.judge)
_method2 = lru_cache(maxsize=16384)(method2.judge)


def _timed(pairing: Pairing, sliced: bool) -> list[int]:
    return [number for number in pairing.rounds() if pairing.ledger.rounds[number].sliced == sliced]


def _pairs(pairing: Pairing, sliced: bool) -> Pairs:
    numbers = _timed(pairing, sliced)
    return Pairs(*([cost for number in numbers for cost in pairing.costs(cell, number)] for cell in pairing.cells))


def _may_slice(pairing: Pairing) -> bool:
    trials = pairing.ledger.trials(pairing.cells, pairing.benchmark).values()
    if pairing.ledger.session.method < 2 or pairing.metric != TIME:
        return False
    is_long = any(each.seconds >= SLICE_FROM_SECONDS for each in trials)
    return is_long and all(each.sliceable and each.timed and not each.metrics for each in trials)


def uses_slices(pairing: Pairing) -> bool:
    """Whether the verdict comes from sliced rounds."""
    ledger, numbers = pairing.ledger, _timed(pairing, sliced=True)
    trials = ledger.trials(pairing.cells, pairing.benchmark).values()
    if not numbers or not _may_slice(pairing) or any(trial.why_no_overlap for trial in trials):
        return False
    running = Pairs(*([each for n in numbers for each in ledger.rounds[n].running[cell]] for cell in pairing.cells))
    # One round may be one unlucky process.
    return len(numbers) < 2 or not is_distorted(
        _pairs(pairing, False), _pairs(pairing, True), running, pairing.threshold
    )


def _counted(pairing: Pairing) -> list[int]:
    if pairing.metric != TIME:
        return pairing.rounds()
    plain = _timed(pairing, sliced=False)
    if not uses_slices(pairing):
        return plain
    # A plain round that lies further from the sliced ones than noise could put it shows a slow process.
    usual = statistics.median(_pairs(pairing, sliced=True).changes)
    wild = [n for n, each in zip(plain, pairing.evidence(plain), strict=True) if abs(each.mean - usual) > WILD]
    return sorted([*wild, *_timed(pairing, sliced=True)])


def rule(pairing: Pairing, alpha: float) -> Ruling | None:
    numbers = _counted(pairing)
    if not numbers:
        return None
    known, alpha = pairing.evidence(numbers), for_either_timing(alpha) if _may_slice(pairing) else alpha
    if pairing.ledger.session.method == 1:
        found = _method1(known, pairing.threshold, alpha)
    else:
        found = _method2(known, pairing.threshold, alpha, FIRST_LOOK if pairing.metric.name in MEMORY else MIN_ROUNDS)
    return Ruling(found, numbers[: found.rounds], frozenset(["rounds"] if found.verdict == "inconclusive" else []))
