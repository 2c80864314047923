"""One row of a table: a candidate beside its baseline, as text."""

from collections.abc import Sequence
from dataclasses import dataclass

from bumpbench.study.model import CellState, Comparison, Result

from .blocks import Entry, verdict_entry
from .figures import ABSENT, Scale, difference, exact_enough, percent


@dataclass(frozen=True)
class Row:
    """A candidate beside its baseline. A cell with nothing to be compared with has no baseline."""

    cell: CellState
    new: Result
    old: Result | None
    comparison: Comparison | None


def shown_value(result: Result, value: float) -> float:
    """A model's time is shown as samples a second."""
    return result.items / value if result.items else value


def shown_ratio(result: Result, cost_ratio: float) -> float:
    """New over old, of the figures as shown."""
    return 1 / cost_ratio if result.items or result.higher_is_better else cost_ratio


def compared_figures(row: Row) -> tuple[float, float] | None:
    """New and old, as they are shown."""
    if not (row.comparison and row.old):
        return None
    return shown_value(row.new, row.comparison.candidate_value), shown_value(row.old, row.comparison.baseline_value)


def scale_of(rows: Sequence[Row], scale: Scale) -> Scale:
    """`scale` with enough digits that rounding moves no difference by more than a twentieth of its interval."""
    pairs = []
    for row in rows:
        if (found := row.comparison) and (figures := compared_figures(row)):
            pairs.append((*figures, min(0.01, (found.high / found.low - 1) / 20) if found.high and found.low else 0))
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
    new, old = shown_value(row.new, found.candidate_value), shown_value(row.old, found.baseline_value)
    interval = ABSENT
    if found.low and found.high:
        # If the sides have different batch sizes, the ratio of the shown figures is not the cost ratio.
        correction = new / old / shown_ratio(row.new, found.cost_ratio)
        ends = sorted(correction * shown_ratio(row.new, end) for end in (found.low, found.high))
        interval = f"{percent(ends[0])} to {percent(ends[1])}"
    verdict = verdict_entry(found.verdict, found.output, "accepted" if found.accepted else "")
    return [scale.show(new), scale.show(old), difference(new, old, scale), interval, verdict]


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
