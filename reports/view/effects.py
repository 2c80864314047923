"""The changes along the other axes in words and as a table, and where a change occurs with only one value."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from bumpbench.study.model import Comparison, Effect, Findings, Result

from .blocks import Entry, Table
from .figures import ABSENT, factor, listed, titled
from .rows import is_count, shown_difference, shown_interval, shown_ratio
from .tables import Layout, named_values

# A numeric axis with such a name sets the amount of work, so it is no news that the time follows it.
AMOUNT_OF_WORK = re.compile(r"param\..*|.*size|batch.*|n|items|length|rows|elements", re.IGNORECASE)


def _is_change(each: Effect) -> bool:
    return factor(each.cost_ratio) > 1 + each.threshold if each.plain else each.verdict in ("slower", "faster")


def changes(findings: Findings) -> list[Effect]:
    """The effects that have a verdict of slower or faster, or are plain ratios beyond the threshold. Largest first."""
    return sorted(filter(_is_change, findings.effects), key=lambda each: -factor(each.cost_ratio))


def is_news(effect: Effect) -> bool:
    numeric = all(re.fullmatch(r"[\d.e_]+", value) for value in (effect.before, effect.after))
    return not (numeric and AMOUNT_OF_WORK.fullmatch(effect.axis))


def result_of(layout: Layout, effect: Effect) -> Result:
    return layout.results[effect.benchmark, effect.metric, effect.candidate]


def place(layout: Layout, effect: Effect) -> str:
    return named_values({axis: value for axis, value in effect.where.items() if axis in layout.varied_axes})


def step(effect: Effect) -> str:
    return f"from {named_values({effect.axis: effect.before})} to {effect.after}"


def table(layout: Layout, effects: Sequence[Effect]) -> Table:
    with_intervals = any(not each.plain for each in effects)
    rows = []
    for each in effects:
        result = result_of(layout, each)
        ratio = shown_ratio(result, each.cost_ratio)
        row = [titled(each.benchmark, each.metric), each.axis, each.before, each.after, place(layout, each) or ABSENT]
        row.append(shown_difference(result, ratio, with_unit=True))
        if with_intervals:
            row += [shown_interval(result, ratio, each), Entry(each.verdict, each.verdict)]
        rows.append(row)
    columns = ["benchmark", "axis", "from", "to", "with", "difference"]
    return Table([*columns, "interval", "verdict"], rows, (5, 6)) if with_intervals else Table(columns, rows, (5,))


def caveat(findings: Findings) -> str:
    if all(each.plain for each in findings.effects):
        return "These are plain ratios between neighbouring values, with no verdict. They do not count for --check."
    return (
        "These cells did not take turns, so each interval allows for drift of the machine. "
        "They do not count for --check."
    )


@dataclass(frozen=True)
class _Point:
    """A change at one place in the matrix."""

    where: Mapping[str, str]
    found: Comparison | Effect

    def shows(self, change: float) -> bool | None:
        """Whether it has a change in the direction of this log ratio. None if the evidence does not say."""
        found, sign = self.found, math.copysign(1, change)
        own = math.log(found.cost_ratio)
        if found.low and found.high:
            if found.verdict in ("slower", "faster"):
                return own * sign > 0
            furthest = max(sign * math.log(end) for end in (found.low, found.high))
            return False if found.verdict == "same" or furthest < abs(change) / 2 else None
        if not (found.plain if isinstance(found, Effect) else found.schedule == "apart"):
            return None
        if abs(own) <= math.log1p(found.threshold or 0):
            return False if abs(own) < abs(change) / 3 else None
        return own * sign > 0


def _only_with(top: _Point, points: Sequence[_Point]) -> str:
    shown = [(each.where, each.shows(math.log(top.found.cost_ratio))) for each in points]
    only = {}
    for axis, value in top.where.items():
        elsewhere = [shows for where, shows in shown if where[axis] != value]
        if elsewhere and all(shows is False for shows in elsewhere):
            only[axis] = value
    return named_values(only)


def only_with(layout: Layout, top: Comparison | Effect) -> str:
    """The values of other axes without which this change does not occur, such as "cuda 12.4". Often there are none."""
    if isinstance(top, Effect):
        alike = [
            _Point(each.where, each)
            for each in layout.findings.effects
            if (each.benchmark, each.metric, each.axis) == (top.benchmark, top.metric, top.axis)
            and (each.before, each.after) == (top.before, top.after)
        ]
        return _only_with(_Point(top.where, top), alike)
    if is_count(top):  # which may be zero, and then has no log ratio
        return ""
    compared = layout.findings.compare_axis or ""

    def point(found: Comparison) -> _Point:
        axes = layout.cells[found.candidate].axes
        return _Point({axis: value for axis, value in axes.items() if axis != compared}, found)

    value = layout.cells[top.candidate].axes.get(compared)
    found = (layout.comparisons.get((top.benchmark, top.metric, old or "", new)) for old, new in layout.pairs)
    alike = [point(each) for each in found if each and layout.cells[each.candidate].axes.get(compared) == value]
    return _only_with(point(top), alike)


def confined(layout: Layout) -> list[str]:
    """A sentence for each set of axis values to which some benchmarks' changes are confined."""
    names: dict[str, dict[str, None]] = {}
    for each in layout.coverage.judged:
        if each.decisive and each.verdict in ("slower", "faster") and (values := only_with(layout, each)):
            words = f"{each.verdict.capitalize()} only with {values}"
            names.setdefault(words, {})[titled(each.benchmark, each.metric, " ")] = None
    return [f"{words}: {listed(list(some))}." for words, some in names.items()]
