"""A report's comparisons in one list, worst first, and their geometric mean."""

import statistics
from dataclasses import dataclass

from bumpbench.study.model import Comparison

from .blocks import Table
from .figures import ABSENT, percent
from .tables import Layout


@dataclass(frozen=True)
class Line:
    comparison: Comparison
    name: str
    place: str
    # The entries of the benchmark's own table. `new` and `old` also have their unit.
    new: str
    old: str
    difference: str
    interval: str
    verdict: str
    higher_is_better: bool

    @property
    def changed(self) -> bool:
        return self.comparison.verdict in ("slower", "faster") or self.comparison.output == "differs"


def lines(layout: Layout) -> list[Line]:
    ranks = {"slower": 0, "faster": 2, "inconclusive": 3, "not slower": 4, "same": 5, "same (code)": 6}

    def order(line: Line) -> tuple[int, float]:
        each = line.comparison
        rank = min(ranks[each.word], 1 if each.output == "differs" else 6)
        return rank, each.cost_ratio if each.verdict == "faster" else -each.cost_ratio

    found = []
    for section in layout.sections():
        for row, entries in zip(section.rows, section.table.rows, strict=True):
            if row.comparison:
                new, old, *rest = entries[len(layout.row_axes) :]
                shown = f"{new} {section.unit}", f"{old} {section.unit}", rest[0], rest[1], rest[2]
                higher = bool(row.new.items or row.new.higher_is_better)
                found.append(Line(row.comparison, section.title, layout.place(row.cell), *shown, higher))
    return sorted(found, key=order)


def table(some: list[Line]) -> Table:
    columns = ["new", "old", "difference", "interval", "verdict"]
    placed = any(line.place for line in some)
    labels = ["benchmark", "where"] if placed else ["benchmark"]
    rows = []
    for line in some:
        names = [line.name, line.place or ABSENT] if placed else [line.name]
        rows.append([*names, line.new, line.old, line.difference, line.interval, line.verdict])
    return Table([*labels, *columns], rows, range(len(labels), len(labels) + 4))


def geometric_mean(layout: Layout) -> str:
    """Over one metric of each benchmark: its total where it has one, or else its first.

    Benchmarks share processes, so their errors may all go one way. The interval is therefore the mean of theirs.
    """
    findings, judged = layout.findings, [each for each in layout.coverage.judged if each.decisive]
    speeds = [each for each in judged if each.basis == "clock"]
    main = {each.benchmark: each.metric for each in reversed(speeds)}
    main |= {each.benchmark: each.metric for each in speeds if each.metric == "total"}
    if len(main) < 2:
        return ""
    figures: dict[str, list[tuple[float, float, float]]] = {}
    for each in speeds:
        if main[each.benchmark] == each.metric and each.low and each.high:
            candidate = layout.cells[each.candidate].axes[findings.compare_axis or ""]
            figures.setdefault(candidate, []).append((each.cost_ratio, each.low, each.high))
    means = []
    for candidate, some in figures.items():
        mean, low, high = (percent(statistics.geometric_mean(column)) for column in zip(*some, strict=True))
        means.append(f"{mean} ({low} to {high})" + (f" for {candidate}" if len(figures) > 1 else ""))
    which = " that the clock judged" if len(speeds) < len(judged) else ""
    return f"Geometric mean of the cost over {len(main)} benchmarks{which}: {', '.join(means[:12])}; lower is better."
