"""The diff table, which follows the answer in every report. Only a long one is cut."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from bumpbench.matrix.units import known_unit
from bumpbench.study.model import Comparison

from . import summary
from .blocks import Entry, Table
from .figures import ABSENT, factor, listed
from .rows import is_count
from .tables import Layout, Section

# A table with more rows than LONG shows its LISTED largest changes. A report holds MOST_ROWS, and the CSV file all.
LONG, LISTED, MOST_ROWS = 30, 15, 1000
# Of a test suite's rows, a report holds this many, or more if more have changed.
FEW_TESTS = 100
MOST_NOTES = 100
# Up to this many benchmarks of a matrix get a table each.
FEW_SECTIONS = 6
# Slowdowns, other outputs and gains; then failures and what is open; then the rest.
RANKS = {"slower": 0, "more": 0, "accepted": 2, "faster": 3, "less": 3, "failed": 4, "mismatch": 4, "inconclusive": 5}
RANKS |= {"not slower": 7, "same": 8}
DIFFERS, OTHER = 1, 6
SUITE_ORDER = ("time", "queries", "connections", "peak_memory")
DIRECTIONS = "A rate is better when higher, and all else when lower."


@dataclass(frozen=True)
class Line:
    """A row that stands on its own: it has its benchmark's name, and a unit on each figure."""

    name: str
    # The values of the axes that differ from row to row, and the same in words.
    axes: Sequence[str]
    place: str
    new: str
    old: str
    difference: str
    interval: str
    verdict: Entry
    comparison: Comparison | None = None
    section: Section | None = None

    @property
    def changed(self) -> bool:
        return self.verdict.changed

    @property
    def label(self) -> str:
        """The name, and which way is better where the unit does not tell."""
        if not self.section or self.section.higher_is_better == _is_rate(self.section.unit):
            return self.name
        return f"{self.name} ({'higher' if self.section.higher_is_better else 'lower'} is better)"


@dataclass(frozen=True)
class Diff:
    # A table for each benchmark. Empty if they share `table`.
    sections: Sequence[Section]
    table: Table
    caption: str
    # What a long table leaves out: the other changes, and the rows without one.
    more: Table
    unchanged: Table
    # The rows of all three tables, and how many more there are.
    lines: Sequence[Line]
    left_out: int
    overall: Sequence[Line]
    # What stands under `table`: the statements behind its counts, then the notes on its rows that changed.
    notes: Sequence[str]
    # The benchmarks that have no table of their own, and have settings, other notes or parts to show.
    annotated: Sequence[Section]


def _is_rate(unit: str) -> bool:
    return bool((known := known_unit(unit)) and known.higher_is_better)


def lines(layout: Layout) -> Iterator[Line]:
    first = len(layout.row_axes)
    for section in layout.sections():
        for row, entries in zip(section.rows, section.table.rows, strict=True):
            *figures, verdict = entries[first:]
            new, old, difference, interval = [*figures, ABSENT, ABSENT, ABSENT][:4]
            if not is_count(row.comparison):  # whose name is its unit
                new, old = (text if text == ABSENT else f"{text} {section.unit}" for text in (new, old))
            texts = section.title, entries[:first], layout.place(row.cell), new, old, difference, interval
            yield Line(*texts, Entry.of(verdict), row.comparison, section)


def worst_first(line: Line) -> tuple[int, float]:
    found, rank = line.comparison, RANKS.get(line.verdict.meaning, OTHER)
    if line.verdict.output_differs:
        rank = min(rank, DIFFERS)
    if found and found.scope in ("file", "test") and not line.changed:
        # Among thousands of tests the largest ratios are the noise of the shortest, so go by the seconds.
        return min(rank, OTHER), -abs(found.candidate_value - found.baseline_value)
    return rank, -factor(found.cost_ratio if found else 1)


def _place_in_suite(layout: Layout, line: Line) -> tuple[int, bool] | None:
    """The whole, start-up, queries, connections, memory. None for any other row."""
    section = line.section
    if not section or (scope := layout.suite_scopes.get(section.benchmark)) is None:
        return None
    return (SUITE_ORDER.index(section.metric) if section.metric in SUITE_ORDER else len(SUITE_ORDER)), scope != "suite"


def _overall(layout: Layout) -> Iterator[Line]:
    for mean in summary.means(layout):
        axes = [mean.cell.axes[axis] if mean.cell else "all" for axis in layout.row_axes]
        figures = ABSENT, ABSENT, mean.difference, mean.interval
        yield Line(summary.OVERALL, axes, "", *figures, Entry(mean.verdict, mean.verdict))


def _table(layout: Layout, some: Sequence[Line]) -> Table:
    labels = ["benchmark", *layout.row_axes]
    if not any(old for old, _ in layout.pairs):
        rows = [[line.label, *line.axes, line.new, line.verdict] for line in some]
        return Table([*labels, "value", "status"], rows, (len(labels),))
    rows = [[line.label, *line.axes, line.new, line.old, line.difference, line.interval, line.verdict] for line in some]
    return _trimmed(layout, Table([*labels, *layout.columns], rows, range(len(labels), len(labels) + 4)))


def _trimmed(layout: Layout, table: Table) -> Table:
    """Single figures have no interval and no verdict, so they need no columns for them."""
    if not layout.only_single_figures or table.columns[-1] != "verdict":
        return table
    if any(row[-2] != ABSENT or row[-1] not in ("inconclusive", ABSENT) for row in table.rows):
        return table
    return Table(table.columns[:-2], [row[:-2] for row in table.rows], table.numeric)


def _statements(ordered: Sequence[Line]) -> list[str]:
    names: dict[str, list[str]] = {}
    for line in sorted(ordered, key=lambda line: not line.changed):
        if (found := line.comparison) and is_count(found):
            name = f"{found.benchmark} ({line.place})" if line.place else found.benchmark
            for note in found.notes:
                names.setdefault(note, []).append(name)
    return [f"{listed(some, 2)}: {note}" for note, some in names.items()]


def diff(layout: Layout, every: Sequence[Line]) -> Diff:
    """`every` has all the lines, in the order of the benchmarks."""
    places = [(_place_in_suite(layout, line), line) for line in every]
    head = [line for _, line in sorted((item for item in places if item[0]), key=lambda item: item[0] or ())]
    rest = [line for place, line in places if not place]
    is_long = len(rest) > LONG
    if is_long or head:
        rest.sort(key=worst_first)
    most = min(MOST_ROWS, max(FEW_TESTS, sum(line.changed for line in rest))) if head else MOST_ROWS
    shown, hidden = (rest[:LISTED], rest[LISTED:most]) if is_long else (rest, [])
    overall = list(_overall(layout)) if is_long and not head else []
    sections = layout.sections()
    apart = not (is_long or head) and len(sections) <= (FEW_SECTIONS if layout.row_axes else 1)
    kept = [*head, *shown, *hidden]
    caption = [DIRECTIONS] if any(line.section and line.section.higher_is_better for line in kept) else []
    if is_long:
        which = f"{LISTED} largest changes" if any(line.comparison for line in shown) else f"first {LISTED}"
        caption.insert(0, f"These are the {which} of {len(rest):,} rows{', after the totals' if head else ''}.")
    own = {} if apart else {line.name: line.section for line in kept if line.section}
    notes = _statements([*head, *rest])
    for name in dict.fromkeys(line.name for line in (*head, *shown) if line.changed and not apart):
        notes += [f"{name}: {note}" for note in own[name].notes]
        own[name] = replace(own[name], notes=())
    return Diff(
        sections=[replace(each, table=_trimmed(layout, each.table)) for each in sections] if apart else [],
        table=_table(layout, [] if apart else [*head, *shown, *overall]),
        caption=" ".join(caption),
        more=_table(layout, [line for line in hidden if line.changed]),
        unchanged=_table(layout, [line for line in hidden if not line.changed]),
        lines=kept,
        left_out=len(every) - len(kept),
        overall=overall,
        notes=notes[:MOST_NOTES],
        annotated=[each for each in own.values() if each.settings or each.notes or each.parts.rows],
    )
