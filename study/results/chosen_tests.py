"""Reading the tests of a run folder of format 3, in which a chosen few were timed like benchmarks."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from bumpbench.study.model import Findings, SuiteCount
from bumpbench.study.store.ledger import Ledger
from bumpbench.study.suites.names import STARTUP

FAILS_SOMETIMES = "it passes only sometimes: "


def _is_collecting(benchmark: str) -> bool:
    """Where a run has several suites, each one's name stands before it."""
    return benchmark.endswith(STARTUP)


def _unsteady(ledger: Ledger) -> dict[str, str]:
    """The tests that passed in the survey, and failed while they were timed."""
    own = {cell for group in ledger.session.groups for cell in group}
    checks = (check for cells in ledger.checks.values() for check in cells.values() if check.cell in own)
    return {check.benchmark: check.reason for check in checks if check.reason and FAILS_SOMETIMES in check.reason}


def _notes(broken: Mapping[str, str], failing: Mapping[str, str]) -> Iterator[str]:
    for name, why in list(broken.items())[:1]:
        yield f"The first broken test, {name}, fails with: {why}"
    for name, why in list(failing.items())[:1]:
        yield f"The first test that is left out, {name}, fails with: {why}"


def _exercised(found: Findings, ledger: Ledger) -> Mapping[str, tuple[str, ...]] | None:
    """For tests the survey speaks, since most of them are never timed."""
    suites = list(ledger.suites.values())
    if any(suite.exercised is None for suite in suites):
        return None
    timed = {name for suite in suites for name in suite.timed}
    if found.exercised is None and set(ledger.benchmarks) - timed:
        return None
    merged = {package: [n for n in names if n not in timed] for package, names in (found.exercised or {}).items()}
    for suite in suites:
        for package, names in (suite.exercised or {}).items():
            merged.setdefault(package, []).extend(names)
    return {package: tuple(dict.fromkeys(names)) for package, names in merged.items()}


def with_chosen_tests(found: Findings, ledger: Ledger) -> Findings:
    suites = list(ledger.suites.values())
    unsteady, entries = _unsteady(ledger), {suite.entry for suite in suites}
    broken = {name: why for suite in suites for name, why in suite.broken.items()}
    failing = {name: why for suite in suites for name, why in suite.failing.items() if name not in broken} | unsteady
    by_entry = [[suite for suite in suites if suite.entry == entry] for entry in entries]
    exposed = sum(max(suite.exposed for suite in pairs) for pairs in by_entry)
    timed = {name for suite in suites for name in suite.timed if not (name in failing or _is_collecting(name))}
    suspects = (name for suite in suites for name in suite.suspects if not (name in timed or name in broken))
    tests = SuiteCount(
        collected=sum(max(suite.collected for suite in pairs) for pairs in by_entry),
        reached=sum(min(suite.reached for suite in pairs) for pairs in by_entry),
        exposed=exposed,
        broken=tuple(broken),
        failing=tuple(failing),
        untimed=max(0, exposed - len(timed)),
        glaring=tuple(name for suite in suites for name in suite.glaring if name not in timed),
        unseen=tuple(name for suite in suites for name in suite.unseen),
        untimed_suspects=tuple(dict.fromkeys(suspects)),
    )
    return replace(
        found,
        results=tuple(each for each in found.results if each.benchmark not in unsteady),
        notes=(*found.notes, *_notes(broken, failing)),
        exercised=_exercised(found, ledger),
        tests=tests,
    )
