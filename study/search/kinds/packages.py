"""Where the time went: by package, with the project's own code, the collector and waiting."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace

from bumpbench.study.explanations import COLLECTOR, WAITING, Explanation, Site, Spent
from bumpbench.study.search.call_trees import Trees

from .interface import Inquiry

FUNCTIONS_KEPT = 3


def _charged(stack: tuple[str, ...], trees: Trees, changed: Collection[str]) -> tuple[str, Site]:
    """The row and the function. Python's own code counts for its caller, unless Python is what changed."""
    sites = [trees.sites[name] for name in stack if name != WAITING] or [trees.sites[WAITING]]
    passing = {"libc", "native", "python"} - {*changed}
    site = next((each for each in reversed(sites) if each.package not in passing), sites[-1])
    return WAITING if stack[-1] == WAITING else site.package, site


def time_spent(
    trees: Trees, times: tuple[float, float], collecting: tuple[float, float], changed: Collection[str]
) -> tuple[Spent, ...]:
    """Largest rise first. Where the stacks hold the collector's time, it is taken from all of them alike."""
    rows: defaultdict[str, defaultdict[Site, list[float]]] = defaultdict(lambda: defaultdict(lambda: [0.0, 0.0]))
    for side, stacks in enumerate((trees.old, trees.new)):
        scale = max(0.0, times[side] - collecting[side]) / (sum(stacks.values()) or 1)
        for stack, own in stacks.items():
            row, site = _charged(stack, trees, changed)
            rows[row][site][side] += own * scale
    found = [Spent(COLLECTOR, collecting)] if any(collecting) else []
    for row, sites in rows.items():
        old, new = (sum(both[side] for both in sites.values()) for side in (0, 1))
        gains = sorted(((site, b - a) for site, (a, b) in sites.items() if b > a), key=lambda item: -item[1])
        found.append(Spent(row, (old, new), row in changed, tuple(gains[:FUNCTIONS_KEPT])))
    return tuple(sorted(found, key=lambda each: -each.gain))


def ask(inquiry: Inquiry, answer: Explanation) -> Explanation:
    if not inquiry.times:
        return answer
    spent = time_spent(inquiry.time_trees[1], inquiry.times, inquiry.collecting, inquiry.changed)
    return replace(answer, spent=spent)
