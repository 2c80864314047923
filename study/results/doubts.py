"""What one comparison puts between a run and green. The gate and the planners both ask here."""

from enum import Enum

from bumpbench.study.model import COUNTS, Comparison

# A part of the whole must rule out this many times its threshold.
LOOSE = 5


class Doubt(Enum):
    """The weightiest comes first."""

    LOOKS_SLOWER = "its estimate is beyond its threshold, and its interval is clear of no change"
    WHOLE_NOT_BOUNDED = "it is the whole, and has not ruled out its threshold"
    PART_NOT_BOUNDED = "it is a part, and has not ruled out the loose bound"


def doubt(comparison: Comparison) -> Doubt | None:
    """None if it allows green, and also if it is `slower`, since more measuring would not change that."""
    if not comparison.decisive or comparison.metric in COUNTS:
        return None
    if comparison.verdict != "inconclusive" or comparison.not_slower:
        return None
    threshold, is_whole = comparison.threshold or 0.0, comparison.scope == "suite"
    if comparison.cost_ratio > 1 + threshold and (comparison.low or 0) > 1:
        return Doubt.LOOKS_SLOWER
    if comparison.high is not None and comparison.high <= 1 + threshold * (1 if is_whole else LOOSE):
        return None
    return Doubt.WHOLE_NOT_BOUNDED if is_whole else Doubt.PART_NOT_BOUNDED
