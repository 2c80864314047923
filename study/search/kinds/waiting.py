"""Added time that is not CPU time: what is waited for, and where."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace

from bumpbench.study.explanations import Explanation, Wait
from bumpbench.study.search.call_trees import Trees
from bumpbench.study.search.cause import LEAST_SHARE, MOST, innermost_gains

from .interface import BRIEF_SECONDS, Inquiry


def _what(stack: tuple[str, ...]) -> str:
    """The profiler ends each stack in a frame that says what is waited for."""
    return stack[-1].rpartition(": ")[2].removesuffix(" (native)")


def _only(trees: Trees, what: str, changed: Collection[str]) -> Trees:
    """The waits of that kind on whose way there is a changed package."""

    def counts(stack: tuple[str, ...]) -> bool:
        return _what(stack) == what and any(trees.sites[name].package in changed for name in stack[:-1])

    old, new = ({key[:-1]: own for key, own in side.items() if counts(key)} for side in (trees.old, trees.new))
    return replace(trees, old=old, new=new)


def _meanwhile(trees: Trees, waiter: str) -> str | None:
    """The callee in which others wait who have come past the lock in that function."""
    callees: defaultdict[str, float] = defaultdict(float)
    for stack, own in trees.new.items():
        if waiter in stack[:-2] and not _what(stack).endswith("a lock"):
            callees[stack[stack.index(waiter) + 1]] += own
    return max(callees, key=callees.__getitem__, default=None)


def find_wait(trees: Trees, slowdown: float, share: float, changed: Collection[str]) -> Wait | None:
    """`share` is how much of the slowdown is not CPU time."""
    gains = {
        (what, site): gain
        for what in set(map(_what, trees.new))
        for site, gain in innermost_gains(_only(trees, what, changed), {*changed, ""}).items()
    }
    top = max(gains, key=gains.__getitem__, default=None)
    # A wait that only moved from one function to another explains nothing.
    if not top or min(gains[top], sum(gains.values())) < LEAST_SHARE * slowdown:
        return None
    what, site = top
    return Wait(what, site, share, _meanwhile(trees, site.name) if what.endswith("a lock") else None)


def ask(inquiry: Inquiry, answer: Explanation) -> Explanation:
    if not (inquiry.slowdown and (clocks := inquiry.clocks)):
        return answer
    old, new = (side.recordings[0]["idle"] * scale for side, scale in zip(clocks, inquiry.scales(clocks), strict=True))
    share = min(1.0, (new - old) / inquiry.slowdown)
    if share < MOST or not (sides := inquiry.record("waits", BRIEF_SECONDS)):
        return answer
    trees = inquiry.trees(sides, inquiry.scales(sides))
    return replace(answer, wait=find_wait(trees, inquiry.slowdown, share, inquiry.changed))
