"""Judging the counts of queries and connections, which are exact where they are steady."""

import statistics
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from bumpbench.study.stats.sequential import Judgement

from .history import History

# A test that makes one or two queries at random shows the same rise this often in one run of 256.
STEADY_PASSES = 4


@dataclass(frozen=True)
class Counted:
    old: int
    new: int
    passes: int
    # The part of the difference that was the same in every pass.
    steady: int


def of_test(history: History, test: str, metric: str) -> Counted:
    """The first test of a pass also pays for shared fixtures, so it is the difference that must be steady."""
    story = history.stories[test]
    pairs = [(getattr(each.old, metric), getattr(each.new, metric)) for each in (*story.in_step, *story.apart)]
    old, rises = statistics.median_low(old for old, _ in pairs), {new - old for old, new in pairs}
    rise = min(rises, key=abs) if min(rises) * max(rises) > 0 else 0
    is_steady = Counter(new - old for old, new in pairs)[rise] >= 0.75 * len(pairs)
    return Counted(
        old, old + (rise or statistics.median_low(new - old for old, new in pairs)), len(pairs), rise * is_steady
    )


def total(tests: Sequence[Counted]) -> Counted:
    """It has as many passes as the tests that bring the greater half of its difference."""
    changed = sorted((each for each in tests if each.steady), key=lambda each: -each.passes)
    weights = [abs(each.steady) for each in changed]
    passes, behind = max(each.passes for each in tests), 0
    for each, weight in zip(changed, weights, strict=True):
        if 2 * behind < sum(weights):
            passes, behind = each.passes, behind + weight
    return Counted(sum(e.old for e in tests), sum(e.new for e in tests), passes, sum(e.steady for e in tests))


def judged(count: Counted, threshold: float) -> Judgement:
    """A count of 0 is taken for 1. A rise that lacks only more passes has an interval; an unsteady one has none."""
    old = max(1, count.old)
    ratio = max(1 + (count.new - count.old) / old, 1 / (old + 1))
    if abs(count.new - count.old) <= threshold * old:
        return Judgement("same", "count", count.passes, ratio, ratio, ratio, None, True)
    if abs(count.steady) <= threshold * old:
        return Judgement("inconclusive", "count", count.passes, ratio, not_slower=False)
    if count.passes < STEADY_PASSES:
        return Judgement("inconclusive", "count", count.passes, ratio, ratio, ratio, STEADY_PASSES, ratio < 1)
    return Judgement("slower" if ratio > 1 else "faster", "count", count.passes, ratio, ratio, ratio, None, ratio < 1)


def notes(history: History, tests: Sequence[str], metric: str) -> Iterator[str]:
    """The statement or connection whose count rose most in these tests, and who made it."""
    old, new = Counter[tuple[str, str]](), Counter[tuple[str, str]]()
    for test in tests:
        rises = history.passes[history.stories[test].pairs[-1].number].rises.get(test, ())
        for rise in (each for each in rises if each.metric == metric):
            old[rise.what, rise.sender] += rise.old
            new[rise.what, rise.sender] += rise.new
    for (what, sender), _ in (new - old).most_common(1):
        does = f"sends “{what}”" if metric == "queries" else f"connects to {what}"
        before, after = old[what, sender], new[what, sender]
        yield f"{sender} {does} {_times(after)}; with the old versions, {_times(before)}."


def _times(count: int) -> str:
    return {0: "never", 1: "once", 2: "twice"}.get(count, f"{count:,} times")
