"""Which benchmarks or tests ran each changed package, and what came of a project's tests, in words and tables."""

from collections.abc import Iterable, Iterator

from bumpbench.matrix.development_tools import is_development_tool
from bumpbench.study.model import Findings, SuiteCount
from bumpbench.study.results.coverage import reached_all

from .blocks import Table
from .figures import counted, listed

PACKAGES_NAMED = 2
# A table cell names this many benchmarks. report.json has them all.
BENCHMARKS_NAMED = 20


def noun(findings: Findings) -> str:
    return "test" if findings.tests else "benchmark"


def by_importance(findings: Findings, packages: Iterable[str]) -> list[str]:
    """What the project runs comes before its development tools, and what more benchmarks ran comes first."""
    exercised = findings.exercised or {}
    return sorted(packages, key=lambda name: (is_development_tool(name), -len(exercised.get(name, ())), name))


def any_of(packages: list[str]) -> str:
    if len(packages) <= PACKAGES_NAMED + 1:
        return " or ".join(filter(None, (", ".join(packages[:-1]), packages[-1])))
    return f"{', '.join(packages[:PACKAGES_NAMED])} or {len(packages) - PACKAGES_NAMED} other changed packages"


def run_by(findings: Findings, benchmarks: set[str]) -> list[str]:
    """The changed packages that any of these benchmarks ran."""
    exercised = findings.exercised or {}
    return by_importance(findings, (name for name, some in exercised.items() if not benchmarks.isdisjoint(some)))


def unexercised(findings: Findings) -> list[str]:
    return by_importance(findings, (name for name, some in (findings.exercised or {}).items() if not some))


def unexercised_sentences(findings: Findings) -> Iterator[str]:
    if names := unexercised(findings):
        is_sure = reached_all(findings) and not (findings.tests and findings.tests.unseen)
        so_far = "" if is_sure else f" by the {noun(findings)}s that ran"
        yield f"{listed(names, PACKAGES_NAMED + 1)} {'is' if len(names) == 1 else 'are'} not exercised{so_far}."


def exercised_table(findings: Findings) -> Table:
    exercised = findings.exercised or {}
    if findings.tests and findings.tests.timed is not None:  # known of a whole suite, not of each test
        rows = [
            [name, listed(exercised[name], BENCHMARKS_NAMED) or "not exercised"]
            for name in by_importance(findings, exercised)
        ]
        return Table(["changed package", "loaded by"], rows, ())
    rows = [
        [name, str(len(exercised[name])), listed(exercised[name], BENCHMARKS_NAMED) or "not exercised"]
        for name in by_importance(findings, exercised)
    ]
    return Table(["changed package", f"{noun(findings)}s", "which"], rows, (1,))


def failing_sentence(tests: SuiteCount) -> str:
    count, mend = counted(len(tests.failing), "test"), f" {tests.mend}." if tests.mend and not tests.obstacle else ""
    return f"Left out: {count} that failed before the upgrade too, or only sometimes.{mend}"


def suite_sentences(findings: Findings) -> Iterator[str]:
    if not (tests := findings.tests):
        return
    whole = counted(tests.collected, "test")
    ran = f"The budget reached {tests.reached} of {whole}" if tests.reached < tests.collected else f"Ran {whole}"
    # Only a run folder of format 3 knows of each test whether it ran changed code.
    yield f"{ran}, of which {tests.exposed or 'none'} ran changed code." if tests.timed is None else f"{ran}."
    if count := len(tests.untimed_suspects):
        yield f"Not timed: {counted(count, 'test')} with more calls than before, such as {tests.untimed_suspects[0]}."
    if tests.failing:
        yield failing_sentence(tests)
    if tests.why_apart:
        yield f"The sides ran one after the other, so the intervals are wider: {tests.why_apart.rstrip('.')}."
