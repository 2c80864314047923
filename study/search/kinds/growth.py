"""Time or memory that rises from call to call, and what accumulates."""

from collections.abc import Sequence
from dataclasses import replace

from bumpbench.study.explanations import Accumulation, Explanation
from bumpbench.study.search.cause import MOST, innermost_gains
from bumpbench.study.search.profiling import Recorded
from bumpbench.study.stats.growth import FEWEST_POINTS, Growth, find_growth

from .interface import BRIEF_SECONDS, Inquiry

# The run that confirms growth is longer, so that a cache has time to fill.
CONFIRMING_SECONDS = 2.5
PLUMBING = ("dict", "tuple", "cell", "method", "int", "weakref", "ReferenceType")


def _growth(sides: Sequence[Recorded]) -> Growth | None:
    return find_growth(*([side.recordings[0]["series"]] for side in sides)) if sides else None


def _is_suspect(inquiry: Inquiry) -> bool:
    """Calls that were too long for a brief run to tell are suspect if the longer run holds enough of them."""
    old, new = (side.recordings[0]["series"] for side in inquiry.clocks)
    if len(new) < FEWEST_POINTS:
        return bool(new) and inquiry.clocks[1].seconds / inquiry.clocks[1].calls * FEWEST_POINTS < CONFIRMING_SECONDS
    # Noise can hide a steady rise from one run, but not that the end is much slower than the start.
    return bool(find_growth([old], [new])) or min(point[1] for point in new[-3:]) > 2 * min(point[1] for point in new)


def _kept(sides: Sequence[Recorded]) -> tuple[tuple[str, float], ...]:
    """The types of which each call adds more than on the old side. Those that any object brings come last."""
    old, new = ({(plain, name): n / side.calls for name, plain, n in side.recordings[0]["kept"]} for side in sides)
    more = {key: count - old.get(key, 0) for key, count in new.items() if count >= max(MOST, 2 * old.get(key, 0))}
    ranked = sorted(more, key=lambda key: (key[0] and key[1] in PLUMBING, -round(more[key]), key))
    return tuple((name, more[plain, name]) for plain, name in ranked)


def _leftovers(inquiry: Inquiry, found: Accumulation) -> Accumulation:
    sides = inquiry.record("leftovers", BRIEF_SECONDS / 2, calls=3)
    if not sides:
        return found
    old, new = (
        [each for each in side.recordings[0]["containers"] if each["name"] and each["items"] >= MOST * side.calls]
        for side in sides
    )
    if own := [each for each in new if each["name"] not in {other["name"] for other in old}]:
        found = replace(found, containers=tuple((each["name"], each["of"]) for each in own))
    found = replace(found, kept=_kept(sides))
    trees = inquiry.trees(sides, [1 / side.calls for side in sides])
    gains = innermost_gains(trees, inquiry.changed)
    whole = found.growth.rate / 2 if found.growth.metric == "memory" else sum(trees.new.values())
    site = max(gains, key=gains.__getitem__, default=None)
    return replace(found, site=site) if site and gains[site] >= MOST * whole else found


def ask(inquiry: Inquiry, answer: Explanation) -> Explanation:
    growth = inquiry.profilers.growth
    if not growth and inquiry.clocks and _is_suspect(inquiry):
        growth = _growth(inquiry.record("clocks", CONFIRMING_SECONDS))
    return replace(answer, accumulation=_leftovers(inquiry, Accumulation(growth))) if growth else answer
