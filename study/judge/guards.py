"""The verdict of a new run: its rounds, checked against the control and against processes of the benchmark's own.

Turns, slices, forks and shared processes buy precision by changing the conditions. These two checks bound the harm.
"""

import math
import statistics
from collections.abc import Sequence
from dataclasses import replace

from bumpbench.study.model import MEMORY
from bumpbench.study.stats import method3
from bumpbench.study.stats.error_budget import FIRST_LOOK, MIN_ROUNDS
from bumpbench.study.stats.sequential import LOOSE, Judgement

from . import code
from .pairing import Pairing, Ruling, Want

# A control agrees if it is within the threshold, this many standard deviations of a round, and a tenth of the change.
# The deviations count for at most a tenth too.
DEVIATIONS, TENTH = 3, 0.1
# Its times must also be within this factor of the rounds' times.
LIKE_LEVEL = 1.7
# A change that was found in shared processes stands once this many rounds in processes of its own show it.
CONFIRMING_ROUNDS = 2

PLAIN = "Taking turns changed what this benchmark does, so it was measured the plain way: alone and uninterrupted."
NO_CONTROL = "Its rounds show no slowdown, but the measuring ended before it had run alone to confirm that."
DISAGREES = "Alone and uninterrupted it read {:+.0%}. That does not agree with its rounds, so they clear nothing yet."
UNCONFIRMED = "It looks {} in a process shared with other benchmarks, and is not yet confirmed in processes of its own."
DISTURBED = "Earlier benchmarks in the same process changed its figures, so only processes of its own count."


def _judged(pairing: Pairing, numbers: Sequence[int], alpha: float) -> Ruling:
    # Memory gets only the rounds that speed needs, and a large change of speed needs only a few.
    clear_from = FIRST_LOOK if pairing.metric.name in MEMORY else MIN_ROUNDS
    key = tuple(numbers), pairing.threshold, alpha
    if key not in pairing.judged:
        pairing.judged[key] = method3.judge(pairing.evidence(numbers), pairing.threshold, alpha, clear_from)
    found = pairing.judged[key]
    return Ruling(found, numbers, frozenset([] if found.is_change or found.not_slower else ["rounds"]))


def _withheld(ruling: Ruling, want: Want, note: str) -> Ruling:
    found = ruling.judgement
    held = replace(found, verdict="inconclusive", not_slower=False, rounds_needed=found.rounds + FIRST_LOOK)
    return replace(ruling, judgement=held, wants=ruling.wants | {want}, note=note, basis="clock")


def _best(pairing: Pairing, numbers: Sequence[int]) -> list[float]:
    """Each side's lowest mean cost. A busy machine only ever adds time."""
    return [min(statistics.fmean(pairing.costs(cell, number)) for number in numbers) for cell in pairing.cells]


def _usual_change(pairing: Pairing, controls: Sequence[int]) -> float:
    """A control may miss a rare slow call, so it takes more controls without a slowdown than with one."""
    means = ([statistics.fmean(pairing.costs(cell, number)) for cell in pairing.cells] for number in controls)
    return statistics.median_high(math.log(new / old) for old, new in means)


def _gap(pairing: Pairing, ruling: Ruling, controls: Sequence[int]) -> tuple[float, float]:
    """How much slower the candidate reads in the controls than in the rounds, and how much is allowed either way."""
    rounds = pairing.evidence(ruling.numbers)
    # A control is one process, so it is held against the typical round, with all of that round's calls.
    change, spread = statistics.median(each.mean for each in rounds), statistics.pstdev(each.paired for each in rounds)
    allowed = math.log1p(pairing.threshold) + min(DEVIATIONS * spread, TENTH) + TENTH * abs(change)
    return _usual_change(pairing, controls) - change, allowed


def _agrees(pairing: Pairing, ruling: Ruling, controls: Sequence[int]) -> bool:
    alone, in_rounds = _best(pairing, controls), _best(pairing, ruling.numbers)
    levels = (abs(math.log(one / other)) for one, other in zip(alone, in_rounds, strict=True))
    gap, allowed = _gap(pairing, ruling, controls)
    return abs(gap) <= allowed and max(levels) <= math.log(max(LIKE_LEVEL, 1 + pairing.threshold))


def _with_surplus(pairing: Pairing, ruling: Ruling, controls: Sequence[int]) -> Ruling:
    """What the controls read beyond their allowance may be real, so it is added to what is not ruled out."""
    gap, allowed = _gap(pairing, ruling, controls)
    found, surplus = ruling.judgement, max(0.0, gap - allowed)
    ceiling = found.ceiling and found.ceiling * math.exp(surplus)
    return replace(ruling, judgement=replace(found, ceiling=ceiling), surplus=surplus)


def _contradicts(plain: Judgement, found: Judgement) -> bool:
    return plain.low is not None and plain.high is not None and not plain.low <= found.ratio <= plain.high


def _needs_control(pairing: Pairing, numbers: Sequence[int]) -> bool:
    """Not where each turn is a whole run, as a command's is. Memory and the parts of a call clear nothing."""
    if pairing.metric.part or pairing.metric.name in MEMORY:
        return False
    trials = pairing.ledger.trials(pairing.cells, pairing.benchmark).values()
    return not all(trial.single for trial in trials) or any(pairing.ledger.rounds[n].sliced for n in numbers)


def _by_code(pairing: Pairing, ruling: Ruling) -> Ruling:
    found = ruling.judgement
    rounds, method = pairing.evidence(ruling.numbers), pairing.ledger.session.method
    if found.is_change or not code.clock_agrees(rounds, pairing.threshold, method):
        return ruling
    return Ruling(replace(found, verdict="same", not_slower=True, rounds_needed=None), ruling.numbers, basis="code")


def _controlled(
    pairing: Pairing, numbers: Sequence[int], controls: Sequence[int], alpha: float, same_code: bool = False
) -> Ruling:
    ruling = _judged(pairing, numbers, alpha)
    ruling = _by_code(pairing, ruling) if same_code else ruling
    if not _needs_control(pairing, numbers) or (controls and _agrees(pairing, ruling, controls)):
        return ruling
    ruling = _with_surplus(pairing, ruling, controls) if controls else replace(ruling, confirmed=False)
    found, note, loose = ruling.judgement, NO_CONTROL, 1 + LOOSE * pairing.threshold
    if controls:
        is_within_bound = found.ratio * math.exp(ruling.surplus) < loose
        if ruling.basis == "code" and pairing.ledger.session.method >= 4 and is_within_bound:
            return ruling
        plain = _judged(pairing, controls, alpha)
        if _contradicts(plain.judgement, found) or (not plain.wants and not found.is_change):
            return Ruling(plain.judgement, controls, frozenset(["control"] if plain.wants else []), PLAIN)
        if found.is_change and len(controls) >= MIN_ROUNDS:
            return ruling
        note = DISAGREES.format(math.expm1(_usual_change(pairing, controls)))
    if found.not_slower and not found.is_change:
        return _withheld(ruling, "control", note)
    # A change stands until a control contradicts it. An open comparison gets one once that could let it pass the gate.
    is_due = found.is_change or len(numbers) >= MIN_ROUNDS
    is_due |= found.ceiling is not None and found.ceiling / math.exp(ruling.surplus) <= loose
    return replace(ruling, wants=ruling.wants | {"control"}) if is_due else ruling


def _own(pairing: Pairing, numbers: Sequence[int]) -> list[int]:
    return [number for number in numbers if not pairing.ledger.rounds[number].shared_process]


def _changes(pairing: Pairing, numbers: Sequence[int], estimator: str) -> list[float]:
    return [each.mean if estimator == "mean" else each.paired for each in pairing.evidence(numbers)]


def _is_disturbed(pairing: Pairing, numbers: Sequence[int]) -> bool:
    """Whether the rounds in shared processes stand apart from those in the benchmark's own."""
    own = _own(pairing, numbers)
    kinds = [_changes(pairing, some, "mean") for some in (own, sorted(set(numbers) - set(own)))]
    if min(map(len, kinds)) < CONFIRMING_ROUNDS:
        return False
    squares = sum(statistics.variance(changes) * (len(changes) - 1) for changes in kinds)
    error = math.sqrt(squares / (len(numbers) - 2) * sum(1 / len(changes) for changes in kinds))
    gap = abs(statistics.fmean(kinds[0]) - statistics.fmean(kinds[1]))
    return gap > math.log1p(pairing.threshold) + DEVIATIONS * error


def _is_confirmed(pairing: Pairing, ruling: Ruling) -> bool:
    own, change = _own(pairing, ruling.numbers), math.log(ruling.judgement.ratio)
    if len(own) == len(ruling.numbers):
        return True
    changes = _changes(pairing, own, ruling.judgement.estimator)
    return len(own) >= CONFIRMING_ROUNDS and statistics.fmean(changes) / change > 0.5


def rule(pairing: Pairing, alpha: float, same_code: bool = False) -> Ruling | None:
    numbers, controls = pairing.rounds(), pairing.rounds(control=True)
    if not numbers:
        return None
    if _is_disturbed(pairing, numbers) or _is_disturbed(pairing, controls):
        ruling = _controlled(pairing, _own(pairing, numbers) or numbers, _own(pairing, controls), alpha)
        ruling = replace(ruling, wants=ruling.wants and ruling.wants | {"own_process"}, note=ruling.note or DISTURBED)
    else:
        ruling = _controlled(pairing, numbers, controls, alpha, same_code)
    if ruling.judgement.is_change and not _is_confirmed(pairing, ruling):
        more: Want = "control" if ruling.numbers[0] in controls else "rounds"
        held = _withheld(ruling, "own_process", UNCONFIRMED.format(ruling.judgement.verdict))
        return replace(held, wants=held.wants | {more}, confirmed=False)
    return ruling
