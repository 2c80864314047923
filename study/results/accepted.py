"""Slowdowns that the user knows of and accepts, and the rules that fit nothing."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from bumpbench.matrix.thresholds import rule_for
from bumpbench.study.model import COUNTS, FIRST_CALL, MEMORY, Comparison, Findings

# Stands for the metric in a rule that accepts a leak.
LEAK = "leak"


def limited(comparison: Comparison, limit: float | None) -> Comparison:
    """A slowdown is accepted by its estimate, and one that has no verdict by its whole interval."""
    if limit is None:
        return comparison
    is_within = comparison.verdict == "slower" and comparison.cost_ratio <= limit
    if comparison.verdict == "inconclusive" and not comparison.not_slower and comparison.at_most:
        is_within = comparison.confirmed and comparison.at_most <= limit
    return replace(comparison, limit=limit, accepted=is_within)


def under_rules(each: Comparison, limits: Mapping[str, float], is_timed: bool = True) -> Comparison:
    """`is_timed` is false for a benchmark that measures only memory. A rule without a metric is then for that."""
    is_main = each.metric not in COUNTS and (each.metric not in MEMORY or not is_timed)
    if each.growth and each.growth.metric == "memory" and rule_for(each.benchmark, limits, LEAK, is_main=False):
        each = replace(each, growth=replace(each.growth, accepted=True))
    return limited(each, rule_for(each.benchmark, limits, each.metric, is_main))


def _idle(found: Findings, rules: Iterable[str], what: str) -> Iterator[str]:
    figures = {(each.benchmark, each.metric) for each in found.results}
    figures |= {(benchmark, LEAK) for benchmark, _ in figures}
    for rule in rules:
        if not any(rule_for(benchmark, {rule: True}, metric) for benchmark, metric in figures):
            yield f"{what.format(rule)}, but no benchmark has that name."


def accepting(found: Findings, limits: Mapping[str, float], thresholds: Iterable[str] = ()) -> Findings:
    """Mark the slowdowns that are within their limit, and name the rules of either kind that fit no benchmark."""
    timed = {each.benchmark for each in found.results if each.metric not in (*MEMORY, *COUNTS, FIRST_CALL.name)}
    notes = (
        *found.notes,
        *_idle(found, limits, "The slowdown of '{}' is accepted"),
        *_idle(found, thresholds, "'{}' has a threshold of its own"),
    )
    comparisons = tuple(under_rules(each, limits, each.benchmark in timed) for each in found.comparisons)
    return replace(found, comparisons=comparisons, notes=tuple(dict.fromkeys(notes)))
