"""The garbage collector's share of a slowdown."""

from dataclasses import replace

from bumpbench.study.answers import Collector, Explanation
from bumpbench.study.search.cause import LEAST_SHARE

from .interface import Inquiry


def ask(inquiry: Inquiry, answer: Explanation) -> Explanation:
    if not (inquiry.slowdown and (sides := inquiry.clocks)):
        return answer
    (old, new), scales = (side.recordings[0] for side in sides), inquiry.scales(sides)
    seconds = old["collecting"] * scales[0], new["collecting"] * scales[1]
    share = min(1.0, (seconds[1] - seconds[0]) / inquiry.slowdown)
    if share < LEAST_SHARE:
        return answer
    counts = old["collections"] / sides[0].calls, new["collections"] / sides[1].calls
    settings = {key: (was, new["collector"][key]) for key, was in old["collector"].items()}
    changed = {key: values for key, values in settings.items() if values[0] != values[1]}
    return replace(answer, collector=Collector(share, seconds, counts, changed))
