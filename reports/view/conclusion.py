"""The paragraph at the top of a report. Its first sentence has the largest finding, and how much was judged."""

from collections import Counter
from collections.abc import Iterator, Sequence

from bumpbench.study.model import MEMORY, Comparison, Effect, Findings
from bumpbench.study.results.coverage import Gap
from bumpbench.study.results.gate import looks_much_slower, speed_comparisons

from . import effects
from .crossover import crossovers
from .figures import LARGE, counted, factor, listed, percent, titled
from .rows import change_word, shown_difference, shown_ratio, shown_value
from .tables import TITLES, Layout, label

NAMES_SHOWN = 4
LONGEST_REASON = 160


def _named(layout: Layout, comparison: Comparison) -> str:
    place = layout.place(layout.cells[comparison.candidate])
    name = titled(comparison.benchmark, TITLES.get(comparison.metric, comparison.metric), " ")
    return f"{name} ({place})" if place else name


def _size(layout: Layout, found: Comparison | Effect, where: str = "") -> str:
    """Such as "11× slower" or "slower: +4.2% time". The figure is the one in the tables."""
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


def _outputs(layout: Layout, speeds: Sequence[Comparison]) -> Iterator[str]:
    differing = [comparison for comparison in speeds if comparison.output == "differs"]
    if not differing:
        return
    first = min(differing, key=lambda comparison: comparison.cost_ratio)
    opening = "Faster, but computes something else" if first.verdict == "faster" else "Computes something else"
    yield f"{opening}: {_named(layout, first)}."
    others = list(dict.fromkeys(each.benchmark for each in differing if each.benchmark != first.benchmark))
    if others:
        yield f"The output also differs in {listed(others, NAMES_SHOWN)}."


def _largest(speeds: Sequence[Comparison]) -> list[Comparison]:
    """The worst slowdown, and before it the best gain if that is larger. Of single figures, the largest difference."""
    slower, faster = ([each for each in speeds if each.verdict == word] for word in ("slower", "faster"))
    single = [each for each in speeds if each.schedule == "apart" and each.low is None]
    worst = max(slower, key=lambda each: (not each.accepted, each.cost_ratio), default=None)
    best = min(faster, key=lambda each: each.cost_ratio, default=None)
    widest = max(single, key=lambda each: factor(each.cost_ratio), default=None)
    if widest and len(single) < len(speeds) and factor(widest.cost_ratio) <= 1 + (widest.threshold or 0):
        widest = None
    tops = sorted(filter(None, (worst, best, widest)), key=lambda each: -factor(each.cost_ratio))
    return [each for each in tops if each is worst or each is tops[0]]


def _comparison_words(layout: Layout, top: Comparison) -> list[str]:
    accepted = ", which is accepted" if top.accepted else ""
    single = ", by single figures" if top.low is None and not layout.only_single_figures else ""
    sides, findings, where = layout.sides(), layout.findings, ""
    # Without the new value, a reader could not tell this change from one along another axis.
    if sides and findings.compare_axis not in layout.row_axes and (findings.effects or findings.backend == "imported"):
        where = f" with {sides[1]}"
    return _with_extent(layout, top, f"{_named(layout, top)} is {_size(layout, top, where)}{accepted}{single}.")


def _effect_words(layout: Layout, top: Effect) -> list[str]:
    name, place = titled(top.benchmark, top.metric, " "), effects.place(layout, top)
    where = f" {effects.step(top)}, with {place}" if place else f" {effects.step(top)}"
    return _with_extent(layout, top, f"{name} is {_size(layout, top, where)}.")


def _suspicion(layout: Layout, speeds: Sequence[Comparison]) -> Iterator[str]:
    """A large slowdown that has no verdict yet."""
    still_open = (each for each in speeds if looks_much_slower(each) and (each.low or each.schedule != "apart"))
    top = max(still_open, key=lambda each: each.cost_ratio, default=None)
    if top:
        yield f"{_named(layout, top)} looks {_size(layout, top)}, but has no verdict yet."


def _no_finding(layout: Layout, speeds: Sequence[Comparison]) -> str:
    """What to say where no comparison is slower or faster. Only a complete judgement may say "no change"."""
    findings, covered = layout.findings, layout.coverage
    judged = [each for each in covered.judged if each.decisive]
    if not any(result.value for result in findings.results):
        return "Nothing could be measured."
    if not covered.judged:
        return "Too little was measured for a verdict." if speeds else "Measured, but nothing could be compared."
    if not judged:
        return "Only memory was compared."
    if not covered.complete or findings.interrupted:
        return "The comparison is incomplete."
    if any(map(looks_much_slower, judged)):
        return "Inconclusive."
    if any(each.word == "inconclusive" for each in judged):
        return "No change found so far." if any(each.word != "inconclusive" for each in judged) else "Inconclusive."
    thresholds = {each.threshold or findings.threshold for each in judged}
    threshold = f"{100 * thresholds.pop():g}%" if len(thresholds) == 1 else "the thresholds"
    along = f" along {findings.compare_axis}" if effects.changes(findings) else ""
    if any(each.verdict == "inconclusive" for each in judged):
        return f"No slowdown beyond {threshold}{along}."
    return f"No change in speed beyond {threshold}{along}."


def _findings(layout: Layout) -> Iterator[str]:
    """Largest first, whichever axis they lie on. A changed output comes before any change in speed."""
    speeds = speed_comparisons(layout.findings)
    yield from _outputs(layout, speeds)
    if not layout.findings.blames:  # whose own sentences say what is slower
        found = [(factor(each.cost_ratio), _comparison_words(layout, each)) for each in _largest(speeds)]
        found = found or [(1.0, [_no_finding(layout, speeds)])]
        if top := next(filter(effects.is_news, effects.changes(layout.findings)), None):
            found.append((factor(top.cost_ratio), _effect_words(layout, top)))
        for _, sentences in sorted(found, key=lambda item: -item[0]):
            yield from sentences
        yield from _suspicion(layout, speeds)
    counts = Counter[str](each.word for each in layout.coverage.judged if each.decisive)
    if counts.total() > 1:
        words = (word for word in ("slower", "faster", "same", "not slower", "inconclusive") if counts[word])
        yield f"Of {counts.total()} comparisons: {', '.join(f'{counts[word]} {word}' for word in words)}."


def _gap_words(layout: Layout, gaps: Sequence[Gap]) -> str:
    """Names the cells if no benchmark was judged in them, and otherwise the benchmarks."""
    judged = {each.candidate for each in layout.coverage.judged}
    names: dict[str, None] = {}
    for gap in gaps:
        cell = layout.cells[gap.candidate]
        place = layout.place(cell)
        if place and (gap.baseline == gap.candidate or (judged and cell.id not in judged)):
            names[place] = None
        else:
            names[f"{gap.benchmark} ({place})" if place and judged else gap.benchmark] = None
    reasons = {gap.reason for gap in gaps}
    reason = reasons.pop().rstrip(".") if len(reasons) == 1 else ""
    if len(reason) > LONGEST_REASON:
        reason = f"{reason[:LONGEST_REASON].rstrip()}…"
    return listed(list(names), NAMES_SHOWN) + (f" ({reason})" if reason else "")


def _not_judged(layout: Layout) -> Iterator[str]:
    gaps = layout.coverage.gaps
    if layout.only_single_figures:
        yield "Single figures allow no verdict."
        gaps = tuple(gap for gap in gaps if gap.kind != "single_figures")
    by_kind: dict[str, list[Gap]] = {}
    for gap in gaps:
        if gap.kind != "expected":
            by_kind.setdefault(gap.kind, []).append(gap)
    if by_kind:
        yield f"Not judged: {'; '.join(_gap_words(layout, some) for some in by_kind.values())}."
    if expected := [gap for gap in gaps if gap.kind == "expected"]:
        yield f"Left out: {_gap_words(layout, expected)}."


def _rest(layout: Layout) -> Iterator[str]:
    findings = layout.findings
    if len(benchmarks := {each.benchmark for each in findings.comparisons}) == 1:
        yield from crossovers(findings, benchmarks.pop())
    grown = [each for each in findings.comparisons if each.metric in MEMORY and each.verdict == "slower"]
    if grown:
        top = max(grown, key=lambda comparison: comparison.cost_ratio)
        yield f"More memory: {_named(layout, top)} {percent(top.cost_ratio)}."
    gaps = () if findings.histories else layout.coverage.gaps
    if gaps:
        yield from _not_judged(layout)
    yield from _troubles(layout, gaps)
    if findings.interrupted:
        yield "The run is unfinished."


def _troubles(layout: Layout, gaps: Sequence[Gap]) -> Iterator[str]:
    findings, shown = layout.findings, layout.cells.keys() - _commits_tried(layout.findings)
    for status in dict.fromkeys(cell.status for cell in findings.cells if cell.status != "ok" and cell.id in shown):
        cells = [label(cell) for cell in findings.cells if cell.status == status and cell.id in shown]
        names = f": {cells[0]}" if len(cells) == 1 and not gaps else ""
        yield f"{counted(len(cells), 'cell')} {'mismatched' if status == 'mismatch' else status}{names}."
    if broken := {each.cell for each in findings.results if each.status == "failed"} - shown:
        yield f"The search stepped around {counted(len(broken), 'commit')} that did not build or run."
    unmeasured = [r for r in findings.results if r.status != "ok" and layout.cells[r.cell].status == "ok"]
    unmeasured = [each for each in unmeasured if each.cell in shown]
    if failed := {result.benchmark for result in unmeasured if result.status == "failed"}:
        yield f"{counted(len(failed), 'benchmark')} failed."
    named = {gap.benchmark for gap in gaps}
    if skipped := [each for each in unmeasured if each.status == "skipped" and each.benchmark not in named]:
        reasons = {each.reason for each in skipped}
        why = f": {reasons.pop()}" if len(reasons) == 1 else ""
        yield f"{counted(len({each.benchmark for each in skipped}), 'benchmark')} skipped{why}."


def _commits_tried(findings: Findings) -> set[str]:
    """The cells that a search over commits added."""
    searches = [*findings.histories, *(origin.commits for blame in findings.blames for origin in blame.origins)]
    ends = tuple(level.release[:10] for each in searches if each and each.repository for level in each.levels)
    own = {cell for group in findings.groups for cell in group}
    return {cell.id for cell in findings.cells if cell.id.endswith(ends)} - own


def _with_coverage(layout: Layout, sentence: str) -> str:
    covered = layout.coverage
    if not covered.total:
        return sentence
    return f"{sentence.removesuffix('.')} ({len(covered.judged)} of {counted(covered.total, 'comparison')} judged)."


def conclusion(layout: Layout) -> str:
    findings = layout.findings
    answers = [block.sentence for block in layout.blocks if block.sentence]
    if len(answers) > NAMES_SHOWN:
        answers[NAMES_SHOWN:] = [f"{len(answers) - NAMES_SHOWN} more answers are below."]
    if not (findings.histories or findings.blames):
        first, *others = _findings(layout)
        return " ".join([_with_coverage(layout, first), *others, *answers, *_rest(layout)])
    rest = [] if findings.histories else list(_findings(layout))
    rest += _rest(layout)
    # An answer may end in a version, and "2.1.3. 2 cells failed" is hard to read.
    if rest and rest[0][:1].isdigit():
        rest.insert(0, "Besides:")
    return " ".join([*answers, *rest])
