"""What was not judged or not measured, in words."""

from collections.abc import Iterator, Sequence

from bumpbench.study.model import Findings
from bumpbench.study.results.coverage import Gap

from .figures import counted, listed
from .tables import Layout, label

NAMES_SHOWN = 4
LONGEST_REASON = 160


def shortened(reason: str) -> str:
    """On one line, and without a full stop."""
    text = " ".join(reason.split()).rstrip(".")
    return f"{text[:LONGEST_REASON].rstrip()}…" if len(text) > LONGEST_REASON else text


def _gap_words(layout: Layout, gaps: Sequence[Gap]) -> str:
    """Names the cells if no benchmark was judged in them, and otherwise the benchmarks."""
    judged = {each.candidate for each in layout.coverage.judged}
    names: dict[str, None] = {}
    for gap in gaps:
        cell = layout.cells[gap.candidate]
        place = layout.place(cell)
        if place and (gap.baseline == gap.candidate or (judged and cell.id not in judged)):
            names[place] = None
        else:
            names[f"{gap.benchmark} ({place})" if place and judged else gap.benchmark] = None
    reasons = {gap.reason for gap in gaps}
    reason = shortened(reasons.pop()) if len(reasons) == 1 else ""
    return listed(list(names), NAMES_SHOWN) + (f" ({reason})" if reason else "")


def _not_judged(layout: Layout) -> Iterator[str]:
    gaps = layout.coverage.gaps
    if layout.only_single_figures:
        gaps = tuple(gap for gap in gaps if gap.kind != "single_figures")
    by_kind: dict[str, list[Gap]] = {}
    for gap in gaps:
        if gap.kind != "expected":
            by_kind.setdefault(gap.kind, []).append(gap)
    if by_kind:
        yield f"Not judged: {'; '.join(_gap_words(layout, some) for some in by_kind.values())}."
    if expected := [gap for gap in gaps if gap.kind == "expected"]:
        yield f"Left out: {_gap_words(layout, expected)}."


def _troubles(layout: Layout, gaps: Sequence[Gap]) -> Iterator[str]:
    findings, shown = layout.findings, layout.cells.keys() - _commits_tried(layout.findings)
    for status in dict.fromkeys(cell.status for cell in findings.cells if cell.status != "ok" and cell.id in shown):
        cells = [label(cell) for cell in findings.cells if cell.status == status and cell.id in shown]
        names = f": {cells[0]}" if len(cells) == 1 and not gaps else ""
        yield f"{counted(len(cells), 'cell')} {'mismatched' if status == 'mismatch' else status}{names}."
    if broken := {each.cell for each in findings.results if each.status == "failed"} - shown:
        yield f"The search stepped around {counted(len(broken), 'commit')} that did not build or run."
    unmeasured = [r for r in findings.results if r.status != "ok" and layout.cells[r.cell].status == "ok"]
    unmeasured = [each for each in unmeasured if each.cell in shown]
    if failed := {result.benchmark for result in unmeasured if result.status == "failed"}:
        yield f"{counted(len(failed), 'benchmark')} failed."
    named = {gap.benchmark for gap in gaps}
    if skipped := [each for each in unmeasured if each.status == "skipped" and each.benchmark not in named]:
        reasons = {each.reason for each in skipped}
        why = f": {reasons.pop()}" if len(reasons) == 1 else ""
        yield f"{counted(len({each.benchmark for each in skipped}), 'benchmark')} skipped{why}."


def _commits_tried(findings: Findings) -> set[str]:
    """The cells that a search over commits added."""
    searches = [*findings.histories, *(origin.commits for blame in findings.blames for origin in blame.origins)]
    ends = tuple(level.release[:10] for each in searches if each and each.repository for level in each.levels)
    own = {cell for group in findings.groups for cell in group}
    return {cell.id for cell in findings.cells if cell.id.endswith(ends)} - own


def gap_sentences(layout: Layout) -> Iterator[str]:
    gaps = () if layout.findings.histories else layout.coverage.gaps
    if gaps:
        yield from _not_judged(layout)
    yield from _troubles(layout, gaps)
