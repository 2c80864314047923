"""The geometric mean of a report's benchmarks: the overall row of a long table, and a sentence under a short one."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from bumpbench.study.model import CellState, Comparison, Overall
from bumpbench.study.results.gate import speed_comparisons
from bumpbench.study.results.overall import overall

from .figures import ABSENT, percent
from .tables import Layout

OVERALL = "overall cost (geometric mean)"
# Up to this many pairs of cells have a mean each.
FEW_PAIRS = 3


@dataclass(frozen=True)
class Mean:
    # The candidate that it is about. None if it is about all.
    cell: CellState | None
    difference: str
    interval: str
    verdict: str = ABSENT


def _figures(some: Sequence[Comparison | Overall]) -> tuple[str, str]:
    """The errors may all go one way, so the interval is the mean of the single ones."""
    ratio = percent(statistics.geometric_mean(each.cost_ratio for each in some))
    ends = [(each.low, each.high) for each in some if each.low and each.high]
    if len(ends) < len(some):
        return ratio, ABSENT
    return ratio, " to ".join(percent(statistics.geometric_mean(end)) for end in zip(*ends, strict=True))


def means(layout: Layout) -> list[Mean]:
    wholes = overall(layout.findings)
    if 0 < len(wholes) <= FEW_PAIRS and all(each.benchmarks > 1 for each in wholes):
        return [Mean(layout.cells[each.candidate], *_figures([each]), each.word) for each in wholes]
    single = speed_comparisons(layout.findings) if layout.only_single_figures else []
    return [Mean(None, *_figures(some))] if len(some := wholes or single) > 1 else []


def geometric_mean(layout: Layout) -> str:
    if (count := max((each.benchmarks for each in overall(layout.findings)), default=0)) < 2:
        return ""
    figures = [
        each.difference
        + (f" ({each.interval})" if each.interval != ABSENT else "")
        + (f" with {place}" if each.cell and (place := layout.place(each.cell)) else "")
        for each in means(layout)
    ]
    return f"Geometric mean of the cost over {count} benchmarks: {', '.join(figures)}; lower is better."
