"""How much of what a run set out to compare was judged, and why the rest was not."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

from bumpbench.study.model import COUNTS, FIRST_CALL, MEMORY, TIME, CellState, Comparison, Findings, Result

# failed:         a side failed, or was not what its label says
# no_evidence:    the measuring ended before there was an interval
# one_sided:      one side has a figure, and the other was skipped or has none
# single_figures: imported figures that have no repeats
# expected:       both sides were skipped, or a cell cannot exist
GapKind = Literal["failed", "no_evidence", "one_sided", "single_figures", "expected"]


@dataclass(frozen=True)
class Gap:
    """A comparison that was not judged."""

    benchmark: str
    metric: str
    baseline: str
    candidate: str
    kind: GapKind
    reason: str


@dataclass(frozen=True)
class Coverage:
    judged: tuple[Comparison, ...]
    gaps: tuple[Gap, ...]
    # The values of the compared axis that were judged in no cell, such as a release that cannot be installed.
    unjudged_values: tuple[str, ...]

    @property
    def total(self) -> int:
        return len(self.judged) + len(self.gaps)


@dataclass(frozen=True)
class _Side:
    """What one cell has for one benchmark."""

    name: str
    cell: CellState
    results: Mapping[str, Result]

    def lack(self, metric: str) -> Result | None:
        """Why it has no figure for the metric. None if it has one."""
        # A benchmark that did not run has one result, under `time`, whatever its metrics are.
        result = self.results.get(metric) or next((r for r in self.results.values() if r.status != "ok"), None)
        if result is None:
            status = "skipped" if self.cell.status == "ok" else self.cell.status
            return Result(self.cell.id, "", metric, status, self.cell.reason or "it has no such figure")
        return None if result.status == "ok" else result


def is_judged(found: Comparison) -> bool:
    """Whether it has an interval. A part of a suite needs none to count, since the gate then holds it open."""
    return found.basis == "code" or found.high is not None or found.scope not in ("benchmark", "suite")


def _metrics(old: _Side, new: _Side) -> list[str]:
    """The speeds that the two should be compared in; or memory, for a benchmark that measures nothing else."""
    results = [each for side in (old, new) for each in side.results.values() if not each.part]
    measured = dict.fromkeys(r.metric for r in results if r.status == "ok" and r.metric != FIRST_CALL.name)
    if not measured:
        return [each.metric for each in results[:1]]
    named = measured | dict.fromkeys(r.metric for r in results if r.metric not in (TIME.name, FIRST_CALL.name))
    speeds = [metric for metric in named if metric not in (*MEMORY, *COUNTS)]
    return speeds or [metric for metric in named if metric in MEMORY]


def _why(old: _Side, new: _Side, metric: str, found: Comparison | None) -> tuple[GapKind, str]:
    lacks = {side.name: lack for side in (new, old) if (lack := side.lack(metric))}
    if not lacks:
        if found and found.schedule == "apart":
            return "single_figures", "a side has a single figure"
        return "no_evidence", "too few rounds for an interval"
    reasons = {name: each.reason or each.status for name, each in lacks.items()}
    if len(lacks) == 2 and len(set(reasons.values())) == 1:
        reason = reasons["new"]
    else:
        reason = "; ".join(f"{name}: {why}" for name, why in reasons.items())
    statuses = {each.status for each in lacks.values()}
    if statuses & {"failed", "mismatch"}:
        return "failed", reason
    if "excluded" in statuses:
        return "expected", reason
    if any(each.unreached for each in lacks.values()):
        return "no_evidence", reason
    return ("expected" if len(lacks) == 2 else "one_sided"), reason


def _outcomes(findings: Findings) -> Iterator[Comparison | Gap]:
    cells = {cell.id: cell for cell in findings.cells}
    comparisons = {(c.benchmark, c.metric, c.baseline, c.candidate): c for c in findings.comparisons}
    results: dict[str, dict[str, dict[str, Result]]] = {}
    for result in findings.results:
        results.setdefault(result.benchmark, {}).setdefault(result.cell, {})[result.metric] = result
    pairs = [(group[0], cell) for group in findings.groups for cell in group[1:]]
    for benchmark, by_cell in results.items():
        for before, after in pairs:
            old = _Side("old", cells[before], by_cell.get(before, {}))
            new = _Side("new", cells[after], by_cell.get(after, {}))
            for metric in _metrics(old, new):
                found = comparisons.get((benchmark, metric, before, after))
                if found and is_judged(found):
                    yield found
                else:
                    yield Gap(benchmark, metric, before, after, *_why(old, new, metric, found))


def _without_partner(findings: Findings) -> Iterator[Gap]:
    """A table may simply lack the rows of one side, as when its job crashed."""
    if findings.backend != "imported" or not findings.compare_axis:
        return
    alone = {group[0] for group in findings.groups if len(group) == 1}
    for each in findings.results:
        if each.cell in alone and not each.part:
            yield Gap(each.benchmark, each.metric, each.cell, each.cell, "one_sided", "only one side has a figure")


def coverage(findings: Findings) -> Coverage:
    """Of the matrix's own comparisons, without those of a search."""
    outcomes = [*_outcomes(findings), *_without_partner(findings)]
    judged = tuple(each for each in outcomes if isinstance(each, Comparison))
    values = {cell.id: cell.axes.get(findings.compare_axis or "", cell.id) for cell in findings.cells}
    wanted = dict.fromkeys(values[cell] for group in findings.groups for cell in group[1:])
    reached = {values[each.candidate] for each in judged}
    gaps = tuple(each for each in outcomes if isinstance(each, Gap))
    return Coverage(judged, gaps, tuple(value for value in wanted if value not in reached))


def reached_all(findings: Findings) -> bool:
    """Whether every benchmark and test had its chance to run the changed code."""
    tests = findings.tests
    if findings.interrupted or (tests and (tests.reached < tests.collected or tests.unfinished or tests.obstacle)):
        return False
    return not any(each.unreached or each.status in ("failed", "mismatch") for each in findings.results)


def is_unexercised(findings: Findings) -> bool:
    """Whether everything ran, and none of it ran what changed."""
    tests, exercised = findings.tests, findings.exercised
    if not reached_all(findings) or (tests and tests.exposed):
        return False
    if tests and tests.timed is None:  # a run folder of format 3
        if tests.leaves_doubt or not findings.comparisons:
            return not tests.leaves_doubt
    elif tests and (tests.failing or tests.broken or not tests.reached):  # a test may have failed before it got there
        return False
    return bool(exercised) and not any((exercised or {}).values())
