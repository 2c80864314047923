"""A report's comparisons in one list, worst first, and their geometric mean."""

import statistics
from dataclasses import dataclass

from bumpbench.study.model import Comparison
from bumpbench.study.results.gate import speed_comparisons

from .blocks import Table
from .figures import ABSENT, percent, scale_for, titled
from .rows import Row, compared_figures, entries, scale_of
from .tables import Layout


@dataclass(frozen=True)
class Line:
    comparison: Comparison
    name: str
    place: str
    # As the benchmark's own table has them, the first two with their unit.
    new: str
    old: str
    difference: str
    interval: str
    verdict: str
    higher_is_better: bool

    @property
    def changed(self) -> bool:
        return self.comparison.verdict in ("slower", "faster") or self.comparison.output == "differs"


def _line(layout: Layout, found: Comparison) -> Line:
    new, old = (layout.results[found.benchmark, found.metric, cell] for cell in (found.candidate, found.baseline))
    row = Row(layout.cells[found.candidate], new, old, found)
    scale = scale_of([row], scale_for(new.rate_unit if new.items else new.unit, compared_figures(row) or ()))
    after, before, difference, interval, verdict = entries(row, found.metric, scale, True)
    name = titled(found.benchmark, found.metric)
    shown = f"{after} {scale.unit}", f"{before} {scale.unit}", difference, interval, verdict
    return Line(found, name, layout.place(row.cell), *shown, bool(new.items or new.higher_is_better))


def lines(layout: Layout) -> list[Line]:
    ranks = {"slower": 0, "faster": 2, "inconclusive": 3, "same": 4}

    def order(each: Comparison) -> tuple[int, float]:
        rank = min(ranks[each.verdict], 1 if each.output == "differs" else 4)
        return rank, each.cost_ratio if each.verdict == "faster" else -each.cost_ratio

    return [_line(layout, each) for each in sorted(speed_comparisons(layout.findings), key=order)]


def table(some: list[Line]) -> Table:
    placed = any(line.place for line in some)
    rows = [
        [line.name, *[line.place or ABSENT] * placed, line.new, line.old, line.difference, line.interval, line.verdict]
        for line in some
    ]
    columns = ["benchmark", *["where"] * placed, "new", "old", "difference", "interval", "verdict"]
    return Table(columns, rows, range(1 + placed, 5 + placed))


def geometric_mean(layout: Layout) -> str:
    """Over one metric of each benchmark: its total where it has one, or else its first."""
    findings, speeds = layout.findings, speed_comparisons(layout.findings)
    main = {each.benchmark: each.metric for each in reversed(speeds)}
    main |= {each.benchmark: each.metric for each in speeds if each.metric == "total"}
    ratios: dict[str, list[float]] = {}
    for each in (each for each in speeds if main[each.benchmark] == each.metric):
        ratios.setdefault(layout.cells[each.candidate].axes[findings.compare_axis or ""], []).append(each.cost_ratio)
    means = [
        percent(statistics.geometric_mean(some)) + f" for {value}" * (len(ratios) > 1) for value, some in ratios.items()
    ]
    return f"Geometric mean of the cost over {len(main)} benchmarks: {', '.join(means[:12])}; lower is better." * (
        len(main) > 1
    )
