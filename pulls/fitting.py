"""Which of a project's benchmarks `init` keeps, so that a pull request gets its answer within the budget."""

from collections.abc import Collection, Mapping

from bumpbench.matrix.thresholds import without_parameters

BUDGET_MINUTES = 5


def within_budget(seconds: Mapping[str, float], budget: float) -> set[str]:
    """The cheapest case of every benchmark comes before a second case of any."""
    cheapest_first = sorted(seconds, key=seconds.__getitem__)
    firsts = set({without_parameters(name): name for name in reversed(cheapest_first)}.values())
    chosen = set()
    for name in sorted(cheapest_first, key=lambda name: name not in firsts):
        if seconds[name] <= budget:
            chosen.add(name)
            budget -= seconds[name]
    return chosen


def shortest_names(skipped: Collection[str], kept: Collection[str]) -> list[str]:
    """A benchmark of which no case is kept is named once, without its parameters."""
    partly_kept = set(map(without_parameters, kept))
    names = (name if without_parameters(name) in partly_kept else without_parameters(name) for name in skipped)
    return list(dict.fromkeys(names))
