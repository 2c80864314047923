"""What became of everything that a run was asked for, each as one typed value. `answer.py` folds them."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto

from bumpbench.study.model import COUNTS, MEMORY, CellState, Comparison, Findings, Overall, Result

from .coverage import Coverage, Gap, is_unexercised, reached_all
from .doubts import Doubt, doubt, needs_much_more_memory, rules_out_slowdown
from .overall import members, overall


class Kind(Enum):
    """The weightiest comes first. `answer.py` says what each does to the exit status."""

    DIFFERS = auto()
    SLOWER = auto()
    BREAKS_TESTS = auto()
    LEAKS = auto()
    MUCH_MORE_MEMORY = auto()

    CELL_FAILED = auto()
    TESTS_CANNOT_RUN = auto()
    BENCHMARK_FAILED = auto()
    INTERRUPTED = auto()
    TESTS_UNFINISHED = auto()
    MOST_TESTS_FAIL = auto()
    LOOKS_SLOWER = auto()
    MAY_LEAK = auto()
    TESTS_NOT_TIMED = auto()
    TOO_LITTLE_MEASURED = auto()
    ONE_SIDED = auto()
    SINGLE_FIGURES = auto()
    CELL_CANNOT_RUN = auto()
    NOTHING_MEASURED = auto()
    NOTHING_COMPARED = auto()
    NOTHING_JUDGED = auto()
    SEARCH_INCOMPLETE = auto()
    WHOLE_NOT_BOUNDED = auto()
    PART_NOT_BOUNDED = auto()

    MORE_MEMORY = auto()
    MEMORY_NOT_BOUNDED = auto()
    # It allows green, but has not ruled out its own threshold or its accepted limit.
    LOOSELY_BOUNDED = auto()
    ONLY_A_SAMPLE = auto()
    NOT_EXERCISED = auto()
    RULED_OUT = auto()
    # Both sides skipped it, or its cell cannot exist.
    LEFT_OUT = auto()


Subject = Comparison | Overall | Gap | CellState | Result | None


@dataclass(frozen=True)
class Outcome:
    kind: Kind
    # None stands for the run as a whole, or for its tests.
    subject: Subject = None


DOUBTS = {
    Doubt.LOOKS_SLOWER: Kind.LOOKS_SLOWER,
    Doubt.WHOLE_NOT_BOUNDED: Kind.WHOLE_NOT_BOUNDED,
    Doubt.PART_NOT_BOUNDED: Kind.PART_NOT_BOUNDED,
}
GAPS = {
    "failed": Kind.BENCHMARK_FAILED,
    "no_evidence": Kind.TOO_LITTLE_MEASURED,
    "one_sided": Kind.ONE_SIDED,
    "single_figures": Kind.SINGLE_FIGURES,
    "expected": Kind.LEFT_OUT,
}
FAILURES = ("failed", "mismatch")


def _regressions(each: Comparison, findings: Findings) -> Iterator[Kind]:
    if each.output == "differs" and each.decisive:
        yield Kind.DIFFERS
    if each.growth and each.growth.metric == "memory" and not each.growth.accepted:
        yield Kind.MAY_LEAK if each.growth.may_be_cache else Kind.LEAKS
    if each.verdict == "slower" and not each.accepted:
        if each.decisive:
            yield Kind.SLOWER
        elif each.metric in MEMORY:
            is_much = needs_much_more_memory(each, findings.memory_threshold)
            yield Kind.MUCH_MORE_MEMORY if is_much else Kind.MORE_MEMORY


def _bound(each: Comparison, findings: Findings, is_idle: bool) -> Kind | None:
    """How far one of the matrix's own comparisons got. `is_idle` is for a change that is not exercised."""
    if each.part or (each.verdict == "slower" and not each.accepted):
        return None
    threshold = findings.threshold if each.decisive else findings.memory_threshold
    if found := doubt(each, threshold):
        # A whole suite that never runs the change needs no bound from the clock.
        is_needless = is_idle and each.scope != "benchmark" and found != Doubt.LOOKS_SLOWER
        return None if is_needless else DOUBTS[found]
    if each.metric in COUNTS:
        return None
    if not each.decisive:
        return None if rules_out_slowdown(each, threshold) else Kind.MEMORY_NOT_BOUNDED
    return Kind.RULED_OUT if rules_out_slowdown(each, threshold) else Kind.LOOSELY_BOUNDED


def _of_comparisons(findings: Findings, is_idle: bool) -> Iterator[Outcome]:
    own = {(group[0], cell) for group in findings.groups for cell in group[1:]}
    for each in findings.comparisons:
        yield from (Outcome(kind, each) for kind in _regressions(each, findings))
        if (each.baseline, each.candidate) in own and (kind := _bound(each, findings, is_idle)):
            yield Outcome(kind, each)


def _of_wholes(findings: Findings) -> Iterator[Outcome]:
    parts = members(findings)
    for whole in overall(findings):
        some = parts[whole.baseline, whole.candidate]
        if any(each.verdict == "slower" for each in some):
            continue  # that has an outcome of its own, and the whole says nothing new
        if whole.verdict == "slower":
            yield Outcome(Kind.SLOWER, whole)
        elif whole.not_slower or all(rules_out_slowdown(each, findings.threshold) for each in some):
            yield Outcome(Kind.RULED_OUT, whole)
        else:
            yield Outcome(Kind.WHOLE_NOT_BOUNDED, whole)


def _of_tests(findings: Findings, is_idle: bool) -> Iterator[Kind]:
    if not (tests := findings.tests):
        return
    built = {cell.id for cell in findings.cells if cell.status == "ok"}
    candidates = {cell for group in findings.groups for cell in group[1:] if {group[0], cell} <= built}
    has_whole = candidates <= {c.candidate for c in findings.comparisons if (c.scope, c.metric) == ("suite", "time")}
    is_timed = not tests.leaves_doubt if tests.timed is None else has_whole or is_idle
    facts = {
        Kind.BREAKS_TESTS: bool(tests.broken),
        Kind.TESTS_CANNOT_RUN: bool(tests.obstacle),
        Kind.TESTS_UNFINISHED: bool(tests.unfinished),
        Kind.MOST_TESTS_FAIL: tests.timed is not None and 2 * len(tests.failing) > tests.reached,
        Kind.TESTS_NOT_TIMED: not is_timed,
        Kind.ONLY_A_SAMPLE: not reached_all(findings),
    }
    yield from (kind for kind, holds in facts.items() if holds)


def _of_failures(findings: Findings) -> Iterator[Outcome]:
    failed = {cell.id for cell in findings.cells if cell.status in FAILURES}
    yield from (Outcome(Kind.CELL_FAILED, cell) for cell in findings.cells if cell.id in failed)
    for each in findings.results:
        if each.status in FAILURES and each.cell not in failed:
            yield Outcome(Kind.BENCHMARK_FAILED, each)
    if findings.interrupted:
        yield Outcome(Kind.INTERRUPTED)


def _of_gaps(findings: Findings, covered: Coverage) -> Iterator[Outcome]:
    """What was to be compared and was not."""
    own = {cell for group in findings.groups for cell in group}
    yield from (Outcome(GAPS[gap.kind], gap) for gap in covered.gaps)
    yield from (Outcome(Kind.TOO_LITTLE_MEASURED, r) for r in findings.results if r.unreached and r.cell in own)
    if covered.gaps and not findings.comparisons and findings.backend != "imported":
        yield Outcome(Kind.NOTHING_COMPARED)
    if covered.unjudged_values or not covered.judged:
        absent = (cell for cell in findings.cells if cell.id in own and cell.status in ("excluded", "skipped"))
        yield from (Outcome(Kind.CELL_CANNOT_RUN, cell) for cell in absent)
        yield Outcome(Kind.NOTHING_JUDGED)


def outcomes(findings: Findings, covered: Coverage) -> Iterator[Outcome]:
    is_idle = is_unexercised(findings)
    yield from _of_failures(findings)
    yield from _of_comparisons(findings, is_idle)
    yield from _of_wholes(findings)
    yield from map(Outcome, _of_tests(findings, is_idle))
    if is_idle:
        yield Outcome(Kind.NOT_EXERCISED)
        if findings.tests and not findings.results:  # there was nothing to time
            return
    if not any(result.status == "ok" for result in findings.results):
        yield Outcome(Kind.NOTHING_MEASURED)
    if not findings.histories:
        yield from _of_gaps(findings, covered)
    elif any(history.problem for history in findings.histories):  # a bisection measures only what it needs
        yield Outcome(Kind.SEARCH_INCOMPLETE)
