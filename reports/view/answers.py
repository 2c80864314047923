"""The answer in words, where nothing is slower: no slowdown, not exercised, or why one cannot tell."""

import math
from collections.abc import Iterator, Sequence

from bumpbench.study.model import Comparison, Findings
from bumpbench.study.results.answer import bound
from bumpbench.study.results.coverage import reached_all
from bumpbench.study.results.suites import is_collecting

from . import effects, exercised
from .changes import suspicion
from .figures import counted, duration
from .tables import Layout, label

MORE_TIME = "A larger --budget would settle it."
MORE_TIME_OR_BENCHMARK = "A larger --budget, or a benchmark, would settle it."
MORE_REPEATS = "More repeats would settle it."
CELL_TROUBLES = {"failed": "failed", "mismatch": "loaded other versions than were asked for"}


def _beyond(findings: Findings, share: float) -> str:
    """An interval's end is rounded up, so that the sentence stays true."""
    if share in (findings.threshold, *(each.threshold for each in findings.comparisons)):
        return f"{100 * share:g}%"
    steps = 1000 if share < 0.05 else 100
    return f"{100 * math.ceil(round(share * steps, 6)) / steps:g}%"


def _not_slower(layout: Layout) -> tuple[list[Comparison], list[Comparison]]:
    """The judged comparisons that are not slower: those whose benchmark ran a changed package, and the others."""
    exposed = {name for some in (layout.findings.exercised or {}).values() for name in some}
    judged = [each for each in layout.coverage.judged if each.decisive and each.verdict != "slower"]
    return [e for e in judged if e.benchmark in exposed], [e for e in judged if e.benchmark not in exposed]


def no_slowdown(layout: Layout) -> list[str]:
    """Of the benchmarks that ran the change, or of all where that is not known. Empty if none was judged."""
    findings, (exposed, others) = layout.findings, _not_slower(layout)
    if (share := bound(exposed or others, findings.threshold)) is None:
        return []
    names = {each.benchmark for each in exposed or others if not is_collecting(each.benchmark)}
    other = "other " if any(each.decisive and each.verdict == "slower" for each in layout.coverage.judged) else ""
    noun, count = exercised.noun(findings), len(names)
    scope = f" in {counted(count, noun) if count else 'import and collection'}" if count > 1 or findings.tests else ""
    if exposed:
        which = f"the one {noun} that runs" if count == 1 else f"the {count} {noun}s that run"
        # Where some were not timed, or are slower, these are not all that run it.
        if (
            other
            or not (layout.coverage.complete and reached_all(findings))
            or (findings.tests and findings.tests.exposed > count)
        ):
            which = f"{counted(count, noun)} that {'runs' if count == 1 else 'run'}"
        scope = f" in {which} {exercised.any_of(exercised.run_by(findings, names))}"
    along = f" along {findings.compare_axis}" if effects.changes(findings) else ""
    return [f"No {other}slowdown beyond {_beyond(findings, share)}{along}{scope}."]


def unexposed(layout: Layout) -> Iterator[str]:
    """The bound of those that `no_slowdown` leaves out. A package can slow them without running in them."""
    findings, (exposed, others) = layout.findings, _not_slower(layout)
    collecting = [each for each in others if is_collecting(each.benchmark)]
    others = [each for each in others if not is_collecting(each.benchmark)]
    if exposed and (share := bound(others, findings.threshold)) is not None:
        count = counted(len({each.benchmark for each in others}), f"other {exercised.noun(findings)}")
        yield f"No slowdown beyond {_beyond(findings, share)} in {count}, which ran no changed package."
    if exposed and (share := bound(collecting, findings.threshold)) is not None:
        yield f"No slowdown beyond {_beyond(findings, share)} in import and collection."


def not_exercised(layout: Layout) -> str:
    findings = layout.findings
    packages, noun = exercised.unexercised(findings), exercised.noun(findings)
    what = exercised.any_of(packages) if packages else "code that changed"
    return f"The change is not exercised: no {noun} runs {what}."


def broken_tests(findings: Findings) -> str:
    """To follow "the upgrade". Empty if there are none."""
    return f"breaks {counted(len(findings.tests.broken), 'test')}" if findings.tests and findings.tests.broken else ""


def _failure(layout: Layout) -> tuple[str, str] | None:
    findings = layout.findings
    for status, words in CELL_TROUBLES.items():
        if cells := [cell for cell in findings.cells if cell.status == status]:
            name = f"the {cells[0].id} side" if cells[0].id in ("old", "new") else label(cells[0])
            who = name if len(cells) == 1 else counted(len(cells), "cell")
            return f"{who} {words}", "Mend that, and measure again."
    if failed := {each.benchmark for each in findings.results if each.status in CELL_TROUBLES}:
        them = "it" if len(failed) == 1 else "them"
        return f"{counted(len(failed), exercised.noun(findings))} failed", f"Mend {them}, or leave {them} out."
    return None


def _more_evidence(layout: Layout, speeds: Sequence[Comparison]) -> str:
    if layout.findings.backend == "imported":
        return MORE_REPEATS
    seconds = sum(each.seconds_to_settle or 0 for each in speeds)
    if not seconds or any(each.unreached for each in layout.findings.results):
        return MORE_TIME
    return f"About {duration(seconds)} more should settle it."


def _obstacle(layout: Layout, speeds: Sequence[Comparison]) -> tuple[str, str]:
    """What most stands in the way of an answer, and what would remove it."""
    findings, covered, tests = layout.findings, layout.coverage, layout.findings.tests
    if broken := broken_tests(findings):
        return f"the upgrade {broken}", "Mend that, or keep the old versions."
    if failure := _failure(layout):
        return failure
    if findings.interrupted:
        return "the run is unfinished", "The same command with the same --out continues it."
    if suspect := suspicion(layout, speeds):
        return suspect, _more_evidence(layout, speeds)
    if tests and tests.glaring:
        return f"{tests.glaring[0]} looks much slower, and could not be timed", MORE_TIME_OR_BENCHMARK
    if tests and not tests.exposed and tests.reached < tests.collected:
        return "the budget ended before any test ran changed code", MORE_TIME
    if tests and tests.none_timed:
        return "no test that runs changed code could be timed", MORE_TIME_OR_BENCHMARK
    if tests and len(tests.failing) >= tests.reached:
        return "no test passes with the old versions", "Install what the tests need, and measure again."
    if tests and tests.leaves_doubt:
        why = "fails with the old versions too" if tests.unseen[0] in tests.failing else "could not be timed"
        return f"{tests.unseen[0]} may run the change, but {why}", "Mend it, or give a benchmark."
    kinds = [gap.kind for gap in covered.gaps]
    of_all = f"of {counted(covered.total, 'comparison')}"
    if count := kinds.count("no_evidence"):
        return f"too little was measured for {count} {of_all}", _more_evidence(layout, speeds)
    if any(each.unreached for each in findings.results):
        return "the budget ended before everything was measured", MORE_TIME
    if count := kinds.count("one_sided"):
        return f"only one side has a figure in {count} {of_all}", "Measure both sides, or leave those out."
    if count := kinds.count("single_figures"):
        return f"a side has a single figure in {count} {of_all}", MORE_REPEATS
    if absent := [cell for cell in layout.shown if cell.status != "ok"]:
        who = label(absent[0]) if len(absent) == 1 else counted(len(absent), "cell")
        return f"{who} cannot run here", "Choose versions that can, or another machine."
    if not any(result.value for result in findings.results):
        return "nothing could be measured", "Choose a benchmark that runs here."
    return "nothing could be compared", "That needs two cells that run the same benchmark."


def cannot_tell(layout: Layout, speeds: Sequence[Comparison]) -> list[str]:
    why, remedy = _obstacle(layout, speeds)
    return [f"Cannot tell: {why}.", remedy]
