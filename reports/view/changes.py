"""What got slower, faster or different, a sentence for each."""

from collections.abc import Iterator, Sequence

from bumpbench.study.model import MEMORY, Comparison, Effect
from bumpbench.study.results.gate import looks_much_slower

from . import effects, exercised
from .figures import LARGE, counted, factor, percent, titled
from .growth import growth_words
from .rows import change_word, is_count, shown_difference, shown_ratio, shown_value
from .tables import TITLES, Layout


def named(layout: Layout, comparison: Comparison) -> str:
    place = layout.place(layout.cells[comparison.candidate])
    metric = "time" if is_count(comparison) else TITLES.get(comparison.metric, comparison.metric)
    name = titled(comparison.benchmark, metric, " ")
    return f"{name} ({place})" if place else name


def sized(layout: Layout, found: Comparison | Effect, where: str = "") -> str:
    """Such as "11× slower" or "slower: +4.2% time". The figure is the one in the tables."""
    if isinstance(found, Comparison) and is_count(found):
        word = "slower" if found.cost_ratio > 1 else "faster"
        return f"{word}{where}: {found.candidate_value:,.0f} {found.metric} in place of {found.baseline_value:,.0f}"
    new, old = (layout.results[found.benchmark, found.metric, cell] for cell in (found.candidate, found.baseline))
    if isinstance(found, Effect):
        ratio = shown_ratio(new, found.cost_ratio)
    else:
        ratio = shown_value(new, found.candidate_value) / shown_value(old, found.baseline_value)
    difference = shown_difference(new, ratio, with_unit=True)
    return f"{difference}{where}" if factor(ratio) >= LARGE else f"{change_word(new, ratio)}{where}: {difference}"


def _with_extent(layout: Layout, found: Comparison | Effect, sentence: str) -> list[str]:
    values = effects.only_with(layout, found)
    return [sentence, f"That occurs only with {values}."] if values else [sentence]


def other_output(layout: Layout, speeds: Sequence[Comparison]) -> Iterator[str]:
    differing = [comparison for comparison in speeds if comparison.output == "differs"]
    if differing:
        first = min(differing, key=lambda comparison: comparison.cost_ratio)
        opening = "Faster, but computes something else" if first.verdict == "faster" else "Computes something else"
        others = len({each.benchmark for each in differing}) - 1
        more = f", and {counted(others, f'other {exercised.noun(layout.findings)}')}" if others else ""
        yield f"{opening}: {named(layout, first)}{more}."


def _where(layout: Layout, top: Comparison) -> str:
    """The change that it comes with, where the reader could otherwise take it for another."""
    findings = layout.findings
    sides = layout.sides() if findings.compare_axis != "side" else None
    if sides and findings.compare_axis not in layout.row_axes and (findings.effects or findings.backend == "imported"):
        return f" with {sides.new}"
    packages = exercised.run_by(findings, {top.benchmark})
    version = layout.cells[top.candidate].packages.get(packages[0]) if len(packages) == 1 else None
    return f" with {packages[0]} {version}" if version and findings.compare_axis not in layout.row_axes else ""


def _comparison_words(layout: Layout, top: Comparison) -> list[str]:
    accepted = ", which is accepted" if top.accepted else ""
    is_single = top.low is None and top.schedule == "apart" and not layout.only_single_figures
    single = ", by single figures" if is_single else ""
    size = sized(layout, top, _where(layout, top))
    return _with_extent(layout, top, f"{named(layout, top)} is {size}{accepted}{single}.")


def _effect_words(layout: Layout, top: Effect) -> list[str]:
    name, place = titled(top.benchmark, top.metric, " "), effects.place(layout, top)
    where = f" {effects.step(top)}, with {place}" if place else f" {effects.step(top)}"
    return _with_extent(layout, top, f"{name} is {sized(layout, top, where)}.")


def _worst(speeds: Sequence[Comparison]) -> Comparison | None:
    slower = (each for each in speeds if each.verdict == "slower")
    return max(slower, key=lambda each: (not each.accepted, each.cost_ratio), default=None)


def worst_slowdown(layout: Layout, speeds: Sequence[Comparison]) -> list[str]:
    return _comparison_words(layout, worst) if (worst := _worst(speeds)) else []


def other_slowdowns(layout: Layout, speeds: Sequence[Comparison]) -> Iterator[str]:
    """A suite's whole and its start-up go by name. A file counts only where none of the tests does."""
    worst = _worst(speeds)
    slower = {each.benchmark: each.scope for each in speeds if each.verdict == "slower"}
    others = {name: scope for name, scope in slower.items() if worst and name != worst.benchmark}
    scopes = list(others.values())
    words = [name for name, scope in others.items() if scope in ("suite", "startup")]
    if count := scopes.count("test") + scopes.count("benchmark"):
        words.append(counted(count, f"other {exercised.noun(layout.findings)}"))
    elif "file" in scopes and "test" not in slower.values():
        words.append(counted(scopes.count("file"), "file"))
    if words:
        yield f"Slower too: {', and '.join(words)}."


def other_changes(layout: Layout, speeds: Sequence[Comparison]) -> list[str]:
    """The largest gain or difference of single figures, unless a slowdown is larger; and the largest effect."""
    single = [each for each in speeds if each.schedule == "apart" and each.low is None]
    widest = max(single, key=lambda each: factor(each.cost_ratio), default=None)
    if widest and len(single) < len(speeds) and factor(widest.cost_ratio) <= 1 + (widest.threshold or 0):
        widest = None
    best = min((each for each in speeds if each.verdict == "faster"), key=lambda each: each.cost_ratio, default=None)
    top = max(filter(None, (_worst(speeds), best, widest)), key=lambda each: factor(each.cost_ratio), default=None)
    found = [(factor(top.cost_ratio), _comparison_words(layout, top))] if top and top.verdict != "slower" else []
    if effect := next(filter(effects.is_news, effects.changes(layout.findings)), None):
        found.append((factor(effect.cost_ratio), _effect_words(layout, effect)))
    return [sentence for _, sentences in sorted(found, key=lambda item: -item[0]) for sentence in sentences]


def suspicion(layout: Layout, speeds: Sequence[Comparison]) -> str:
    """A large slowdown that has no verdict yet, without a full stop. Empty if there is none."""
    still_open = (each for each in speeds if looks_much_slower(each) and (each.low or each.schedule != "apart"))
    top = max(still_open, key=lambda each: each.cost_ratio, default=None)
    return f"{named(layout, top)} looks {sized(layout, top)}, but has no verdict yet" if top else ""


def growing(layout: Layout, speeds: Sequence[Comparison]) -> Iterator[str]:
    """The fastest growth of time, and of memory. `explain` has its own sentence, with the cause."""
    explained = {each.benchmark for each in layout.findings.explanations if each.accumulation}
    for metric in ("time", "memory"):
        found = [(each.growth, each) for each in speeds if each.growth and each.growth.metric == metric]
        if found := [item for item in found if item[1].benchmark not in explained]:
            growth, top = max(found, key=lambda item: item[0].rate)
            others = len({each.benchmark for _, each in found}) - 1
            more = f"; {counted(others, f'other {exercised.noun(layout.findings)}')} too" if others else ""
            yield f"On the new side, {named(layout, top)} {growth_words(growth, top.scope)}{more}."


def more_memory(layout: Layout, comparisons: Sequence[Comparison]) -> Iterator[str]:
    if grown := [each for each in comparisons if each.metric in MEMORY and each.verdict == "slower"]:
        top = max(grown, key=lambda comparison: comparison.cost_ratio)
        yield f"More memory: {named(layout, top)} {percent(top.cost_ratio)}."
