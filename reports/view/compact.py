"""The sections of many benchmarks as one table."""

from collections.abc import Sequence

from .blocks import Entry, Table
from .figures import ABSENT, factor
from .rows import Row
from .tables import Layout, Section

# With more sections than this, and few rows in each, a table for each benchmark is mostly headings.
MANY_SECTIONS, SECTIONS_TO_A_ROW = 12, 4


def is_wanted(layout: Layout) -> bool:
    return len(layout.sections()) > max(MANY_SECTIONS, SECTIONS_TO_A_ROW * len(layout.pairs))


def _order(row: Row, verdict: Entry) -> tuple[int, float]:
    """Slowdowns, other outputs and gains; then failures and what is open; then the rest. The largest first in each."""
    ranks = {"slower": 0, "accepted": 2, "faster": 3, "failed": 4, "mismatch": 4, "inconclusive": 5}
    ranks |= {"not slower": 7, "same": 8}
    rank = ranks.get(verdict.meaning, 6)
    return min(rank, 1) if verdict.output_differs else rank, -factor(row.comparison.cost_ratio if row.comparison else 1)


def table(layout: Layout, sections: Sequence[Section]) -> Table:
    """Every row of the sections, changes first, with a unit on each figure."""
    first = len(layout.row_axes)
    compared = any(row.old for section in sections for row in section.rows)
    rows = []
    for section in sections:
        for row, entries in zip(section.rows, section.table.rows, strict=True):
            *figures, verdict = entries[first:]
            figures[:2] = [text if text == ABSENT else f"{text} {section.unit}" for text in figures[:2]]
            padding = [ABSENT] * (4 - len(figures)) if compared else []
            rows.append(
                (_order(row, Entry.of(verdict)), [section.title, *entries[:first], *figures, *padding, verdict])
            )
    columns = ["new", "old", "difference", "interval", "verdict"] if compared else ["value", "status"]
    body = [entries for _, entries in sorted(rows, key=lambda item: item[0])]
    return Table(["benchmark", *layout.row_axes, *columns], body, range(first + 1, first + len(columns)))
