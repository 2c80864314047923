"""report.html: one file that needs no network."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy
from markupsafe import Markup

from bumpbench.study.model import Comparison

from .markdown import TEMPLATES, templates
from .merging import Study
from .sources import Values
from .view.blocks import Entry
from .view.diff import Line
from .view.figures import titled, with_unit
from .view.overview import overview
from .view.rows import shown_value
from .view.tables import Layout

MARKS = {"slower": "✖", "faster": "✔", "same": "○", "same (code)": "○", "not slower": "○", "inconclusive": "?"}
STYLES = {word: "same" if mark == "○" else word for word, mark in MARKS.items()}
# A heat map with more rows than this does not fit on a screen.
TALL = 24
LOG_CHARACTERS, MOST_LOGS = 6000, 200
# The size of a plot of samples, and the most points that it draws for one cell.
PLOT_WIDTH, PLOT_HEIGHT, MOST_POINTS = 300, 80, 48
MOST_PLOTS = 200


@dataclass(frozen=True)
class Bar:
    """Positions from 0 to 100. No change is at 50."""

    threshold: float  # half the band's width
    centre: float
    low: float
    high: float


class Ruler:
    """One scale for all rows. It is linear near zero, where verdicts are decided, and compressed further out."""

    def __init__(self, lines: Sequence[Line], threshold: float) -> None:
        self.threshold, self.knee = threshold, 1.5 * math.log1p(threshold)
        ratios = [line.comparison.cost_ratio or 1 for line in lines if line.comparison]
        self.reach = 1.15 * math.asinh(max([2.5 * self.knee, *(abs(math.log(ratio)) for ratio in ratios)]) / self.knee)

    def place(self, ratio: float) -> float:
        if not ratio:  # a count that fell to zero
            return 0
        return round(max(0, min(100, 50 + 50 * math.asinh(math.log(ratio) / self.knee) / self.reach)), 1)

    def bar(self, found: Comparison) -> Bar:
        ends = found.cost_ratio, found.low or found.cost_ratio, found.high or found.cost_ratio
        if found.candidate_value == found.baseline_value == 0:  # counts
            ends = 1, 1, 1
        return Bar(round(self.place(1 + (found.threshold or self.threshold)) - 50, 1), *map(self.place, ends))

    def heat(self, found: Comparison) -> float:
        return round(0.12 + 0.5 * abs(self.place(found.cost_ratio) - 50) / 50, 2)


@dataclass(frozen=True)
class HeatMap:
    title: str
    columns: Sequence[str]
    # Each entry is a comparison, or the status that explains why there is none.
    rows: Sequence[tuple[str, Sequence[Line | str]]]


def _heat_maps(layout: Layout, lines: Sequence[Line]) -> list[HeatMap]:
    """Cells down and benchmarks across, or the other way round where that is narrower."""
    found = {(each.candidate, each.benchmark, each.metric): line for line in lines if (each := line.comparison)}
    titles = {key[1:]: line.name for key, line in found.items()}
    metrics = [key for key in layout.metrics if key in titles]
    names = [titles[key] for key in metrics]

    def entry(old: str, new: str, benchmark: str, metric: str) -> Line | str:
        lacking = (layout.unmeasured.get((benchmark, cell)) for cell in (new, old))
        return found.get((new, benchmark, metric)) or next((str(each.status) for each in lacking if each), "")

    pairs = [(old, new) for old, new in layout.pairs if old]
    places = [layout.place(layout.cells[new]) or "new against old" for _, new in pairs]
    grid = [[entry(*pair, *key) for key in metrics] for pair in pairs]
    if len(names) > len(pairs):
        return [HeatMap("", places, list(zip(names, zip(*grid, strict=True), strict=True)))]
    if len(layout.row_axes) < 2 or (len(names) > 1 and len(pairs) <= TALL):
        return [HeatMap("", list(names), list(zip(places, grid, strict=True)))]
    # Over several axes, each benchmark is a grid of its own.
    *down, across = layout.row_axes
    axes = [layout.cells[new].axes for _, new in pairs]
    keys = [(", ".join(f"{axis} {each[axis]}" for axis in down), each[across]) for each in axes]
    rows, columns = (list(dict.fromkeys(some)) for some in zip(*keys, strict=True))
    by_metric = dict(zip(metrics, zip(*grid, strict=True), strict=True))
    maps = []
    for key, title in titles.items():  # in the order of `lines`, so the worst change comes first
        entries = dict(zip(keys, by_metric[key], strict=True))
        body = [(row, [entries.get((row, column), "") for column in columns]) for row in rows]
        maps.append(HeatMap(f"{title}, by {across}", columns, body))
    return maps


@dataclass(frozen=True)
class Plot:
    title: str
    top: str
    bottom: str
    # For old and new, or for a cell alone: the line through the medians, and the spans from least to most.
    traces: Sequence[tuple[str, str, str]]


def _spans(samples: Values) -> list[tuple[float, float, float]]:
    """Least, median and most of each round, or of each stretch of rounds."""
    starts = numpy.flatnonzero(numpy.diff(samples.rounds)) + 1
    pieces = numpy.split(samples.values, starts[:: math.ceil((len(starts) + 1) / MOST_POINTS)])
    return [(ordered[0], ordered[len(ordered) // 2], ordered[-1]) for ordered in (sorted(p.tolist()) for p in pieces)]


def _plots(study: Study, layout: Layout) -> Iterator[Plot]:
    sections = layout.sections()
    if sum(len(each.rows) for each in sections) > MOST_PLOTS:  # those with a change come first
        sections = sorted(sections, key=lambda each: not any(Entry.of(row[-1]).changed for row in each.table.rows))
    for section in sections:
        benchmark, metric = section.benchmark, section.metric
        for row in section.rows:
            found = {
                side: (result, samples)
                for side, result in (("old", row.old), ("new", row.new))
                if result
                and (samples := study.samples.get((result.cell, benchmark, metric)))
                and len(samples.values) > 1
            }
            if row.comparison and row.comparison.schedule != "apart" and len(found) == 2:
                # Keep the rounds that both sides have, so that the two lines are aligned in time.
                shared = numpy.intersect1d(found["old"][1].rounds, found["new"][1].rounds)
                found = {side: (result, samples.within(shared)) for side, (result, samples) in found.items()}
            sides = {
                side: (result, [[shown_value(result, value) for value in span] for span in _spans(samples)])
                for side, (result, samples) in found.items()
            }
            if not sides:
                continue
            # The medians set the range, so that one outlier does not flatten the plot.
            medians = [span[1] for _, spans in sides.values() for span in spans]
            margin = max((max(medians) - min(medians)) / 8, max(medians) / 50)
            low, high = max(min(medians) - margin, min(medians) / 4), max(medians) + margin
            traces = []
            for side, (_, spans) in sides.items():
                xs = [round(PLOT_WIDTH * (n + (0.4 if side == "old" else 0.6)) / len(spans)) for n in range(len(spans))]
                ys = [
                    [round(PLOT_HEIGHT * min(1, max(0, (high - value) / (high - low)))) for value in span]
                    for span in spans
                ]
                line = " ".join(f"{x},{y[1]}" for x, y in zip(xs, ys, strict=True))
                traces.append((side, line, "".join(f"M{x} {y[0]}V{y[2]}" for x, y in zip(xs, ys, strict=True))))
            result = next(iter(sides.values()))[0]
            unit = result.rate_unit if result.items else result.unit
            title = ", ".join(filter(None, (titled(benchmark, metric), layout.place(row.cell))))
            yield Plot(title, with_unit(high, unit, 3), with_unit(low, unit, 3), traces)


def _logs(layout: Layout, folder: Path) -> dict[str, str]:
    paths = list(dict.fromkeys(each.log for each in layout.problem_list() if each.log))[:MOST_LOGS]
    inside = (name for name in paths if (folder / name).resolve().parent == (folder / "logs").resolve())
    return {
        name: (folder / name).read_text(encoding="utf-8", errors="replace")[-LOG_CHARACTERS:]
        for name in inside
        if (folder / name).is_file()
    }


def page(study: Study, layout: Layout, folder: Path) -> str:
    """`folder` has the logs."""
    top = overview(layout)
    lines = top.diff.lines
    # A map of one column would only repeat the diff table.
    has_map = len(layout.pairs) > 1 and len(lines) > 2 and not top.diff.left_out and bool(top.lines)
    return (
        templates()
        .overlay(autoescape=True)
        .get_template("report.html.j2")
        .render(
            run=layout.findings,
            layout=layout,
            overview=top,
            diff=top.diff,
            lines=lines,
            ruler=Ruler(lines, layout.findings.threshold),
            heat_maps=_heat_maps(layout, top.lines) if has_map else [],
            plots=list(itertools.islice(_plots(study, layout), MOST_PLOTS)),
            most_plots=MOST_PLOTS,
            logs=_logs(layout, folder),
            marks=MARKS,
            styles=STYLES,
            style=Markup((TEMPLATES / "page.css").read_text(encoding="utf-8")),
            script=Markup((TEMPLATES / "page.js").read_text(encoding="utf-8")),
        )
    )
