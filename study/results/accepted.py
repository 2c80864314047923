"""Slowdowns that the user knows of and accepts."""

from collections.abc import Mapping
from dataclasses import replace

from bumpbench.matrix.thresholds import rule_for
from bumpbench.study.model import Findings


def accepting(found: Findings, limits: Mapping[str, float]) -> Findings:
    """Mark the slowdowns that are known, and within their limit."""
    comparisons = (
        replace(each, accepted=True)
        if each.verdict == "slower" and each.cost_ratio <= (rule_for(each.benchmark, limits) or 0)
        else each
        for each in found.comparisons
    )
    idle = [rule for rule in limits if not any(rule_for(result.benchmark, {rule: True}) for result in found.results)]
    notes = [f"The slowdown of '{rule}' is accepted, but no benchmark has that name." for rule in idle]
    return replace(found, comparisons=tuple(comparisons), notes=(*found.notes, *notes))
