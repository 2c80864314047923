"""Which comparisons count, and the exit status that follows from them, for every command."""

from dataclasses import dataclass

from bumpbench.study.model import MEMORY, Comparison, Findings

from .accepted import is_within_limit
from .coverage import Coverage, coverage, is_unexercised, reached_all

# An `inconclusive` whose best estimate is this many times slower does not pass a gate.
SUSPICIOUS = 2


@dataclass(frozen=True)
class Standing:
    """All that an exit status depends on, of a run or of a night of `watch`."""

    # Something is slower or gives another output, and that is not accepted or known.
    regressed: bool
    # The command failed at its own job, with or without a gate.
    went_wrong: bool
    # A gate has the evidence to pass on.
    judged: bool
    # Every slowdown beyond a threshold, or beyond an accepted limit, is ruled out, by work that ran the change.
    ruled_out: bool

    def exit_status(self, check: bool, strict: bool) -> int:
        """docs/commands.md has the table."""
        has_gate = check or strict
        if has_gate and self.regressed:
            return 1
        return 3 if self.went_wrong or (has_gate and not self.judged) or (strict and not self.ruled_out) else 0


def gated(findings: Findings, with_memory: bool) -> list[Comparison]:
    return [each for each in findings.comparisons if each.decisive or (with_memory and each.metric in MEMORY)]


def speed_comparisons(findings: Findings) -> list[Comparison]:
    """The matrix's own, without those of a search."""
    pairs = {(group[0], cell) for group in findings.groups for cell in group[1:]}
    return [each for each in findings.comparisons if each.decisive and (each.baseline, each.candidate) in pairs]


def rules_out_slowdown(comparison: Comparison, threshold: float) -> bool:
    """`threshold` is for a comparison that has none of its own."""
    if comparison.accepted:
        return is_within_limit(comparison)
    if comparison.verdict in ("same", "faster"):
        return True
    if comparison.not_slower is not None:
        return comparison.not_slower
    return comparison.high is not None and comparison.high <= 1 + (comparison.threshold or threshold)


def looks_much_slower(comparison: Comparison) -> bool:
    """A few rounds can give an interval so wide that it holds both no change and a twentyfold slowdown."""
    least = max(SUSPICIOUS, 1 + (comparison.threshold or 0))
    keeps_slowing = comparison.growth and comparison.growth.metric == "time" and not comparison.not_slower
    return comparison.verdict == "inconclusive" and (comparison.cost_ratio >= least or bool(keeps_slowing))


def _has_nothing_to_time(findings: Findings) -> bool:
    """Only the tests that run changed code are timed, and there may be none."""
    return bool(findings.tests) and not findings.comparisons and is_unexercised(findings)


def _went_wrong(findings: Findings, covered: Coverage) -> bool:
    """Whether the run failed at its own job, with or without a gate."""
    statuses = {cell.status for cell in findings.cells} | {result.status for result in findings.results}
    if findings.interrupted or statuses & {"failed", "mismatch"}:
        return True
    if findings.tests and findings.tests.broken:
        return True
    if _has_nothing_to_time(findings):
        return False
    if not any(result.status == "ok" for result in findings.results):
        return True
    if findings.histories:  # a bisection measures what it needs, and says what it could not find
        return False
    own_cells = {cell for group in findings.groups for cell in group}
    if any(result.unreached and result.cell in own_cells for result in findings.results):
        return True
    kinds = {gap.kind for gap in covered.gaps}
    compared_nothing = bool(kinds) and not findings.comparisons and findings.backend != "imported"
    return "no_evidence" in kinds or compared_nothing


def _is_judged(findings: Findings, covered: Coverage) -> bool:
    """Whether a gate has the evidence to pass on."""
    if findings.histories:
        return not any(history.problem for history in findings.histories)
    if findings.tests and findings.tests.leaves_doubt:
        return False
    return _has_nothing_to_time(findings) or (bool(covered.judged) and covered.complete)


def standing(findings: Findings, with_memory: bool) -> Standing:
    counted, covered = gated(findings, with_memory), coverage(findings)
    was_tried = not is_unexercised(findings) and (findings.tests is None or reached_all(findings))
    return Standing(
        regressed=any((each.verdict == "slower" and not each.accepted) or each.output == "differs" for each in counted),
        went_wrong=_went_wrong(findings, covered),
        judged=_is_judged(findings, covered) and not any(map(looks_much_slower, counted)),
        ruled_out=all(rules_out_slowdown(each, findings.threshold) for each in counted) and was_tried,
    )


def has_regressed(findings: Findings) -> bool:
    """Whether there is something for a search to explain."""
    return standing(findings, with_memory=False).regressed


def exit_status(findings: Findings, check: bool, check_memory: bool = False, strict: bool = False) -> int:
    return standing(findings, check_memory).exit_status(check or check_memory, strict)
