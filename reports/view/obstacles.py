"""The words for an answer that cannot tell: what is open, and what would settle it."""

import re
import shlex
from collections.abc import Callable
from dataclasses import dataclass

from bumpbench.study.model import CellState, Comparison, Findings, Result, SuiteCount
from bumpbench.study.results import advice
from bumpbench.study.results.answer import Answer
from bumpbench.study.results.coverage import Gap
from bumpbench.study.results.gate import speed_comparisons
from bumpbench.study.results.outcomes import Kind

from . import changes, exercised
from .answers import rounded_up
from .figures import counted, percent
from .gaps import shortened
from .tables import Layout, label

# The cause, without a full stop, and the mend.
Words = tuple[str, str]
CELL_TROUBLES = {"failed": "failed", "mismatch": "loaded other versions than were asked for"}
THRESHOLDS_SHOWN = 2


@dataclass(frozen=True)
class Case:
    layout: Layout
    answer: Answer

    @property
    def findings(self) -> Findings:
        return self.layout.findings

    @property
    def tests(self) -> SuiteCount:
        assert self.findings.tests
        return self.findings.tests

    @property
    def suspicion(self) -> str:
        return changes.suspicion(self.layout, speed_comparisons(self.findings))

    def among_all(self, kind: Kind) -> str:
        count = len(self.answer.subjects(Gap, kind))
        return f"{count} of {counted(self.layout.coverage.total, 'comparison')}"

    @property
    def more_evidence(self) -> str:
        minutes, needed = advice.budget(self.findings, self.answer), advice.thresholds(self.findings, self.answer)
        rules = [shlex.quote(f"{name}{'=' if name else ''}{share:.0%}") for name, share in sorted(needed.items())]
        threshold = " ".join(f"--threshold {rule}" for rule in rules) if len(rules) <= THRESHOLDS_SHOWN else ""
        if self.findings.backend == "imported":
            return f"More repeats{f', or {threshold},' if threshold else ''} would settle it."
        if minutes:
            return f"--budget {minutes}m{f', or {threshold},' if threshold else ''} should settle it."
        return f"More time is unlikely to settle it, but {threshold or 'a higher --threshold'} should."


def _cell_failed(case: Case) -> Words:
    first, *others = case.answer.subjects(CellState, Kind.CELL_FAILED)
    alike = [cell for cell in others if (cell.status, cell.reason) == (first.status, first.reason)]
    name = f"the {first.id} side" if first.id in ("old", "new") else label(first)
    who = counted(1 + len(alike), "cell") if alike else name
    why = f": {shortened(first.reason)}" if first.reason else ""
    names_an_option = re.search(r" --[a-z]", why)
    return f"{who} {CELL_TROUBLES[first.status]}{why}", "" if names_an_option else "Mend that, and measure again."


def _benchmark_failed(case: Case) -> Words:
    failed = case.answer.subjects(Result, Kind.BENCHMARK_FAILED)
    count, first = len({each.benchmark for each in failed}), failed[0]
    why = f": {shortened(first.reason)}" if first.reason else ""
    if count == 1:
        return f"{first.benchmark} failed{why}", "Mend it, or leave it out."
    noun = exercised.noun(case.findings)
    return f"{counted(count, noun)} failed, such as {first.benchmark}{why}", "Mend them, or leave them out."


def _unfinished(case: Case) -> Words:
    first, *others = case.tests.unfinished
    who = f"{first} and {counted(len(others), 'other test')}" if others else first
    minutes = advice.budget(case.findings, case.answer)
    return (
        f"{who} began and did not end",
        f"If a test or its set-up is only slow, try --budget {minutes}m. Otherwise mend the hang or crash.",
    )


def _most_fail(case: Case) -> Words:
    failing, reached = len(case.tests.failing), case.tests.reached
    how_many = "no test passes" if failing >= reached else f"{failing} of {counted(reached, 'test')} fail"
    return f"{how_many} with the old versions", "Install what the tests need, and measure again."


def _not_timed(case: Case) -> Words:
    """Only a run folder of format 3 has `glaring` or `unseen` tests."""
    tests = case.tests
    if tests.glaring:
        return f"{tests.glaring[0]} looks much slower, and could not be timed", case.more_evidence
    if tests.reached and len(tests.failing) >= tests.reached:
        return _most_fail(case)
    if tests.unseen and not tests.exposed:
        return f"{tests.unseen[0]} may run the change, but could not be timed", "Mend it, or give a benchmark."
    return "the budget ended before the tests were timed", case.more_evidence


def _looks_slower(case: Case) -> Words:
    top = max(case.answer.subjects(Comparison, Kind.LOOKS_SLOWER), key=lambda each: each.cost_ratio)
    plain = f"{changes.named(case.layout, top)} reads {percent(top.cost_ratio)}, but has no verdict yet"
    return case.suspicion or plain, case.more_evidence


def _may_leak(case: Case) -> Words:
    name = changes.named(case.layout, case.answer.subjects(Comparison, Kind.MAY_LEAK)[0])
    return f"the memory of {name} grows, and there was no time to tell a leak from a cache", case.more_evidence


def _too_little(case: Case) -> Words:
    has_gaps = case.answer.subjects(Gap, Kind.TOO_LITTLE_MEASURED)
    for_some = f"too little was measured for {case.among_all(Kind.TOO_LITTLE_MEASURED)}"
    return case.suspicion or (for_some if has_gaps else "the budget ended too soon"), case.more_evidence


def _cannot_run(case: Case) -> Words:
    first, *others = case.answer.subjects(CellState, Kind.CELL_CANNOT_RUN)
    who = counted(1 + len(others), "cell") if others else label(first)
    why = f": {shortened(first.reason)}" if first.reason else ""
    return f"{who} cannot run here{why}", "Choose versions that can, or another machine."


def _not_bounded(case: Case) -> Words:
    """The whole if that is open, and the part that reaches furthest."""
    found, places = case.answer, list[str]()
    wholes = found.measured(Kind.WHOLE_NOT_BOUNDED)
    parts = found.subjects(Comparison, Kind.PART_NOT_BOUNDED)
    if wholes:
        whole = max(wholes, key=lambda each: each.at_most or 0)
        if whole.at_most and whole.at_most > 1 + (whole.threshold or 0):
            places.append(f"{rounded_up(whole.at_most - 1)} overall")
            parts = [each for each in parts if each.at_most != whole.at_most]  # a lone benchmark is the whole
    if wide := [each for each in parts if each.confirmed and each.at_most]:
        top = max(wide, key=lambda each: each.at_most or 0)
        others = f" ({len(parts) - 1} more {'are' if parts[2:] else 'is'} open too)" if parts[1:] else ""
        places.append(f"{rounded_up((top.at_most or 1) - 1)} in {changes.named(case.layout, top)}{others}")
    if places:
        return case.suspicion or f"a slowdown is not ruled out, of up to {', or '.join(places)}", case.more_evidence
    more = f" and {len(parts) - 1} more" if parts[1:] else ""
    who = f"{changes.named(case.layout, parts[0])}{more}" if parts else "the whole"
    return case.suspicion or f"too little was measured to clear {who}", case.more_evidence


def _nothing_compared(_: Case) -> Words:
    return "nothing could be compared", "That needs two cells that run the same benchmark."


OBSTACLES: dict[Kind, Callable[[Case], Words]] = {
    Kind.CELL_FAILED: _cell_failed,
    Kind.TESTS_CANNOT_RUN: lambda case: ((case.tests.obstacle or "").rstrip("."), ""),
    Kind.BENCHMARK_FAILED: _benchmark_failed,
    Kind.INTERRUPTED: lambda _: ("the run is unfinished", "The same command with the same --out continues it."),
    Kind.TESTS_UNFINISHED: _unfinished,
    Kind.MOST_TESTS_FAIL: _most_fail,
    Kind.LOOKS_SLOWER: _looks_slower,
    Kind.MAY_LEAK: _may_leak,
    Kind.TESTS_NOT_TIMED: _not_timed,
    Kind.TOO_LITTLE_MEASURED: _too_little,
    Kind.ONE_SIDED: lambda case: (
        f"only one side has a figure in {case.among_all(Kind.ONE_SIDED)}",
        "Measure both sides, or leave those out.",
    ),
    Kind.SINGLE_FIGURES: lambda case: (
        f"a side has a single figure in {case.among_all(Kind.SINGLE_FIGURES)}",
        "More repeats would settle it.",
    ),
    Kind.CELL_CANNOT_RUN: _cannot_run,
    Kind.NOTHING_MEASURED: lambda _: ("nothing could be measured", "Choose a benchmark that runs here."),
    Kind.NOTHING_COMPARED: _nothing_compared,
    Kind.NOTHING_JUDGED: _nothing_compared,
    Kind.SEARCH_INCOMPLETE: lambda _: ("the search is incomplete", ""),
    Kind.WHOLE_NOT_BOUNDED: _not_bounded,
    Kind.PART_NOT_BOUNDED: _not_bounded,
}


def cannot_tell(layout: Layout, found: Answer) -> str:
    why, mend = OBSTACLES[found.obstacles[0]](Case(layout, found))
    return f"Cannot tell: {why}. {mend}".rstrip()


def opens_with_suspicion(found: Answer) -> bool:
    """Whether `cannot_tell` names the comparison that looks slowest, if there is one."""
    return any(kind in (*advice.OPEN, Kind.TOO_LITTLE_MEASURED) for kind in found.obstacles[:1])
