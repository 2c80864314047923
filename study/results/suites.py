"""What a project's tests add to a run's findings."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from bumpbench.study.judge.code import changed_packages
from bumpbench.study.model import COUNTS, MEMORY, TIME, Comparison, Findings, Result, SuiteCount
from bumpbench.study.store.ledger import Ledger
from bumpbench.study.suites.comparisons import Judged
from bumpbench.study.suites.history import COLLIDE, Fate, History, most_fail
from bumpbench.study.suites.names import ALL_TESTS

from .chosen_tests import with_chosen_tests

OTHER_WAYS = "Give the command that runs them with --test-command, or a step before them with --prepare"
UNITS = {TIME.name: TIME.unit, MEMORY[0]: "B"} | {name: name for name in COUNTS}


def _left_out(history: History) -> dict[str, str]:
    stories = {history.name(test): history.stories[test] for test in history.tests(Fate.FAILING)}
    files = {history.prefix + file: why for file, why in history.unloaded.items()}
    return files | {name: story.why_old or story.why_new or "" for name, story in stories.items()}


def _with_mend(why: str, history: History) -> str:
    mend = history.mend or ("" if " --" in why else OTHER_WAYS)
    return why if mend in why else f"{why.rstrip('.')}. {mend}"


def _obstacle(history: History) -> str | None:
    left_out, timed = _left_out(history), len(history.tests(Fate.TIMED))
    if not history.passes:
        return "the budget ended before the tests could start. Raise --budget"
    if why := history.why_stopped:
        if history.passes[-1].sides[1].startup and not history.passes[-1].why_apart:
            return f"the old side did not start beside the new, and had no time to try alone. Raise --budget. {why}"
        return _with_mend(f"the tests do not start with the old versions: {why}", history)
    if history.tests(Fate.BROKEN):
        return None
    if unchecked := history.tests(Fate.UNCHECKED):
        return f"{history.name(unchecked[0])} failed on the new side, with no time to run it alone. Raise --budget"
    if not timed and (why := history.passes[-1].sides[1].stopped):
        return f"the tests do not start with the new versions: {why}"
    failing = len(history.tests(Fate.FAILING))
    if left_out and most_fail(
        timed, failing, history.unloaded_tests, timed + failing + len(history.tests(Fate.UNSEEN))
    ):
        failing += history.unloaded_tests
        count = "no test passes" if not timed else f"{failing:,} of {failing + timed:,} tests fail"
        ((why, _),) = Counter(left_out.values()).most_common(1)
        return _with_mend(f"{count} with the old versions: {why}", history)
    if not history.listed:
        return "the test command finds no test. Name the tests with --tests, or give --test-command"
    return "every test is skipped" if len(history.tests(Fate.SKIPPED)) == len(history.listed) else None


def _notes(judged: Judged) -> Iterator[str]:
    history, left_out = judged.history, _left_out(judged.history)
    for test in history.tests(Fate.BROKEN)[:1]:
        yield f"The first broken test, {history.name(test)}, fails with: {history.stories[test].why_new}"
    for name, why in list(left_out.items())[:1]:
        yield f"The first test that is left out, {name}, fails with: {why}"
    for test in history.tests(Fate.UNFINISHED):
        story = history.stories[test]
        old = [each.sides[0].passed[test].seconds for each in history.passes if test in each.sides[0].passed]
        before = f" With the old versions it ends after {min(old):.2f} s." if old and not story.new_passes else ""
        yield f"{history.name(test)} did not end: {story.why_unfinished or story.why_cut_short}.{before}"
    for test in history.tests(Fate.TIMED):
        story = history.stories[test]
        if story.in_step and story.clashes and not story.why_old:
            yield f"{history.name(test)} is timed, but did not always pass: {story.why_new or story.why_cut_short}"
            break
    colliding = [test for test, story in history.stories.items() if story.collides and story.clashes > 1]
    if colliding and not history.why_apart:
        names = history.name(colliding[0]) + (f" and {len(colliding) - 1} more" if len(colliding) > 1 else "")
        yield f"For {names} the sides ran one after the other, outside {ALL_TESTS}: {COLLIDE}."
    for test, growth in list(judged.growths.items())[:1]:
        yield f"The {growth.metric} grows while {history.name(test)} is repeated."


def _count(histories: Sequence[History]) -> SuiteCount:
    """A test is as well off as in its worst pair of cells."""

    def names(*fates: Fate) -> dict[str, None]:
        return {history.name(test): None for history in histories for test in history.tests(*fates)}

    broken, unloaded = names(Fate.BROKEN), {each.prefix + file for each in histories for file in each.unloaded}
    collected = len(names(*Fate)) + len(unloaded)
    return SuiteCount(
        collected=collected,
        reached=collected - len(names(Fate.UNSEEN)),
        exposed=0,
        broken=tuple(broken),
        failing=tuple({name: None for each in histories for name in _left_out(each) if name not in broken}),
        unfinished=tuple(names(Fate.UNFINISHED)),
        timed=len(names(Fate.TIMED)),
        obstacle=next(filter(None, map(_obstacle, histories)), None),
        mend=next((each.mend for each in histories if each.mend and _left_out(each)), None),
        why_apart=next(filter(None, (each.why_apart for each in histories)), None),
    )


def _exercised(found: Findings, ledger: Ledger, suites: Sequence[Judged]) -> Mapping[str, tuple[str, ...]] | None:
    """A package that was loaded has run. Where other programs ran too, so may any."""
    if found.exercised is None and ledger.benchmarks:
        return None
    merged = dict(found.exercised or {})
    for suite in suites:
        if (changed := changed_packages(ledger, suite.old, suite.new)) is None:
            return None
        used, whole = suite.history.used, suite.history.prefix + ALL_TESTS
        for package in sorted(changed):
            ran = [whole] if used is None or package in used else []
            merged[package] = tuple(dict.fromkeys([*merged.get(package, ()), *ran]))
    return merged or None


def _results(comparisons: Sequence[Comparison], suites: Sequence[Judged]) -> list[Result]:
    figures: dict[tuple[str, str, str], float] = {}
    for each in comparisons:
        figures.setdefault((each.baseline, each.benchmark, each.metric), each.baseline_value)
        figures.setdefault((each.candidate, each.benchmark, each.metric), each.candidate_value)
    for lone in (each for each in suites if each.old == each.new and each.timed):
        seconds = sum(lone.history.stories[test].pairs[-1].old.seconds for test in lone.timed)
        figures[lone.old, lone.history.prefix + ALL_TESTS, TIME.name] = seconds
    return [Result(*key, "ok", value=value, unit=UNITS[key[2]]) for key, value in figures.items()]


def with_tests(found: Findings, ledger: Ledger) -> Findings:
    if ledger.suites:
        return with_chosen_tests(found, ledger)
    built = {cell for cell, record in ledger.cells.items() if record.status == "ok"}
    pairs = [(group[0], cell) for group in ledger.session.groups for cell in group[1:] or group]
    suites = [Judged(ledger, entry, *pair) for entry in ledger.session.suites for pair in pairs if built >= set(pair)]
    if not suites:
        return found
    comparisons = [each for suite in suites for each in suite.comparisons]
    tests, exercised = _count([each.history for each in suites]), _exercised(found, ledger, suites)
    is_exposed = exercised is None or any(exercised.values())
    used = {cell: suite.history.used or () for suite in suites for cell in (suite.old, suite.new)}
    return replace(
        found,
        cells=tuple(replace(each, used=tuple(sorted({*each.used, *used.get(each.id, ())}))) for each in found.cells),
        results=(*_results(comparisons, suites), *found.results),
        comparisons=(*comparisons, *found.comparisons),
        notes=(*found.notes, *dict.fromkeys(note for each in suites for note in _notes(each))),
        exercised=exercised,
        tests=replace(tests, exposed=(tests.timed or 0) * is_exposed),
    )
