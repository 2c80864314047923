"""Numbers as a reader sees them."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from bumpbench.study.model import MEMORY

ABSENT = "–"
FEWEST_DIGITS, DIGITS, MOST_DIGITS = 3, 4, 7
# From this factor on, a change reads as "2.0× slower" and not as a percentage.
LARGE = 2
SCALES = {
    "s": (("s", 1.0), ("ms", 1e-3), ("µs", 1e-6), ("ns", 1e-9)),
    "B": (("GiB", 2.0**30), ("MiB", 2.0**20), ("KiB", 2.0**10), ("B", 1.0)),
}


@dataclass(frozen=True)
class Scale:
    """The one unit in which a table shows its figures."""

    unit: str
    size: float = 1.0
    digits: int = DIGITS

    def rounded(self, value: float) -> float:
        number = value / self.size
        return float(round(number)) if number >= 10**self.digits else float(f"{number:.{self.digits}g}")

    def show(self, value: float) -> str:
        number = self.rounded(value)
        return f"{number:,.{max(0, self.digits - 1 - math.floor(math.log10(number)))}f}"


def scale_for(unit: str, values: Iterable[float], digits: int = DIGITS) -> Scale:
    """The largest unit in which the smallest value is at least one."""
    smallest = min(values, default=1.0)
    choices = SCALES.get(unit, ((unit, 1.0),))
    return Scale(*next((choice for choice in choices if smallest >= choice[1]), choices[-1]), digits)


def with_unit(value: float, unit: str, digits: int = DIGITS) -> str:
    scale = scale_for(unit, [value], digits)
    return f"{scale.show(value)} {scale.unit}"


def percent(ratio: float) -> str:
    """A ratio as a signed difference."""
    change = 100 * (ratio - 1)
    if change >= 1e7:
        return "+∞"
    if round(change, 1) == 0:
        return "0.0%"
    text = f"{change:+,.0f}%" if abs(change) >= 100 else f"{change:+.1f}%"
    return text.replace("-", "−")


def difference(new: float, old: float, scale: Scale) -> str:
    """What a reader gets who divides the rounded figures."""
    return percent(scale.rounded(new) / scale.rounded(old))


def times(ratio: float) -> str:
    if ratio < 0.1:
        return f"{ratio:.3f}×"
    if ratio < 10:
        return f"{ratio:.2f}×"
    return f"{ratio:.1f}×" if ratio < 100 else f"{ratio:,.0f}×"


def factor(ratio: float) -> float:
    """The size of a change, whichever its direction."""
    return max(ratio, 1 / ratio) if ratio else math.inf  # a count may fall to zero


def multiple(number: float) -> str:
    if number < 1:
        return f"{number:.2g}×"
    return f"{number:.1f}×" if number < 9.95 else f"{number:,.0f}×"


def size(ratio: float, metric: str = "time") -> str:
    """A cost ratio in words."""
    better, worse = ("smaller", "larger") if metric in MEMORY else ("faster", "slower")
    change, word = factor(ratio), worse if ratio > 1 else better
    return f"{multiple(change)} {word}" if change >= LARGE else f"{change - 1:.{0 if change >= 1.1 else 1}%} {word}"


def interval(low: float | None, high: float | None) -> str:
    """The interval of a cost ratio."""
    return f"{times(low)} to {times(high)}" if low and high else ABSENT


def listed(names: Sequence[str], most: int = 4) -> str:
    shown = [*names[:most], f"{len(names) - most} more"] if len(names) > most + 1 else list(names)
    return f"{', '.join(shown[:-1])} and {shown[-1]}" if len(shown) > 1 else "".join(shown)


def exact_enough(scale: Scale, pairs: Sequence[tuple[float, float, float]]) -> Scale:
    """`scale` with the fewest digits that keep every difference.

    Each item is (new, old, tolerance). Rounding must leave the shown difference as it is, or move the ratio by less
    than the tolerance.
    """
    for digits in range(FEWEST_DIGITS if pairs else DIGITS, MOST_DIGITS):
        finer = Scale(scale.unit, scale.size, digits)
        if all(
            difference(new, old, finer) == percent(new / old)
            or abs(finer.rounded(new) / finer.rounded(old) * old / new - 1) < tolerance
            for new, old, tolerance in pairs
        ):
            return finer
    return replace(scale, digits=MOST_DIGITS)


def titled(benchmark: str, metric: str, between: str = ": ") -> str:
    """The benchmark's name, with the metric unless that is its time or throughput."""
    return benchmark if metric in ("time", "throughput") else f"{benchmark}{between}{metric}"


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(1, round(seconds))} s"
    return f"{round(seconds / 60)} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
