"""Whether a benchmark's time or memory rises from call to call, on the candidate's side only. Pure functions."""

import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

# After a batch of calls: the calls made so far, the seconds of one call in it, and the resident anonymous bytes.
Point = tuple[float, float, float]
# One process, which was not interrupted.
Series = Sequence[Point]

FEWEST_POINTS = 12
# Batches are compared this far apart. A change in the machine's speed then affects few of the pairs.
LAG = 2
# Time grows if this share of those pairs rise, and the end is this many times slower than the start.
RISING_SHARE, LEAST_FACTOR = 0.7, 1.3
# The median slope, which leaves out single steps, must add this share of a usual call over the run.
LEAST_RISE = 0.6
# Memory grows if its later half adds this many bytes. Less may be the allocator's own doing.
LEAST_BYTES = 128 * 1024
# A rate is small beside one that is this many times as high.
MUCH_HIGHER = 3
# A run that adds this much is not repeated at greater length.
FAST_LEAK_BYTES = 100 * 2**20


@dataclass(frozen=True)
class Growth:
    metric: Literal["time", "memory"]
    # What each call adds: seconds to every later call, or bytes to the process.
    rate: float
    # Only one short run has shown it, so it may be a cache that is still filling.
    may_be_cache: bool = False
    # A known leak, which passes --check.
    accepted: bool = False


def _slopes(series: Series, column: int, lag: int) -> list[float]:
    return [(b[column] - a[column]) / (b[0] - a[0]) for a, b in zip(series, series[lag:], strict=False)]


def _time_rate(series: Series) -> float:
    return statistics.median(_slopes(series, 1, min(LAG, len(series) - 1)))


def _time_rises(series: Series) -> bool:
    """Noise only adds time, so a stretch's fastest batch stands for it."""
    quarter, slopes = len(series) // 4, _slopes(series, 1, LAG)
    start, end = (min(point[1] for point in part) for part in (series[:quarter], series[-quarter:]))
    steady_rise = _time_rate(series) * (series[-1][0] - series[0][0])
    return (
        sum(slope > 0 for slope in slopes) >= RISING_SHARE * len(slopes)
        and end >= LEAST_FACTOR * start
        and steady_rise >= LEAST_RISE * statistics.median(point[1] for point in series)
    )


def _memory_rate(series: Series) -> float:
    """Of the later half, since warm-up allocates too."""
    later = series[(len(series) - 1) // 2 :]
    return _slopes(later, 2, len(later) - 1)[0]


def _memory_rises(series: Series) -> bool:
    """A leak keeps its pace to the end. A cache slows down and stops."""
    later, rate = series[len(series) // 2 :], _memory_rate(series)
    paces = [*_slopes(later, 2, LAG + 1), statistics.median(_slopes(later, 2, 1)[-LAG - 1 :])]
    return later[-1][2] - later[0][2] >= LEAST_BYTES and MUCH_HIGHER * min(paces) > rate


def _up_to(series: Series, calls: float) -> Series:
    return series[: max(2, sum(point[0] <= calls for point in series))]


def _only_in_candidate(
    baseline: Sequence[Series],
    candidate: Sequence[Series],
    rises: Callable[[Series], bool],
    rate_of: Callable[[Series], float],
) -> float | None:
    rising = [series for series in candidate if len(series) >= FEWEST_POINTS and rises(series)]
    if 2 * len(rising) <= len(candidate):
        return None
    rate, calls = statistics.median(map(rate_of, rising)), max(series[-1][0] for series in rising)
    # A faster baseline may have filled a cache that the candidate is still filling, so its same calls are compared.
    usual = statistics.median(rate_of(_up_to(series, calls)) for series in baseline)
    return rate if rate > MUCH_HIGHER * max(usual, 0) else None


def find_growth(baseline: Sequence[Series], candidate: Sequence[Series], *, least_calls: int = 0) -> Growth | None:
    """The growth that most of the candidate's runs show and the baseline's do not. If both metrics grow, the time's.

    A series has about 20 points, and its calls must rise. One of fewer than 12 shows no growth. Memory that
    grows may be a cache until there are two series, one of them with `least_calls`.
    """
    baseline = [series for series in baseline if len(series) > 1]
    if not baseline:
        return None
    if rate := _only_in_candidate(baseline, candidate, _time_rises, _time_rate):
        return Growth("time", rate)
    if rate := _only_in_candidate(baseline, candidate, _memory_rises, _memory_rate):
        # After a fast leak, a longer run might use up the memory.
        longest = max(candidate, key=lambda series: series[-1][0])
        is_brief = len(candidate) == 1 or longest[-1][0] < least_calls
        return Growth("memory", rate, may_be_cache=is_brief and longest[-1][2] - longest[0][2] < FAST_LEAK_BYTES)
    return None


def may_be_filling(baseline: Sequence[Series], candidate: Sequence[Series]) -> bool:
    """Whether a longer run must tell a leak from a cache."""
    growth = find_growth(baseline, candidate) if len(candidate) == 1 else None
    return bool(growth and growth.may_be_cache)
