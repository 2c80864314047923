"""A red or green answer, in words. `obstacles.py` has the words for one that cannot tell."""

import math
from collections.abc import Iterator

from bumpbench.study.model import Comparison, Findings, Overall
from bumpbench.study.results.answer import Answer
from bumpbench.study.results.outcomes import Kind

from . import effects, exercised
from .figures import counted, listed, percent
from .tables import Layout

# The first line counts the tests that fail on both sides, from this share on, or where their mend is known.
NOTABLE_FAILING = 0.05


def rounded_up(share: float) -> str:
    """A bound as a percentage that keeps its sentence true."""
    if math.isclose(share, round(share, 3), abs_tol=1e-9):
        return f"{100 * share:,.4g}%" if share < 10 else f"{share:,.0%}"
    steps = 1000 if share < 0.05 else 100
    return f"{100 * math.ceil(share * steps) / steps:,g}%"


def _tests(findings: Findings) -> str:
    """The tests that the answer is of."""
    tests = findings.tests
    assert tests and tests.timed is not None
    if tests.reached < tests.collected:
        share = math.floor(100 * tests.timed / tests.collected) or "under 1"
        return f"a random sample of {tests.timed:,} of the {tests.collected:,} tests ({share}%)"
    return f"{tests.timed:,} tests" if tests.timed != 1 else "1 test"


def _scope(layout: Layout, bounded: list[Comparison]) -> tuple[str, str]:
    """What was bounded, and the words that go before that to mean each of its parts."""
    findings, names = layout.findings, {each.benchmark for each in bounded if each.scope == "benchmark"}
    if findings.tests and findings.tests.timed is not None:
        return " and ".join([_tests(findings), *([counted(len(names), "benchmark")] if names else [])]), "any part of"
    noun, exposed = exercised.noun(findings), {name for some in (findings.exercised or {}).values() for name in some}
    scope, exposed = counted(len(names), noun), exposed & names
    if not exposed:
        return scope if len(names) > 1 or findings.tests else "", "any of"
    run = f"{'runs' if len(exposed) == 1 else 'run'} {exercised.any_of(exercised.run_by(findings, exposed))}"
    return f"{scope} that {run}" if exposed == names else f"{scope}, {len(exposed)} of which {run}", "any of"


def no_slowdown(layout: Layout, found: Answer) -> list[str]:
    """With the bound of the whole, and that of the parts where it is another. Empty if no speed was bounded."""
    findings, kinds = layout.findings, (Kind.RULED_OUT, Kind.LOOSELY_BOUNDED)
    bounds = [rounded_up(each) for each in (found.whole_bound, found.part_bound) if each is not None]
    if not bounds:
        return []
    compared = found.subjects(Comparison, *kinds)
    scope, each_of = _scope(layout, [each for each in compared if not each.accepted])
    other = "other " if any(each.accepted and each.decisive for each in compared) else ""
    along = f" along {findings.compare_axis}" if effects.changes(findings) else ""
    if bounds[0] == bounds[-1]:
        return [f"No {other}slowdown beyond {bounds[0]}{along}{f' in {scope}' if scope else ''}."]
    parts = f"{each_of} {scope}" if scope else "any one metric"
    return [f"No {other}slowdown beyond {bounds[0]} overall{along}, or {bounds[1]} in {parts}."]


def not_exercised(layout: Layout) -> str:
    findings = layout.findings
    packages, noun = exercised.unexercised(findings), exercised.noun(findings)
    what = exercised.any_of(packages) if packages else "code that changed"
    return f"The change is not exercised: no {noun} runs {what}."


def left_out(findings: Findings) -> Iterator[str]:
    """What a green answer does not speak for."""
    if findings.skip:
        yield f"`skip` leaves out {listed(findings.skip, 1)}."
    tests = findings.tests
    if tests and tests.failing and (tests.mend or len(tests.failing) >= NOTABLE_FAILING * tests.reached):
        yield exercised.failing_sentence(tests)
    if tests and tests.timed and (skipped := tests.reached - tests.timed - len(tests.failing)) > tests.timed:
        yield f"{skipped:,} of the {tests.reached:,} tests are skipped."


def broken_tests(findings: Findings) -> Iterator[str]:
    if findings.tests and (broken := findings.tests.broken):
        yield f"The upgrade breaks {counted(len(broken), 'test')}."


def slower_overall(layout: Layout, found: Answer) -> Iterator[str]:
    for whole in sorted(found.subjects(Overall, Kind.SLOWER), key=lambda each: -each.cost_ratio)[:1]:
        place = layout.place(layout.cells[whole.candidate])
        together = f"{whole.benchmarks} benchmarks{f' ({place})' if place else ''}"
        yield f"{together} are slower together: {percent(whole.cost_ratio)} in their geometric mean."
