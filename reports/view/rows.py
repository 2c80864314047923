"""One row of a table: a candidate beside its baseline, as text."""

from collections.abc import Sequence
from dataclasses import dataclass

from bumpbench.study.model import CellState, Comparison, Result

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
    """Rounding may move a difference by a twentieth of its interval, and no more."""
    pairs = []
    for row in rows:
        if (found := row.comparison) and (figures := compared_figures(row)):
            pairs.append((*figures, min(0.01, (found.high / found.low - 1) / 20) if found.high and found.low else 0))
    return exact_enough(scale, pairs)


def entries(row: Row, metric: str, scale: Scale, compared: bool) -> list[str]:
    def figure(result: Result) -> str:
        return scale.show(shown_value(result, result.value)) if result.value and result.metric == metric else ABSENT

    if row.old is None:
        return [figure(row.new), *[ABSENT] * 3 * compared, _trouble(row) or ("no baseline" if compared else "ok")]
    found = row.comparison
    if found is None:
        return [figure(row.new), figure(row.old), ABSENT, ABSENT, _trouble(row) or "not compared"]
    new, old = shown_value(row.new, found.candidate_value), shown_value(row.old, found.baseline_value)
    interval = ABSENT
    if found.low and found.high:
        # Scaled to the figures, which differ from the cost ratio when the sides' batches do.
        unit = new / old / shown_ratio(row.new, found.cost_ratio)
        ends = sorted(unit * shown_ratio(row.new, end) for end in (found.low, found.high))
        interval = f"{percent(ends[0])} to {percent(ends[1])}"
    verdict = found.verdict + " (accepted)" * found.accepted + ", output differs" * (found.output == "differs")
    return [scale.show(new), scale.show(old), difference(new, old, scale), interval, verdict]


def _trouble(row: Row) -> str | None:
    sides = {"new": row.new, "old": row.old}
    texts = {
        side: f"{result.status}: {_short(result.reason or '')}"
        for side, result in sides.items()
        if result and result.status != "ok"
    }
    if len(set(texts.values())) == 1 and (len(texts) == 2 or row.old is None):
        return texts["new"]
    return "; ".join(f"{side} {text}" for side, text in texts.items()) or None


def _short(reason: str, limit: int = 70) -> str:
    return reason if len(reason) <= limit else f"{reason[: limit - 1].rstrip()}…"
