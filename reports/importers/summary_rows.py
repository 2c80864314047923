"""The rows that people put around a table's figures: units under the header, and totals at the foot."""

import math
import re
import statistics
from collections.abc import Sequence

from bumpbench.matrix.units import known_unit

from .numbers import is_number
from .reading import Series

TOTAL = re.compile(
    r"((grand |sub-?)?totals?|sum(me)?|gesamt|overall|average|avg|(geo(metric)? ?)?mean|median)( .*)?:?", re.IGNORECASE
)
BRACKETED = re.compile(r"[(\[](.+)[)\]]")


def is_figure(text: str) -> bool:
    return is_number(text) and any(map(str.isdigit, text))


def units_in(row: Sequence[str], below: Sequence[Sequence[str]]) -> dict[int, str]:
    """By column, if this is a row of units: it has no figure, and has a unit where the rows below have figures."""
    if any(map(is_figure, row)):
        return {}
    units = {}
    for place, text in enumerate(row):
        bracketed = BRACKETED.fullmatch(text)
        unit = bracketed[1] if bracketed else text.removeprefix("in ")
        if (bracketed or known_unit(unit)) and any(is_figure(each[place]) for each in below if place < len(each)):
            units[place] = unit
    return units


def is_unlabelled_total(labels: Sequence[str]) -> bool:
    """Whether a row's labels are a word such as "Total" and blanks, as no measurement's are."""
    filled = [text for text in labels if text]
    if any("total" in text.lower() for text in filled):  # a spreadsheet sums a column of versions too
        filled = [text for text in filled if not is_figure(text)]
    return "" in labels and len(filled) == 1 and bool(TOTAL.fullmatch(filled[0]))


def _labels(series: Series) -> tuple[str, ...]:
    return series.benchmark, *series.axes.values()


def _sums_up(total: Series, place: int, all_series: Sequence[Series]) -> bool:
    def rest(series: Series) -> tuple[str, ...]:
        return series.metric, *_labels(series)[:place], *_labels(series)[place + 1 :]

    parts = [each for each in all_series if rest(each) == rest(total) and not TOTAL.fullmatch(_labels(each)[place])]
    values = [value for each in parts for value in each.values if 0 < value < 1e100]
    if len(parts) < 2 or not values or len(total.values) != 1:
        return False
    ways = math.fsum, statistics.fmean, statistics.geometric_mean, statistics.median
    return any(math.isclose(total.values[0], way(values), rel_tol=0.005) for way in ways)


def totals_among(series: Sequence[Series]) -> set[str]:
    """The labels, such as "Total", whose every figure sums up the others. A benchmark may be named `sum`, too."""
    checks: dict[str, bool] = {}
    for each in series:
        for place, text in enumerate(_labels(each)):
            if TOTAL.fullmatch(text) and checks.get(text, True):
                checks[text] = _sums_up(each, place, series)
    return {text for text, holds in checks.items() if holds}


def without_totals(series: Sequence[Series]) -> tuple[list[Series], list[str]]:
    """Also returns a note for each label that was left out."""
    totals = totals_among(series)
    notes = [f"'{text}' sums up the other rows, and is left out." for text in sorted(totals)]
    return [each for each in series if totals.isdisjoint(_labels(each))], notes
