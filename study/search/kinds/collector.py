"""The garbage collector's share of a slowdown."""

from dataclasses import replace

from bumpbench.study.explanations import Collector, Explanation
from bumpbench.study.search.call_trees import counted_sites
from bumpbench.study.search.cause import LEAST_SHARE, nearest_changed

from .interface import Inquiry

COLLECT = "gc: collect (C)"


def ask(inquiry: Inquiry, answer: Explanation) -> Explanation:
    if not (inquiry.slowdown and (sides := inquiry.clocks)):
        return answer
    (old, new), seconds = (side.recordings[0] for side in sides), inquiry.collecting
    share = min(1.0, (seconds[1] - seconds[0]) / inquiry.slowdown)
    if share < LEAST_SHARE:
        return answer
    counts = old["collections"] / sides[0].calls, new["collections"] / sides[1].calls
    settings = {key: (was, new["collector"][key]) for key, was in old["collector"].items()}
    changed = {key: values for key, values in settings.items() if values[0] != values[1]}
    is_asked_more = any(each.name == COLLECT and each.calls[1] > each.calls[0] for each in inquiry.functions)
    sites = counted_sites(inquiry.sides)
    caller = nearest_changed([COLLECT], inquiry.sides, sites, inquiry.changed)[0] if is_asked_more else None
    return replace(answer, collector=Collector(share, seconds, counts, changed, caller))
