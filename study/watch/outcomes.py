"""From a run's findings to what the watcher needs of them."""

from collections.abc import Iterator
from dataclasses import replace

from bumpbench.matrix.sides import ROW
from bumpbench.study.model import CellState, Comparison, Findings
from bumpbench.study.results.coverage import coverage, is_unexercised
from bumpbench.study.results.gate import gated, looks_much_slower, rules_out_slowdown, standing

from .alerts import Outcome
from .model import Finding, Point


def _row(cell: CellState) -> str:
    return cell.axes.get(ROW, "")


def _culprits(found: Findings, comparison: Comparison) -> dict[str, str]:
    """The first slow release of each; where the search did not get that far, the one that was measured."""
    key = comparison.benchmark, comparison.metric, comparison.candidate
    releases: dict[str, str] = {}
    for blame in (each for each in found.blames if (each.benchmark, each.metric, each.candidate) == key):
        for culprit in blame.culprits:
            releases |= {name: new for name, (_, new) in culprit.changes.items() if new}
            releases |= {step.package: step.after for step in reversed(culprit.steps) if not step.between}
    return releases


def _changes(found: Findings, comparison: Comparison, new: CellState) -> Iterator[Finding]:
    place, loaded = (_row(new), comparison.benchmark), dict.fromkeys(new.used, "")
    if comparison.verdict == "slower" and not comparison.accepted:
        blamed = _culprits(found, comparison)
        figures = comparison.cost_ratio, comparison.low, comparison.high
        yield Finding("slower", *place, comparison.metric, blamed or loaded, bool(blamed), *figures)
    if comparison.output == "differs":
        yield Finding("output", *place, releases=loaded, certain=False, detail=comparison.output_detail)


def _failures(found: Findings, old: CellState, new: CellState) -> Iterator[Finding]:
    """Only what works with the pinned versions is the fault of a new release."""

    def broken(benchmark: str, reason: str | None) -> Finding:
        named = {name: "" for name in (*old.packages, *new.packages) if name in (reason or "").lower()}
        return Finding("broken", _row(new), benchmark, releases=named, certain=False, detail=reason)

    if old.status != "ok":
        return
    if new.status in ("failed", "excluded"):
        yield broken("", new.reason)
    elif new.status == "ok":
        works = {each.benchmark for each in found.results if each.cell == old.id and each.status == "ok"}
        failed = (each for each in found.results if each.cell == new.id and each.status == "failed")
        yield from (broken(each.benchmark, each.reason) for each in failed if each.benchmark in works)


def outcome_of(found: Findings, with_memory: bool) -> Outcome:
    cells, pairs = {cell.id: cell for cell in found.cells}, set(found.groups)
    own = [each for each in gated(found, with_memory) if (each.baseline, each.candidate) in pairs]
    suspects = [each for old, new in found.groups for each in _failures(found, cells[old], cells[new])]
    explained = {(each.row, each.benchmark) for each in suspects}
    suspects += [each for comparison in own for each in _changes(found, comparison, cells[comparison.candidate])]
    covered = coverage(found)
    problems = [
        f"{gap.benchmark} was not judged ({gap.reason})"
        for gap in covered.gaps
        if gap.kind != "expected" and explained.isdisjoint((_row(cells[gap.candidate]), n) for n in ("", gap.benchmark))
    ]
    problems += [f"{each.benchmark} looks much slower, but has no verdict" for each in own if looks_much_slower(each)]
    if found.tests and (broken := found.tests.broken):
        others = f" and {len(broken) - 1} more pass" if broken[1:] else " passes"
        problems.append(f"{broken[0]}{others} only with the pinned versions")
    # What would be 3 for a run is never 0 for a night. The comparisons of a search do not count.
    run = standing(replace(found, comparisons=tuple(own)), with_memory)
    if (run.went_wrong or not run.judged) and not (problems or explained):
        reasons = filter(None, [each.reason for each in found.cells] + [each.reason for each in found.results])
        why = next(reasons, "no benchmark ran")
        problems.append(f"{'Not everything' if covered.judged else 'Nothing'} was judged ({why})")
    points = [
        Point(
            *(each.benchmark, each.metric, _row(cells[each.candidate]), each.cost_ratio, each.low, each.high),
            *(each.verdict, each.output, each.threshold or found.threshold, each.accepted),
            ruled_out=rules_out_slowdown(each, found.threshold),
        )
        for each in own
    ]
    return Outcome(
        points,
        {each.key: each for each in suspects},
        problems,
        rows={_row(cells[new]) for old, new in found.groups if cells[old].status == cells[new].status == "ok"},
        benchmarks={each.benchmark for each in found.results},
        exercised=found.exercised or {},
        ran_the_change=not is_unexercised(found),
    )
