"""Where the added memory is allocated, in native code too."""

from dataclasses import replace

from bumpbench.study.answers import Allocations, Explanation
from bumpbench.study.model import Metric
from bumpbench.study.search.profiling import Unavailable

from .interface import Inquiry

PEAK_MEMORY = Metric("peak_memory", "B")


def ask(inquiry: Inquiry, answer: Explanation) -> Explanation:
    """A first call shows what a benchmark needs, and later ones what it leaks. So there is no warm-up."""
    levels, found = inquiry.levels(PEAK_MEMORY), answer.accumulation
    leak = found.growth.rate if found and found.growth.metric == "memory" else 0.0
    difference = levels[1] - levels[0] if levels else 0.0
    if (found and found.site) or (not leak and difference <= 0):
        return answer
    try:
        sides = inquiry.profilers.record("memray", 0.5 if inquiry.is_timed else 0, warm=False)
    except Unavailable as error:
        return replace(answer, allocations=Allocations(problem=f"memray cannot be used: {error}"))
    # Each run of a command has a peak of its own.
    is_command = inquiry.profilers.task.entry.kind == "command"
    trees = inquiry.trees(sides, [1 / side.calls if is_command else 1.0 for side in sides])
    cause = inquiry.cause(trees, leak * sides[1].calls or difference)
    return replace(answer, allocations=Allocations(trees.stored(), cause))
