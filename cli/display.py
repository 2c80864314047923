"""What the terminal shows: progress on standard error, tables on standard output."""

import sys
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table as Grid
from rich.text import Text

from bumpbench.reports.view.blocks import Entry, Table
from bumpbench.reports.view.figures import duration
from bumpbench.study.progress import Progress

if TYPE_CHECKING:
    from bumpbench.reports.view.tables import Layout

SECONDS_BETWEEN_LINES = 15  # in a log, where a line cannot be redrawn
STYLES = {"slower": "bold red", "faster": "green", "inconclusive": "yellow", "failed": "red", "mismatch": "red"}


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


def print_table(columns: Sequence[str], rows: Sequence[Sequence[str]], numeric: Sequence[int] = ()) -> None:
    grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for index, column in enumerate(columns):
        grid.add_column(
            column, justify="right" if index in numeric else "left", no_wrap=index in numeric, overflow="fold"
        )
    for row in rows:
        grid.add_row(*(Text(entry, style=STYLES.get(Entry.of(entry).meaning, "")) for entry in row))
    screen = console()
    with screen.capture() as drawn:
        screen.print(grid)
    print("\n".join(line.rstrip() for line in drawn.get().splitlines()))


def print_report(layout: "Layout") -> None:
    from bumpbench.reports.view.conclusion import conclusion
    from bumpbench.reports.view.summary import geometric_mean

    screen = console()
    screen.print(f"\n{layout.findings.title}", style="bold")
    if sides := layout.sides():
        screen.print("Old is {}; new is {}.".format(*sides))
    for section in layout.sections():
        screen.print(Text.assemble("\n", (section.title, "bold"), f" ({section.legend})" if section.legend else ""))
        if section.settings:
            screen.print(section.settings, style="dim", soft_wrap=True)
        print_table(section.table.columns, section.table.rows, section.table.numeric)
        if section.parts.rows:
            print()
            print_table(section.parts.columns, section.parts.rows, section.parts.numeric)
        for note in section.notes:
            screen.print(note, style="dim", soft_wrap=True)
    for block in layout.blocks:
        if not block.parts:
            continue
        screen.print(f"\n{block.title}", style="bold")
        for part in block.parts:
            if isinstance(part, Table):
                print_table(part.columns, part.rows, part.numeric)
                print()
            elif isinstance(part, str):
                screen.print(part, style="dim", soft_wrap=True)
    if problems := layout.problem_list():
        screen.print("\nNot measured", style="bold")
    for each in problems:
        where = f"{each.cell}, {each.benchmark}" if each.benchmark else each.cell
        log = f" (see {each.log})" if each.log else ""
        screen.print(f"{where}: {each.status}: {each.reason}{log}", soft_wrap=True)
    screen.print()
    for note in layout.findings.notes:
        screen.print(note, soft_wrap=True)
    if mean := geometric_mean(layout):
        screen.print(mean, soft_wrap=True)
    screen.print(conclusion(layout), style="bold", soft_wrap=True)
