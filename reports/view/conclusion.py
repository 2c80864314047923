"""The one line at the top of a report."""

from collections import Counter
from collections.abc import Iterator, Sequence

from bumpbench.matrix.units import known_unit
from bumpbench.study.model import MEMORY, Comparison
from bumpbench.study.results.gate import speed_comparisons

from .crossover import crossovers
from .figures import counted, percent, titled
from .rows import shown_value
from .tables import TITLES, Layout

NAMES_SHOWN = 4


def _named(layout: Layout, comparison: Comparison) -> str:
    place = layout.place(layout.cells[comparison.candidate])
    name = titled(comparison.benchmark, TITLES.get(comparison.metric, comparison.metric), " ")
    return f"{name} ({place})" if place else name


def _difference(layout: Layout, comparison: Comparison) -> str:
    new, old = (
        layout.results[comparison.benchmark, comparison.metric, c] for c in (comparison.candidate, comparison.baseline)
    )
    unit = new.rate_unit if new.items else {"s": "time", "B": "memory"}.get(new.unit, new.unit)
    return (
        f"{percent(shown_value(new, comparison.candidate_value) / shown_value(old, comparison.baseline_value))} {unit}"
    )


def _size(layout: Layout, comparison: Comparison) -> str:
    result = layout.results[comparison.benchmark, comparison.metric, comparison.candidate]
    factor, word = _factor(comparison), str(comparison.verdict)
    if not (result.higher_is_better or known_unit(result.unit)) or result.unit == "B":  # a count or a size
        word = "worse" if word == "slower" else "better"
    return f"{factor:.1f}× {word}" if factor >= 2 else f"{word}: {_difference(layout, comparison)}"


def _factor(comparison: Comparison) -> float:
    """The size of a change, whichever its direction."""
    return max(comparison.cost_ratio, 1 / comparison.cost_ratio)


def _outputs(layout: Layout, speeds: Sequence[Comparison]) -> Iterator[str]:
    differing = [comparison for comparison in speeds if comparison.output == "differs"]
    if not differing:
        return
    first = min(differing, key=lambda comparison: comparison.cost_ratio)
    opening = "Faster, but computes something else" if first.verdict == "faster" else "Computes something else"
    yield f"{opening}: {_named(layout, first)}."
    others = list(dict.fromkeys(each.benchmark for each in differing if each.benchmark != first.benchmark))
    if others:
        more = f" and {len(others) - NAMES_SHOWN} more" if len(others) > NAMES_SHOWN else ""
        yield f"The output also differs in {', '.join(others[:NAMES_SHOWN])}{more}."


def _speed(layout: Layout) -> Iterator[str]:
    findings = layout.findings
    speeds = speed_comparisons(findings)
    counts = Counter(comparison.verdict for comparison in speeds)
    thresholds = {each.threshold or findings.threshold for each in speeds}
    threshold = f"{100 * thresholds.pop():g}%" if len(thresholds) == 1 else "the thresholds"
    yield from _outputs(layout, speeds)
    if findings.blames:
        pass  # their own sentences say what is slower
    elif counts["slower"] or counts["faster"]:
        slower = [comparison for comparison in speeds if comparison.verdict == "slower"]
        changed = slower or [comparison for comparison in speeds if comparison.verdict == "faster"]
        top = max(changed, key=lambda each: (not each.accepted, _factor(each)))
        accepted = ", which is accepted" if top.accepted else ""
        yield f"{_named(layout, top)} is {_size(layout, top)}{accepted}."
    elif speeds and all(each.schedule == "apart" and each.low is None for each in speeds):
        top = max(speeds, key=_factor)
        yield "Single figures allow no verdict."
        yield f"The largest difference: {_named(layout, top)}, {_difference(layout, top)}."
        return
    elif counts["inconclusive"]:
        yield "No change found so far." if len(speeds) > 1 else "Inconclusive."
    elif speeds:
        yield f"No change in speed beyond {threshold}."
    elif findings.comparisons:
        yield "Only memory was compared."
    elif any(result.value for result in findings.results):
        yield "Measured, but nothing could be compared."
    else:
        yield "Nothing could be measured."
    if len(speeds) > 1:
        tally = ", ".join(
            f"{counts[word]} {word}" for word in ("slower", "faster", "same", "inconclusive") if counts[word]
        )
        yield f"Of {len(speeds)} comparisons: {tally}."


def _rest(layout: Layout) -> Iterator[str]:
    findings = layout.findings
    if len(benchmarks := {each.benchmark for each in findings.comparisons}) == 1:
        yield from crossovers(findings, benchmarks.pop())
    grown = [each for each in findings.comparisons if each.metric in MEMORY and each.verdict == "slower"]
    if grown:
        top = max(grown, key=lambda comparison: comparison.cost_ratio)
        yield f"More memory: {_named(layout, top)} {percent(top.cost_ratio)}."
    for status, number in Counter(cell.status for cell in findings.cells if cell.status != "ok").items():
        yield f"{counted(number, 'cell')} {'mismatched' if status == 'mismatch' else status}."
    unmeasured = [r for r in findings.results if r.status != "ok" and layout.cells[r.cell].status == "ok"]
    for status in ("failed", "skipped"):
        reasons = {result.reason for result in unmeasured if result.status == status}
        if names := {result.benchmark for result in unmeasured if result.status == status}:
            why = f": {reasons.pop()}" if status == "skipped" and len(reasons) == 1 else ""
            yield f"{counted(len(names), 'benchmark')} {status}{why}."
    if findings.interrupted:
        yield "The run is unfinished."


def conclusion(layout: Layout) -> str:
    answers = [block.sentence for block in layout.blocks if block.sentence]
    if len(answers) > NAMES_SHOWN:
        answers[NAMES_SHOWN:] = [f"{len(answers) - NAMES_SHOWN} more answers are below."]
    if not (layout.findings.histories or layout.findings.blames):
        return " ".join([*_speed(layout), *answers, *_rest(layout)])
    rest = [] if layout.findings.histories else list(_speed(layout))
    rest += _rest(layout)
    # An answer may end in a version, and "2.1.3. 2 cells failed" is hard to read.
    if rest and rest[0][:1].isdigit():
        rest.insert(0, "Besides:")
    return " ".join([*answers, *rest])
