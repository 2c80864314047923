"""Slowdowns that the user knows of and accepts, and the rules that fit nothing."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, fields, replace

from bumpbench.matrix.thresholds import rule_for
from bumpbench.study.model import FIRST_CALL, MEMORY, Comparison, Findings


@dataclass(frozen=True, kw_only=True)
class Limited(Comparison):
    """A slowdown that a rule accepts up to the cost ratio `limit`."""

    limit: float


def is_within_limit(comparison: Comparison) -> bool:
    """Whether it is accepted with its whole interval, and not only with its estimate."""
    if not isinstance(comparison, Limited):
        return comparison.accepted
    return comparison.accepted and comparison.high is not None and comparison.high <= comparison.limit


def _idle(found: Findings, rules: Iterable[str], what: str) -> Iterator[str]:
    figures = {(each.benchmark, each.metric) for each in found.results}
    for rule in rules:
        if not any(rule_for(benchmark, {rule: True}, metric) for benchmark, metric in figures):
            yield f"{what.format(rule)}, but no benchmark has that name."


def accepting(found: Findings, limits: Mapping[str, float], thresholds: Iterable[str] = ()) -> Findings:
    """Mark the slowdowns that are within their limit, and name the rules of either kind that fit no benchmark."""
    timed = {each.benchmark for each in found.results if each.metric not in (*MEMORY, FIRST_CALL.name)}

    def judged(each: Comparison) -> Comparison:
        is_main = each.metric not in MEMORY or each.benchmark not in timed
        limit = rule_for(each.benchmark, limits, each.metric, is_main) if each.verdict == "slower" else None
        if limit is None:
            return each
        own = {field.name: getattr(each, field.name) for field in fields(Comparison)}
        return replace(Limited(**own, limit=limit), accepted=each.cost_ratio <= limit)

    notes = (
        *found.notes,
        *_idle(found, limits, "The slowdown of '{}' is accepted"),
        *_idle(found, thresholds, "'{}' has a threshold of its own"),
    )
    return replace(found, comparisons=tuple(map(judged, found.comparisons)), notes=tuple(dict.fromkeys(notes)))
