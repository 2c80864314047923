"""The geometric mean of a report's comparisons."""

import statistics
from dataclasses import dataclass

from bumpbench.study.model import Comparison
from bumpbench.study.results.gate import speed_comparisons

from .figures import percent
from .tables import Layout

OVERALL = "overall cost (geometric mean)"
MOST_MEANS = 12


@dataclass(frozen=True)
class Mean:
    candidate: str
    benchmarks: int
    ratio: float
    low: float | None
    high: float | None


def means(layout: Layout) -> list[Mean]:
    """For each candidate, over one metric of each benchmark: its total where it has one, or else its first.

    Benchmarks share processes, so their errors may all go one way. The interval is therefore the mean of theirs.
    """
    findings = layout.findings
    pool = speed_comparisons(findings) if layout.only_single_figures else layout.coverage.judged
    speeds = [each for each in pool if each.decisive and each.basis == "clock" and each.scope == "benchmark"]
    main = {each.benchmark: each.metric for each in reversed(speeds)}
    main |= {each.benchmark: each.metric for each in speeds if each.metric == "total"}
    by_candidate: dict[str, list[Comparison]] = {}
    for each in speeds:
        if main[each.benchmark] == each.metric:
            by_candidate.setdefault(layout.cells[each.candidate].axes[findings.compare_axis or ""], []).append(each)

    def mean(values: list[float | None]) -> float | None:
        return statistics.geometric_mean(filter(None, values)) if all(values) else None

    return [
        Mean(
            candidate,
            len({each.benchmark for each in some}),
            statistics.geometric_mean(each.cost_ratio for each in some),
            mean([each.low for each in some]),
            mean([each.high for each in some]),
        )
        for candidate, some in list(by_candidate.items())[:MOST_MEANS]
    ]


def geometric_mean(layout: Layout) -> str:
    found = means(layout)
    if (count := max((each.benchmarks for each in found), default=0)) < 2:
        return ""
    figures = [
        f"{percent(each.ratio)} ({percent(each.low)} to {percent(each.high)})"
        + (f" for {each.candidate}" if len(found) > 1 else "")
        for each in found
        if each.low and each.high
    ]
    which = " that the clock judged" if any(each.basis == "code" for each in layout.coverage.judged) else ""
    sentence = f"Geometric mean of the cost over {count} benchmarks{which}: {', '.join(figures)}; lower is better."
    return sentence if figures else ""
