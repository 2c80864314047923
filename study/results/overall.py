"""The geometric mean of the benchmarks, for each pair of cells."""

import statistics
from collections.abc import Iterator, Sequence

from bumpbench.study.judge.verdicts import Judge
from bumpbench.study.judge.whole import main_metric, whole, whole_threshold
from bumpbench.study.model import Comparison, Findings, Overall

from .compared import seconds_for


def pooled(judge: Judge) -> Iterator[Overall]:
    """From the rounds of a run."""
    for old, new in ((group[0], cell) for group in judge.ledger.session.groups for cell in group[1:]):
        if together := whole(judge, old, new):
            found = together.judgement
            more = found.rounds_needed and found.rounds_needed - found.rounds
            seconds = more and sum(seconds_for(more, *each) for each in together.members if each[1].wants)
            figures = found.ratio, found.low, found.high, found.ceiling, together.threshold
            is_bounded = found.rules_out(together.threshold)
            yield Overall(old, new, len(together.members), *figures, found.verdict, is_bounded, seconds)


def _averaged(members: Sequence[Comparison], threshold: float) -> Overall:
    """Without rounds to pool, the errors may all go one way. So the interval is the mean of the single ones."""
    figures = [
        (1.0,) * 4 if each.basis == "code" else (each.cost_ratio, each.low or 1, each.high or 1, each.at_most or 1)
        for each in members
    ]
    ratio, low, high, ceiling = map(statistics.geometric_mean, zip(*figures, strict=True))
    first, threshold = members[0], whole_threshold([each.threshold or threshold for each in members])
    verdicts = {each.verdict for each in members}
    return Overall(
        *(first.baseline, first.candidate, len(members), ratio, low, high, ceiling, threshold),
        verdict=first.verdict if len(verdicts) == 1 else "inconclusive",
        not_slower=len(members) > 1 and ceiling <= 1 + threshold,
        seconds_to_settle=sum(each.seconds_to_settle or 0 for each in members) or None,
    )


def members(findings: Findings) -> dict[tuple[str, str], list[Comparison]]:
    """For each of the matrix's pairs, what its whole is made of: one comparison of each benchmark."""
    speeds: dict[tuple[str, str], dict[str, dict[str, Comparison]]] = {
        (group[0], cell): {} for group in findings.groups for cell in group[1:]
    }
    for each in findings.comparisons:
        if each.decisive and each.scope == "benchmark" and (each.baseline, each.candidate) in speeds:
            speeds[each.baseline, each.candidate].setdefault(each.benchmark, {})[each.metric] = each
    main = {pair: [metrics[main_metric(metrics)] for metrics in some.values()] for pair, some in speeds.items()}
    return {pair: [each for each in some if each.high and each.limit is None] for pair, some in main.items()}


def overall(findings: Findings) -> list[Overall]:
    """The pooled one where the run has one for just these benchmarks."""
    known = {(each.baseline, each.candidate, each.benchmarks): each for each in findings.overall}
    return [
        known.get((*pair, len(some))) or _averaged(some, findings.threshold)
        for pair, some in members(findings).items()
        if some
    ]
