"""Packages that only the new side imports."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace

from bumpbench.study.explanations import Explanation, Function, Imports, Site
from bumpbench.study.search.call_trees import Trees
from bumpbench.study.search.cause import LEAST_SHARE

from .interface import Inquiry


def new_imports(
    trees: Trees, functions: Sequence[Function], slowdown: float, changed: Collection[str]
) -> Imports | None:
    """Samples may miss a quick import. Only the counted calls in `functions` show that a side never made it."""
    counted = [each for each in functions if each.name.endswith(": <module>")]
    old, new = ({each.name.partition(":")[0].split(".")[0] for each in counted if each.calls[side]} for side in (0, 1))
    seconds: defaultdict[str, float] = defaultdict(float)
    importers: defaultdict[Site, float] = defaultdict(float)
    for stack, own in trees.new.items():
        sites = [trees.sites[name] for name in stack]
        tops = [(site.module or "").split(".")[0] for site in sites]
        depth = next((depth for depth, top in enumerate(tops) if top in new and top not in old), 0)
        if callers := [site for site in sites[:depth] if site.package in changed and site.package != "python"]:
            seconds[tops[depth]] += own
            importers[callers[-1]] += own
    share = min(1.0, sum(seconds.values()) / slowdown)
    if share < LEAST_SHARE:
        return None
    names = sorted((name for name in seconds if seconds[name] >= max(seconds.values()) / 10), key=lambda n: -seconds[n])
    return Imports(tuple(names), max(importers, key=importers.__getitem__), sum(seconds.values()), share)


def ask(inquiry: Inquiry, answer: Explanation) -> Explanation:
    if not inquiry.slowdown:
        return answer
    found = new_imports(inquiry.time_trees[1], inquiry.functions, inquiry.slowdown, inquiry.changed)
    return replace(answer, imports=found)
