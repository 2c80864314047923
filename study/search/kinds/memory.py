"""Where the added memory is allocated, in native code too."""

from dataclasses import replace

from bumpbench.study.explanations import Allocations, Explanation
from bumpbench.study.model import Metric
from bumpbench.study.search.call_trees import counted_sites
from bumpbench.study.search.cause import MOST, entries
from bumpbench.study.search.profiling import Unavailable

from .interface import Inquiry

PEAK_MEMORY = Metric("peak_memory", "B")


def _allocations(inquiry: Inquiry, profiler: str, leak: float, difference: float) -> Allocations:
    """A first call shows what a benchmark needs, and later ones what it leaks. So there is no warm-up."""
    try:
        sides = inquiry.profilers.record(profiler, 0.5 if inquiry.profilers.is_timed else 0, warm=False)
    except Unavailable as error:
        return Allocations(problem=f"memray cannot be used: {error}")
    # Each run of a command has a peak of its own.
    is_command = inquiry.profilers.is_command
    trees = inquiry.trees(sides, [1 / side.calls if is_command else 1.0 for side in sides])
    is_partial = any(each.get("is_cut") for side in sides for each in side.recordings)
    old, new = sum(trees.old.values()), sum(trees.new.values())
    # A part of a call stands for the whole only if the sides already differ widely in it.
    expected = new - old if is_partial and old < MOST * new else leak * sides[1].calls or difference
    found = Allocations(trees.stored(), inquiry.cause(trees, expected), is_partial=is_partial)
    if (found.cause and found.cause.changed) or new - old < MOST * expected:
        return found
    return replace(found, holders=entries(inquiry.sides, counted_sites(inquiry.sides), inquiry.changed - {"python"}))


def _ask(inquiry: Inquiry, answer: Explanation, leak: float) -> Explanation:
    levels = inquiry.profilers.levels(PEAK_MEMORY)
    difference = levels[1] - levels[0] if levels else 0.0
    if not leak and difference <= 0:
        return answer
    # A test's own peak would hide what it leaks.
    first = "memray, unfreed" if leak and inquiry.profilers.is_suite else "memray, briefly"
    found = _allocations(inquiry, first, leak, difference)
    if found.is_partial and not (found.cause or found.holders):
        found = _allocations(inquiry, "memray", leak, difference)
    return replace(answer, allocations=found)


def ask_of_leak(inquiry: Inquiry, answer: Explanation) -> Explanation:
    grown = answer.accumulation
    needs_site = grown and grown.growth.metric == "memory" and not grown.site
    return _ask(inquiry, answer, grown.growth.rate) if grown and needs_site else answer


def ask(inquiry: Inquiry, answer: Explanation) -> Explanation:
    """Of the peak, unless a leak or a new import accounts for that."""
    is_known = answer.allocations or answer.imports or (answer.accumulation and answer.accumulation.site)
    return answer if is_known else _ask(inquiry, answer, 0.0)
