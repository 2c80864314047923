"""SVG pictures. They follow the reader's light or dark setting, and need no script."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from html import escape

from bumpbench.study.answers import History

from .figures import times, with_unit

WIDTH = 880
STYLE = (
    "<style>.chart{font:12px system-ui,sans-serif;color:#1f2328}"
    "@media (prefers-color-scheme:dark){.chart{color:#e6edf3}}.chart text{fill:currentColor}"
    ".chart .frame text{fill:#1f2328;pointer-events:none}</style>"
)


def svg(height: float, shapes: Iterator[str], caption: str) -> str:
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" class="chart" viewBox="0 0 {WIDTH} {height:g}" role="img"'
    return f'{opening} aria-label="{escape(caption)}">{STYLE}{"".join(shapes)}</svg>\n'


def _history_shapes(history: History) -> Iterator[str]:
    left, top, bottom = 56, 24, 210
    pitch = (WIDTH - left - 16) / len(history.levels)
    places = {level.release: left + pitch * (index + 0.5) for index, level in enumerate(history.levels)}
    ratios = {level.release: level.cost_ratio for level in history.levels if level.cost_ratio}
    low, high = math.log(min(0.9, *ratios.values(), 1)), math.log(max(1.1, *ratios.values(), 1))

    def y(ratio: float) -> float:
        return round(bottom - 12 - (bottom - top - 12) * (math.log(ratio) - low) / (high - low), 1)

    drawn: list[float] = []
    for tick in (1, *(2.0**power for power in range(-20, 21)), 1.5, 0.75, 1.1, 0.9):
        if low <= math.log(tick) <= high and all(abs(y(tick) - other) > 22 for other in drawn):
            drawn.append(y(tick))
            yield f'<path d="M{left} {y(tick)}H{WIDTH - 16}" stroke="currentColor" opacity=".15"/>'
            yield f'<text x="{left - 8}" y="{y(tick) + 4}" text-anchor="end">{tick:g}×</text>'
    points = " ".join(f"{places[release]:.1f},{y(ratio)}" for release, ratio in ratios.items())
    yield f'<polyline points="{points}" fill="none" stroke="#4080d0" stroke-width="1.5" stroke-dasharray="3 3"/>'
    for step in history.steps:
        if step.before not in ratios or step.after not in ratios:
            continue
        start, end = (f"{places[release]:.1f} {y(ratios[release])}" for release in (step.before, step.after))
        colour = "#d1442f" if step.verdict == "slower" else "#2d9a57"
        yield f'<path d="M{start}L{end}" stroke="{colour}" stroke-width="3"/>'
        x = min(WIDTH - 44, (places[step.before] + places[step.after]) / 2)
        above = min(y(ratios[step.before]), y(ratios[step.after])) - 9
        yield f'<text x="{x:.1f}" y="{above}" text-anchor="middle">{times(step.cost_ratio)}</text>'
    named = {release for step in history.steps for release in (step.before, step.after)}
    for index, level in enumerate(history.levels):
        x, name = places[level.release], escape(f"{level.release} (yanked)" if level.yanked else level.release)
        if level.cost_ratio:
            tip = f"<title>{name}: {times(level.cost_ratio)}</title>"
            yield f'<circle cx="{x:.1f}" cy="{y(level.cost_ratio)}" r="4" fill="#4080d0">{tip}</circle>'
        elif level.reason:
            yield f'<text x="{x:.1f}" y="{bottom}" text-anchor="middle">✕<title>{escape(level.reason)}</title></text>'
        if level.release in named or not index % math.ceil(13 / pitch):
            place = f'transform="translate({x + 4:.1f} {bottom + 12}) rotate(-50)"'
            yield f'<text {place} text-anchor="end" opacity="{1 if level.cost_ratio else 0.5}">{name}</text>'


def history_chart(history: History, caption: str) -> str:
    return svg(300, _history_shapes(history), caption)


@dataclass
class Frame:
    old: float = 0.0
    new: float = 0.0
    gain: float = 0.0  # in its own time
    callees: dict[str, "Frame"] = field(default_factory=dict)

    @property
    def width(self) -> float:
        """The larger of its old and new time, so that a function that only one side runs is still drawn."""
        own = (
            self.old - sum(each.old for each in self.callees.values()),
            self.new - sum(each.new for each in self.callees.values()),
        )
        return max(own) + sum(each.width for each in self.callees.values())


def _frames(frame: Frame, x: float, depth: int, scale: float, most: float, unit: str) -> Iterator[str]:
    for name, callee in frame.callees.items():
        width = callee.width * scale
        if width >= 1:
            strength = round(150 * abs(callee.gain) / most)
            fill = (
                (245, 235 - strength, 230 - strength) if callee.gain > 0 else (230 - strength, 235 - strength // 2, 245)
            )
            change = f"{'+' if callee.gain > 0 else '−'}{with_unit(abs(callee.gain), unit)}" if callee.gain else "±0"
            text = f"{name} {change}" if abs(callee.gain) > most / 20 else name
            yield (
                f'<g class="frame"><title>{escape(name)}: {change} of its own</title>'
                f'<rect x="{x:.1f}" y="{depth * 20}" width="{width - 0.5:.1f}" height="19" rx="2" fill="rgb{fill}"/>'
                f'<text x="{x + 4:.1f}" y="{depth * 20 + 14}">{escape(text[: max(0, int(width / 7) - 1)])}</text></g>'
            )
            yield from _frames(callee, x, depth + 1, scale, most, unit)
        x += width


def flame_graph(stacks: Mapping[str, tuple[float, float]], caption: str, unit: str = "s") -> str:
    root = Frame()
    for stack, (old, new) in stacks.items():
        path = [root]
        for name in stack.split(";"):
            path.append(path[-1].callees.setdefault(name, Frame()))
        for frame in path:
            frame.old, frame.new = frame.old + old, frame.new + new
        path[-1].gain = new - old
    most = max((abs(new - old) for old, new in stacks.values()), default=0) or 1
    depth = 1 + max((stack.count(";") for stack in stacks), default=0)
    return svg(20 * depth, _frames(root, 0, 0, WIDTH / (root.width or 1), most, unit), caption)
