"""A benchmark's ratio by night, with its intervals and the releases."""

import math
from collections.abc import Iterator
from html import escape

from bumpbench.study.watch.trends import Trend

from .view.charts import WIDTH, svg
from .view.figures import interval, listed, times

LEFT, RIGHT, TOP, BOTTOM = 60, WIDTH - 16, 34, 150
# Beyond this many nights, neighbours are drawn as one, by the worst of them.
MOST_POINTS = 200
COLOURS = {"slower": "#d1442f", "faster": "#2d9a57", "same": "#4080d0", "inconclusive": "#8c959f"}
# The room that one character of a label takes.
LETTER = 6.5


def _shapes(trend: Trend) -> Iterator[str]:
    size = math.ceil(len(trend.entries) / MOST_POINTS)
    groups = [trend.entries[start : start + size] for start in range(0, len(trend.entries), size)]
    shown = [max(group, key=lambda entry: entry[1].ratio) for group in groups]
    logs, cut = [math.log(point.ratio) for _, point, _ in shown], math.log1p(shown[-1][1].threshold)
    margin = max(2 * cut, (max(*logs, 0) - min(*logs, 0)) / 8)
    low, high, pitch = min(*logs, 0) - margin, max(*logs, 0) + margin, (RIGHT - LEFT) / len(shown)

    def y(ratio: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * min(1, max(0, (math.log(ratio) - low) / (high - low))), 1)

    band = y(math.exp(cut)), y(math.exp(-cut))
    yield f'<path d="M{LEFT} {band[0]}H{RIGHT}V{band[1]}H{LEFT}z" fill="currentColor" opacity=".07"/>'
    drawn: list[float] = []
    for tick in (1, math.exp(max(logs)), math.exp(min(logs))):
        if all(abs(y(tick) - other) > 14 for other in drawn):
            drawn.append(y(tick))
            yield f'<path d="M{LEFT} {y(tick)}H{RIGHT}" stroke="currentColor" opacity=".2"/>'
            yield f'<text x="{LEFT - 8}" y="{y(tick) + 4}" text-anchor="end">{times(tick)}</text>'
    labels = []
    for place, (group, (night, point, _)) in enumerate(zip(groups, shown, strict=True)):
        x, colour = round(LEFT + pitch * (place + 0.5), 1), COLOURS[point.verdict]
        names = [name for _, _, mark in group for name in mark.releases]
        restart = next((mark.restart for _, _, mark in group if mark.restart), None)
        tip = "; ".join(
            filter(
                None, (f"{night.day}: {times(point.ratio)} ({interval(point.low, point.high)})", listed(names), restart)
            )
        )
        if restart:
            line = f"M{x - pitch / 2:.1f} {TOP}V{BOTTOM}"
            yield f'<path d="{line}" stroke="currentColor" stroke-dasharray="3 3" opacity=".5"/>'
        if names:
            yield f'<path d="M{x} {BOTTOM}v5" stroke="currentColor" opacity=".6"/>'
            labels.append((abs(logs[place] - (logs[place - 1] if place else 0)), x, listed(names, 1)))
        yield (
            f'<g fill="{colour}" stroke="{colour}"><title>{escape(tip)}</title>'
            f'<path d="M{x} {y(point.low or point.ratio)}V{y(point.high or point.ratio)}" opacity=".5"/>'
            f'<circle cx="{x}" cy="{y(point.ratio)}" r="{3 if pitch > 8 else 1.2}"/></g>'
        )
    yield from _labels(labels, cut if len(shown) > 12 else 0)
    yield f'<text x="{LEFT}" y="{BOTTOM + 20}">{escape(trend.entries[0][0].day)}</text>'
    yield f'<text x="{RIGHT}" y="{BOTTOM + 20}" text-anchor="end">{escape(trend.entries[-1][0].day)}</text>'


def _labels(labels: list[tuple[float, float, str]], least: float) -> Iterator[str]:
    """Each has the size of its step, its place and its text. The largest steps are named first, while there is room."""
    taken: list[tuple[float, float]] = []
    for step, x, text in sorted(labels, reverse=True):
        half = LETTER * len(text) / 2 + 4
        middle = min(max(x, half), WIDTH - half)
        if step >= least and all(abs(middle - other) > half + reach for other, reach in taken):
            taken.append((middle, half))
            yield f'<path d="M{x} {TOP - 10}V{BOTTOM}" stroke="currentColor" opacity=".2"/>'
            yield f'<text x="{middle:.1f}" y="{TOP - 15}" text-anchor="middle">{escape(text)}</text>'


def trend_chart(trend: Trend, caption: str) -> str:
    return svg(BOTTOM + 28, _shapes(trend), caption)
