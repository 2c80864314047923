"""What one comparison puts between a run and green. The gate and the planners both ask here."""

from enum import Enum

from bumpbench.study.model import COUNTS, Comparison, Overall
from bumpbench.study.stats.sequential import LOOSE as LOOSE

# Peak memory fails the gate from this ratio on.
MUCH_MORE_MEMORY = 1.5


class Doubt(Enum):
    """The weightiest comes first."""

    LOOKS_SLOWER = "its estimate is beyond its threshold, and its interval is clear of no change"
    WHOLE_NOT_BOUNDED = "it is the whole, and has not ruled out its threshold"
    PART_NOT_BOUNDED = "it is a part, and has not ruled out the loose bound"


def rules_out_slowdown(comparison: Comparison | Overall, threshold: float) -> bool:
    """Whether it rules out one beyond its threshold, or its accepted limit. `threshold` is for one that has none."""
    if isinstance(comparison, Comparison) and comparison.accepted:
        return comparison.limit is None or (comparison.high is not None and comparison.high <= comparison.limit)
    if comparison.verdict in ("same", "faster"):
        return True
    if comparison.not_slower is not None:
        return comparison.not_slower
    return comparison.high is not None and comparison.high <= 1 + (comparison.threshold or threshold)


def needs_much_more_memory(comparison: Comparison, threshold: float) -> bool:
    """By its estimate, whatever its verdict."""
    is_large = comparison.cost_ratio >= max(MUCH_MORE_MEMORY, 1 + (comparison.threshold or threshold))
    return comparison.metric == "peak_memory" and is_large and not comparison.accepted


def doubt(comparison: Comparison, threshold: float = 0.0) -> Doubt | None:
    """None if it allows green, and also if it is `slower`, since more measuring would not change that.

    `threshold` is for a comparison that has none of its own.
    """
    threshold, is_whole = comparison.threshold or threshold, comparison.scope == "suite"
    if comparison.verdict != "inconclusive" or comparison.accepted:
        return None
    if comparison.metric in COUNTS:  # only a steady count has an interval
        return Doubt.LOOKS_SLOWER if (comparison.low or 0) > 1 + threshold else None
    if not comparison.decisive:
        return Doubt.LOOKS_SLOWER if needs_much_more_memory(comparison, threshold) else None
    if comparison.confirmed and rules_out_slowdown(comparison, threshold):
        return None
    keeps_slowing = comparison.growth and comparison.growth.metric == "time"
    if keeps_slowing or (comparison.cost_ratio > 1 + threshold and (comparison.low or 0) > 1):
        return Doubt.LOOKS_SLOWER
    if is_whole:
        return Doubt.WHOLE_NOT_BOUNDED
    is_bounded = comparison.confirmed and comparison.at_most and comparison.at_most <= 1 + LOOSE * threshold
    return None if is_bounded else Doubt.PART_NOT_BOUNDED
