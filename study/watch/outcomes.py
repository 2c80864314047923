"""From a run's findings to what the watcher needs of them."""

from collections.abc import Iterator
from dataclasses import replace

from bumpbench.matrix.sides import ROW
from bumpbench.study.model import MEMORY, CellState, Comparison, Findings, Overall
from bumpbench.study.results.answer import RED, Answer, answer
from bumpbench.study.results.coverage import Coverage, coverage
from bumpbench.study.results.doubts import needs_much_more_memory, rules_out_slowdown
from bumpbench.study.results.outcomes import Kind

from .alerts import Outcome
from .model import Finding, Key, Point

# Stands for the benchmark in a finding of broken tests.
SUITE = "the test suite"
UNBOUNDED = {
    Kind.LOOKS_SLOWER: "looks slower, but has no verdict",
    Kind.MAY_LEAK: "may leak",
    Kind.WHOLE_NOT_BOUNDED: "has not ruled out its threshold",
    Kind.PART_NOT_BOUNDED: "has not ruled out five times its threshold",
}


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


def _beside_speed(found: Findings, said: Answer, with_memory: bool) -> Iterator[Finding]:
    """The other ways in which an answer can be red. With `with_memory`, more memory counts as a slowdown."""
    rows = {cell.id: _row(cell) for cell in found.cells}
    for each in said.subjects(Comparison, Kind.LEAKS):
        yield Finding("leak", rows[each.candidate], each.benchmark, certain=False)
    for each in () if with_memory else said.subjects(Comparison, Kind.MUCH_MORE_MEMORY):
        yield Finding("memory", rows[each.candidate], each.benchmark, each.metric, {}, False, each.cost_ratio)
    for whole in said.subjects(Overall, Kind.SLOWER):
        yield Finding("overall", rows[whole.candidate], "", "", {}, False, whole.cost_ratio, whole.low, whole.high)
    if found.tests and (broken := found.tests.broken):
        who = f"{broken[0]} and {len(broken) - 1} more pass" if broken[1:] else f"{broken[0]} passes"
        for _, new in found.groups:
            yield Finding("broken", rows[new], SUITE, certain=False, detail=f"{who} only with the pinned versions")


def _absent(found: Findings, said: Answer) -> Iterator[Key]:
    rows = {cell.id: _row(cell) for cell in found.cells}
    for each in found.comparisons:
        if each.metric == "time" and each.confirmed and each.high and not each.growth:
            yield "leak", rows[each.candidate], each.benchmark, ""
        if each.metric in MEMORY and each.high and not needs_much_more_memory(each, found.memory_threshold):
            yield "memory", rows[each.candidate], each.benchmark, each.metric
    yield from (("overall", rows[each.candidate], "", "") for each in said.subjects(Overall, Kind.RULED_OUT))
    if found.tests and not said.has([Kind.BREAKS_TESTS, Kind.TESTS_CANNOT_RUN, Kind.ONLY_A_SAMPLE]):
        yield from (("broken", rows[new], SUITE, "") for _, new in found.groups)


def _unbounded(found: Findings, said: Answer) -> Iterator[tuple[Key, str]]:
    rows = {cell.id: _row(cell) for cell in found.cells}
    for kind, words in UNBOUNDED.items():
        for each in said.subjects(Comparison, kind):
            if kind == Kind.MAY_LEAK:
                yield ("leak", rows[each.candidate], each.benchmark, ""), f"{each.benchmark} {words}"
            elif each.high:  # without an interval it is not judged at all
                yield ("slower", rows[each.candidate], each.benchmark, each.metric), f"{each.benchmark} {words}"
            elif each.scope != "benchmark":
                yield ("slower", rows[each.candidate], each.benchmark, each.metric), f"{each.benchmark} has no interval"
        for whole in said.subjects(Overall, kind):
            yield ("overall", rows[whole.candidate], "", ""), f"the geometric mean {words}"


def _problems(found: Findings, said: Answer, covered: Coverage, explained: set[tuple[str, str]]) -> list[str]:
    """What could not be judged, unless a broken release in `explained` says why."""
    rows = {cell.id: _row(cell) for cell in found.cells}
    problems = [
        f"{gap.benchmark} was not judged ({gap.reason})"
        for gap in covered.gaps
        if gap.kind != "expected" and explained.isdisjoint((rows[gap.candidate], name) for name in ("", gap.benchmark))
    ]
    problems += [f"{name} began and did not end" for name in (found.tests.unfinished if found.tests else ())]
    # What would be 3 for a run is never 0 for a night.
    if set(said.obstacles) - RED.keys() - UNBOUNDED.keys() and not (problems or explained):
        reasons = [found.tests.obstacle] if found.tests else []
        reasons += [each.reason for each in found.cells] + [each.reason for each in found.results]
        why = next(filter(None, reasons), "too few tests pass" if found.tests else "no benchmark ran")
        problems.append(f"{'Not everything' if covered.judged else 'Nothing'} was judged ({why})")
    return problems


def outcome_of(found: Findings, with_memory: bool) -> Outcome:
    cells, pairs = {cell.id: cell for cell in found.cells}, set(found.groups)
    # The comparisons of a search do not count.
    found = replace(found, comparisons=tuple(c for c in found.comparisons if (c.baseline, c.candidate) in pairs))
    own = [each for each in found.comparisons if each.decisive or (with_memory and each.metric in MEMORY)]
    covered = coverage(found)
    said = answer(found, covered)
    suspects = [each for old, new in found.groups for each in _failures(found, cells[old], cells[new])]
    problems = _problems(found, said, covered, {(each.row, each.benchmark) for each in suspects})
    suspects += [each for comparison in own for each in _changes(found, comparison, cells[comparison.candidate])]
    suspects += _beside_speed(found, said, with_memory)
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
        benchmarks={each.benchmark for each in found.results} | ({SUITE} if found.tests else set()),
        exercised=found.exercised or {},
        ran_the_change=not said.has([Kind.NOT_EXERCISED]),
        unbounded=dict(_unbounded(found, said)),
        absent=set(_absent(found, said)),
    )
