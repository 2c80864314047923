"""The verdict on the benchmarks of two cells taken together."""

import math
import statistics
from collections.abc import Collection
from dataclasses import dataclass, replace

from bumpbench.matrix.thresholds import rule_for
from bumpbench.study.model import MEMORY
from bumpbench.study.stats.error_budget import FIRST_LOOK, for_whole
from bumpbench.study.stats.pooled import Rounds, judge_together
from bumpbench.study.stats.sequential import Judgement

from .pairing import Pairing, Ruling
from .verdicts import Judge


@dataclass(frozen=True)
class Whole:
    judgement: Judgement
    threshold: float
    members: list[tuple[Pairing, Ruling]]


def main_metric(names: Collection[str]) -> str:
    """The one that stands for a benchmark: its total where it has one, or else its first."""
    return "total" if "total" in names else next(iter(names))


def whole_threshold(thresholds: Collection[float]) -> float:
    return round(statistics.geometric_mean([1 + each for each in thresholds]) - 1, 6)


def _members(judge: Judge, old: str, new: str) -> list[tuple[Pairing, Ruling]]:
    """The benchmarks that have an interval, without those whose slowdown a rule accepts."""
    ledger, members = judge.ledger, []
    for name in (name for name in ledger.checks if ledger.runs(old, name) and ledger.runs(new, name)):
        speeds = {each.name: each for each in ledger.speeds(new, name) if each.name not in MEMORY}
        if speeds and rule_for(name, ledger.session.accept, main := main_metric(speeds)) is None:
            ruling = judge.ruling(old, new, name, speeds[main])
            if ruling and ruling.judgement.high is not None and len(ruling.numbers) >= FIRST_LOOK:
                members.append((judge.pairing(old, new, name, speeds[main]), ruling))
    return members


def _rounds(pairing: Pairing, ruling: Ruling) -> Rounds:
    """An earlier release did not number its passes. There each benchmark's nth round counts as one of the nth pass."""
    numbers = (pairing.ledger.rounds[number].pass_number for number in ruling.numbers)
    passes = [-place if number is None else number for place, number in enumerate(numbers, 1)]
    return list(zip(passes, pairing.evidence(ruling.numbers), strict=True))


def whole(judge: Judge, old: str, new: str) -> Whole | None:
    """A benchmark that ran the same code counts as unchanged. None where the clock has judged no other."""
    members = _members(judge, old, new)
    timed = [_rounds(*each) for each in members if each[1].basis == "clock"]
    if not timed:
        return None
    if len(members) == 1:
        return Whole(members[0][1].judgement, members[0][0].threshold, members)
    threshold = whole_threshold([pairing.threshold for pairing, _ in members])
    alpha = for_whole(sum(len(group) - 1 for group in judge.ledger.session.groups))
    found = judge_together(timed, len(members) - len(timed), threshold, alpha)
    ceiling = (found.ceiling or math.inf) * math.exp(statistics.fmean(ruling.surplus for _, ruling in members))
    if found.not_slower and not found.is_change and ceiling > 1 + threshold:
        found = replace(found, verdict="inconclusive", not_slower=False, rounds_needed=found.rounds + FIRST_LOOK)
    return Whole(replace(found, ceiling=ceiling), threshold, members)
