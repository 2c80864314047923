"""Which comparisons count, and the exit status that follows from them."""

from bumpbench.study.model import MEMORY, Comparison, Findings

from .coverage import Coverage, coverage

# An `inconclusive` whose best estimate is this many times slower does not pass a gate.
SUSPICIOUS = 2


def speed_comparisons(findings: Findings) -> list[Comparison]:
    """The matrix's own, without those of a search."""
    pairs = {(group[0], cell) for group in findings.groups for cell in group[1:]}
    return [each for each in findings.comparisons if each.decisive and (each.baseline, each.candidate) in pairs]


def rules_out_slowdown(comparison: Comparison, threshold: float) -> bool:
    """`threshold` is for a comparison that has none of its own."""
    if comparison.accepted or comparison.verdict in ("same", "faster"):
        return True
    if comparison.not_slower is not None:
        return comparison.not_slower
    return comparison.high is not None and comparison.high <= 1 + (comparison.threshold or threshold)


def looks_much_slower(comparison: Comparison) -> bool:
    """A few rounds can give an interval so wide that it holds both no change and a twentyfold slowdown."""
    least = max(SUSPICIOUS, 1 + (comparison.threshold or 0))
    return comparison.verdict == "inconclusive" and comparison.cost_ratio >= least


def _went_wrong(findings: Findings, covered: Coverage) -> bool:
    """Whether the run failed at its own job, with or without a gate."""
    statuses = {cell.status for cell in findings.cells} | {result.status for result in findings.results}
    if findings.interrupted or statuses & {"failed", "mismatch"}:
        return True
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
    return bool(covered.judged) and covered.complete


def exit_status(findings: Findings, check: bool, check_memory: bool = False, strict: bool = False) -> int:
    """docs/commands.md has the table."""
    gated = [each for each in findings.comparisons if each.decisive or (check_memory and each.metric in MEMORY)]
    has_gate = check or check_memory or strict
    if has_gate and any((each.verdict == "slower" and not each.accepted) or each.output == "differs" for each in gated):
        return 1
    covered = coverage(findings)
    if _went_wrong(findings, covered) or (has_gate and not _is_judged(findings, covered)):
        return 3
    if has_gate and any(looks_much_slower(each) and not each.accepted for each in gated):
        return 3
    if strict and not all(rules_out_slowdown(each, findings.threshold) for each in gated):
        return 3
    return 0
