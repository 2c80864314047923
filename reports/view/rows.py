"""One row of a table: a candidate beside its baseline, as text."""

from collections.abc import Sequence
from dataclasses import dataclass

from bumpbench.matrix.units import known_unit
from bumpbench.study.model import COUNTS, MEMORY, CellState, Comparison, Effect, Result

from .blocks import Entry, verdict_entry
from .figures import ABSENT, LARGE, Scale, exact_enough, factor, multiple, percent

# Dividing the rounded figures gives the difference to within half of its last digit.
ROUNDING = 0.0005
# An interval from a few rounds can end anywhere. Beyond this factor its end is not spelled out.
FARTHEST = 1000
MEMORY_WORDS = {"slower": "more", "faster": "less"}


@dataclass(frozen=True)
class Row:
    """A candidate beside its baseline. A cell with nothing to be compared with has no baseline."""

    cell: CellState
    new: Result
    old: Result | None
    comparison: Comparison | None


def is_count(found: Comparison | None) -> bool:
    """Whether it counts a test's queries or connections. Either side may have none."""
    return bool(found and found.scope != "benchmark" and found.metric in COUNTS)


def memory_entry(found: Comparison) -> Entry:
    word = MEMORY_WORDS.get(found.verdict, found.verdict)
    return Entry(f"{word} (accepted)", "accepted") if found.accepted else Entry(word, word)


def shown_value(result: Result, value: float) -> float:
    """A model's time is shown as samples a second."""
    return result.items / value if result.items else value


def shown_ratio(result: Result, cost_ratio: float) -> float:
    """New over old, of the figures as shown."""
    return 1 / cost_ratio if result.items or result.higher_is_better else cost_ratio


def change_word(result: Result, ratio: float) -> str:
    """`ratio`, here and below, is new over old, of the figures as shown."""
    worse = shown_ratio(result, ratio) > 1
    if result.unit == "B" or not (result.higher_is_better or known_unit(result.unit)):  # a size or a count
        return "worse" if worse else "better"
    return "slower" if worse else "faster"


def shown_difference(result: Result, ratio: float, with_unit: bool = False) -> str:
    """The one figure of a comparison, wherever it is shown: "−4.4%", or "11× slower"."""
    if factor(ratio) >= LARGE:
        return f"{multiple(factor(ratio))} {change_word(result, ratio)}"
    unit = result.rate_unit if result.items else {"s": "time", "B": "memory"}.get(result.unit, result.unit)
    return f"{percent(ratio)} {unit}" if with_unit else percent(ratio)


def shown_interval(result: Result, ratio: float, found: Comparison | Effect) -> str:
    """In the same terms as the difference."""
    if not (found.low and found.high):
        return ABSENT
    # If the sides have different batch sizes, the ratio of the shown figures is not the cost ratio.
    correction = ratio / shown_ratio(result, found.cost_ratio)
    ends = [correction * shown_ratio(result, end) for end in (found.low, found.high)]
    low, high = sorted(ends)
    if factor(ratio) < LARGE and max(factor(low), factor(high)) < 2 * LARGE:
        return f"{percent(low)} to {percent(high)}"
    if low < 1 / FARTHEST and high > FARTHEST:
        return "too wide to tell"
    if factor(ratio) < LARGE or low < 1 < high:
        return " to ".join(f"{_interval_end(end)} {change_word(result, end)}" for end in (low, high))
    return " to ".join(map(_interval_end, sorted(ends, key=factor)))


def _interval_end(ratio: float) -> str:
    return f"over {multiple(FARTHEST)}" if factor(ratio) > FARTHEST else multiple(factor(ratio))


def compared_figures(row: Row) -> tuple[float, float] | None:
    """New and old, as they are shown."""
    if not (row.comparison and row.old) or is_count(row.comparison):
        return None
    return shown_value(row.new, row.comparison.candidate_value), shown_value(row.old, row.comparison.baseline_value)


def scale_of(rows: Sequence[Row], scale: Scale) -> Scale:
    """`scale` with enough digits that a reader can recompute each difference."""
    pairs = [
        (new, old, ROUNDING / max(1, new / old) if factor(new / old) < LARGE else 0.01)
        for new, old in filter(None, map(compared_figures, rows))
    ]
    return exact_enough(scale, pairs)


def entries(row: Row, metric: str, scale: Scale, compared: bool) -> list[str]:
    """New, old, difference, interval and verdict; or, in a table that compares nothing, value and status."""

    def figure(result: Result) -> str:
        return scale.show(shown_value(result, result.value)) if result.value and result.metric == metric else ABSENT

    if row.old is None and not compared:
        return [figure(row.new), _trouble(row) or Entry("ok", "ok")]
    if row.old is None:
        return [figure(row.new), ABSENT, ABSENT, ABSENT, _trouble(row) or "no baseline"]
    found = row.comparison
    if found is None:
        return [figure(row.new), figure(row.old), ABSENT, ABSENT, _trouble(row) or "not compared"]
    verdict = verdict_entry(found.word, found.output, "accepted" if found.accepted else "")
    if is_count(found):
        return [*_count_entries(found), verdict]
    if metric in MEMORY:
        verdict = memory_entry(found)
    new, old = shown_value(row.new, found.candidate_value), shown_value(row.old, found.baseline_value)
    change = shown_difference(row.new, new / old), shown_interval(row.new, new / old, found)
    return [scale.show(new), scale.show(old), *change, verdict]


def _count_entries(found: Comparison) -> list[str]:
    new, old = round(found.candidate_value), round(found.baseline_value)
    change = f"{new - old:+,}".replace("-", "−") + (f" ({percent(new / old)})" if old else "")
    return [f"{new:,}", f"{old:,}", change if new != old else "0", "exact" if found.low == found.high else ABSENT]


def _trouble(row: Row) -> Entry | None:
    """Why a side has no figure. A reason that holds for the whole row is given once."""
    sides = {"new": row.new, "old": row.old}
    troubles = {
        side: (result.status, _short(result.reason or ""))
        for side, result in sides.items()
        if result and result.status != "ok"
    }
    if not troubles:
        return None
    status, reason = next(iter(troubles.values()))
    if row.old is None or troubles.get("new") == troubles.get("old"):
        return Entry(f"{status}: {reason}", status)
    return Entry("; ".join(f"{side} {what}: {why}" for side, (what, why) in troubles.items()), status)


def _short(reason: str, limit: int = 70) -> str:
    return reason if len(reason) <= limit else f"{reason[: limit - 1].rstrip()}…"
