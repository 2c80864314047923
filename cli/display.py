"""What the terminal shows: progress on standard error, tables on standard output."""

import sys
import textwrap
import time
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table as Grid
from rich.text import Text

from bumpbench.reports.view.blocks import Entry, Listing, Table
from bumpbench.reports.view.figures import duration
from bumpbench.study.progress import Progress

if TYPE_CHECKING:
    from bumpbench.reports.view.diff import Diff
    from bumpbench.reports.view.overview import Overview
    from bumpbench.reports.view.tables import Layout
    from bumpbench.study.watch.model import Night

SECONDS_BETWEEN_LINES = 15  # in a log, where a line cannot be redrawn
# The most lines after the diff table; and where there are more, the rows of each table and the notes that are shown.
SCREENFUL, SHORT_TABLE, FEW = 40, 12, 3
STYLES = {"slower": "bold red", "faster": "green", "inconclusive": "yellow", "failed": "red", "mismatch": "red"}
STYLES |= {"more": STYLES["slower"], "less": STYLES["faster"]}


def console(stderr: bool = False) -> Console:
    # A pipe has no width to fit, and rich would assume 80 columns.
    width = None if (sys.stderr if stderr else sys.stdout).isatty() else 200
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False, width=width)


class TerminalProgress(Progress):
    """Draws only when told to: a refreshing thread would take CPU from the measurement."""

    def __init__(self) -> None:
        self.console = console(stderr=True)
        self.live = Live(console=self.console, auto_refresh=False, transient=True)
        self.stage, self.since, self.printed = "", 0.0, 0.0
        self.seen: set[str] = set()

    def say(self, text: str) -> None:
        self.console.print(text, soft_wrap=True)

    def show(self, stage: str, done: float, total: float, detail: str = "", seconds_left: float | None = None) -> None:
        now, is_new = time.monotonic(), stage != self.stage
        if not total:
            return
        if is_new:
            self.stage, self.since = stage, now
        if seconds_left is None and done:
            seconds_left = (now - self.since) / done * (total - done)
        left = f"about {duration(seconds_left)} left" if seconds_left and done < total else ""
        count = f"{done:g} of {total:g} done" if total > 1 else ""
        words = ", ".join(filter(None, (count, detail, left)))
        if self.console.is_terminal:
            line = Grid.grid(padding=(0, 1))
            line.add_row(stage, ProgressBar(total, done, width=20), Text(words, no_wrap=True, overflow="ellipsis"))
            self.live.start()
            self.live.update(line, refresh=True)
        elif stage not in self.seen or now - self.printed > SECONDS_BETWEEN_LINES:
            self.printed = now
            self.seen.add(stage)
            self.say(f"{stage}: {words}" if words else stage)

    def close(self) -> None:
        self.live.stop()


def _table_lines(table: Table, most_rows: int | None = None) -> list[str]:
    screen, rows = console(), table.rows[:most_rows]
    widths = [max(map(len, column)) for column in zip(table.columns, *rows, strict=True)]
    is_tight = sum(widths) + 3 * len(widths) > screen.width
    grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=is_tight)
    for index, column in enumerate(table.columns):
        numeric = index in table.numeric
        if is_tight and numeric:  # a long heading wraps, and leaves the room to the names
            column = textwrap.fill(column, max([1, *(len(row[index]) for row in rows)]), break_long_words=False)
        is_whole = numeric or (index == 0 and widths[0] < screen.width / 4)
        grid.add_column(column, justify="right" if numeric else "left", no_wrap=is_whole, overflow="fold")
    for row in rows:
        grid.add_row(*(Text(entry, style=STYLES.get(Entry.of(entry).meaning, "")) for entry in row))
    with screen.capture() as drawn:
        screen.print(grid)
    lines = [line.rstrip() for line in drawn.get().splitlines()]
    left_out = len(table.rows) - len(rows)
    return [*lines, f"… and {left_out} more in the report"] if left_out else lines


def print_table(columns: Sequence[str], rows: Sequence[Sequence[str]], numeric: Sequence[int] = ()) -> None:
    print("\n".join(_table_lines(Table(columns, rows, numeric))))


def _styled(text: str, style: str) -> str:
    screen = console()
    with screen.capture() as drawn:
        screen.print(text, style=style, soft_wrap=True, end="")
    return drawn.get()


def _first(lines: Sequence[str], most: int | None) -> list[str]:
    if most is None or len(lines) <= most + 1:
        return list(lines)
    return [*lines[:most], f"… and {len(lines) - most} more in the report"]


def _diff_lines(diff: "Diff") -> Iterator[str]:
    for section in diff.sections:
        yield from ("", _styled(section.title, "bold") + (f" ({section.legend})" if section.legend else ""))
        if section.settings:
            yield _styled(section.settings, "dim")
        yield from _table_lines(section.table)
        if section.parts.rows and any(Entry.of(row[-1]).changed for row in section.table.rows):  # they explain it
            yield from ("", *_table_lines(section.parts))
        yield from (_styled(note, "dim") for note in section.notes)
    if diff.table.rows:
        yield from ("", *_table_lines(diff.table))
        yield from (_styled(note, "dim") for note in (diff.caption, *_first(diff.notes, 2 * FEW)) if note)


def _answer_lines(layout: "Layout", most_rows: int | None) -> Iterator[str]:
    for block in (block for block in layout.blocks if block.parts):
        yield from ("", _styled(block.title, "bold"))
        for part in block.parts:
            if isinstance(part, Table):
                yield from (*_table_lines(part, most_rows), "")
            elif isinstance(part, str):
                yield _styled(part, "dim")
            elif isinstance(part, Listing) and part.path:
                yield _styled(f"{part.caption}: {part.path}, in the run folder", "dim")


def _further_lines(layout: "Layout", top: "Overview", short: bool) -> list[str]:
    """What follows the diff table. `short` has a few lines of each part."""
    few, lines = (FEW if short else None), list[str]()
    if top.effects.rows:
        lines += ["", _styled("Along the other axes", "bold"), *_table_lines(top.effects, FEW + 1)]
    lines += _first(list(_answer_lines(layout, SHORT_TABLE if short else None)), 2 * SHORT_TABLE if short else None)
    problems = [
        f"{each.cell}{f', {each.benchmark}' if each.benchmark else ''}: {each.status}: {each.reason}"
        + (f" (see {each.log})" if each.log else "")
        for each in layout.problem_list()
    ]
    if problems:
        lines += ["", _styled("Not measured", "bold"), *_first(problems, few)]
    if (tests := layout.findings.tests) and tests.broken:
        lines += ["", _styled("Broken by the upgrade", "bold"), *_first(tests.broken, few)]
    notes = [*layout.findings.notes, *top.confined, *layout.caveats()]
    if not top.is_quiet:
        notes += [f"{section.title}: {note}" for section in top.diff.annotated for note in section.notes]
    remarks = filter(None, ("" if top.diff.overall else top.mean, top.outputs, top.basis))
    return [*lines, "", *_first(notes, FEW if top.is_quiet else few), *remarks]


def print_report(layout: "Layout") -> None:
    """The answer, the diff table, and at most a screenful of the rest."""
    from bumpbench.reports.view.overview import overview

    top = overview(layout)
    further = _further_lines(layout, top, short=False)
    if len(further) > SCREENFUL:
        further = _further_lines(layout, top, short=True)
    answer = _styled(top.first_line, "bold")
    lines = [*filter(None, (answer, top.details)), *_diff_lines(top.diff), *further]
    print("\n".join(["", _styled(layout.findings.title, "bold"), *lines]))
    if len(lines) > SCREENFUL:  # the answer has scrolled away
        print(answer)


def print_history(nights: Sequence["Night"]) -> None:
    from bumpbench.reports.view.nights import advice_table, conclusion

    print("\n" + _styled(nights[-1].title, "bold"))
    if (table := advice_table(nights)).rows:
        print("\n".join([*_table_lines(table, SHORT_TABLE), ""]))
    print("\n".join([*_first(nights[-1].notes, FEW), _styled(conclusion(nights), "bold")]))
