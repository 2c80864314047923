"""What the commands ask of a run's answer."""

from bumpbench.study.model import Comparison, Findings

from .answer import RED, answer
from .doubts import Doubt, doubt

# An `inconclusive` whose estimate is this many times slower is worth a word, however wide its interval.
SUSPICIOUS = 2


def speed_comparisons(findings: Findings) -> list[Comparison]:
    """The matrix's own, without those of a search."""
    pairs = {(group[0], cell) for group in findings.groups for cell in group[1:]}
    return [each for each in findings.comparisons if each.decisive and (each.baseline, each.candidate) in pairs]


def looks_much_slower(comparison: Comparison) -> bool:
    """A few rounds can give an interval so wide that it holds both no change and a twentyfold slowdown."""
    found, least = doubt(comparison), max(SUSPICIOUS, 1 + (comparison.threshold or 0))
    return found == Doubt.LOOKS_SLOWER or (found is not None and comparison.cost_ratio >= least)


def has_regressed(findings: Findings) -> bool:
    """Whether there is a comparison for a search to explain."""
    return bool(answer(findings).subjects(Comparison, *RED))


def exit_status(findings: Findings, check: bool, check_memory: bool = False, strict: bool = False) -> int:
    return answer(findings).standing(check_memory).exit_status(check or check_memory, strict)
