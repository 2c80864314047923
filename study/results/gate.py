"""Which comparisons count, and the exit status that follows from them."""

from bumpbench.study.model import MEMORY, Comparison, Findings


def speed_comparisons(findings: Findings) -> list[Comparison]:
    """The matrix's own, without those of a search."""
    pairs = {(group[0], cell) for group in findings.groups for cell in group[1:]}
    return [each for each in findings.comparisons if each.decisive and (each.baseline, each.candidate) in pairs]


def exit_status(findings: Findings, check: bool, check_memory: bool = False) -> int:
    gated = [each for each in findings.comparisons if each.decisive or (check_memory and each.metric in MEMORY)]
    if (check or check_memory) and any(
        (each.verdict == "slower" and not each.accepted) or each.output == "differs" for each in gated
    ):
        return 1
    statuses = {cell.status for cell in findings.cells} | {result.status for result in findings.results}
    measured = any(result.status == "ok" for result in findings.results)
    return 3 if statuses & {"failed", "mismatch"} or not measured or findings.interrupted else 0
