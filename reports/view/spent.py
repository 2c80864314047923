"""Where the time went, as a table by package."""

from collections.abc import Iterator, Sequence

from bumpbench.study.explanations import COLLECTOR, WAITING, Spent

from .blocks import Part, Table
from .figures import listed, scale_for, with_unit
from .kinds import place

ROWS = 6
NAMES = {"": "your own code", COLLECTOR: "the garbage collector", WAITING: "waiting", "python": "Python itself"}


def name_of(row: Spent) -> str:
    return NAMES.get(row.owner, row.owner)


def functions_of(row: Spent) -> str:
    """Those with a notable part of its rise."""
    notable = [(site, gain) for site, gain in row.functions if gain >= row.functions[0][1] / 10]
    return listed([f"{place(site)} +{with_unit(gain, 's', 2)}" for site, gain in notable])


def spent_parts(spent: Sequence[Spent]) -> Iterator[Part]:
    if not spent:
        return
    whole = max(sum(each.seconds[side] for each in spent) for side in (0, 1))
    notable = [each for each in spent if max(each.seconds) >= whole / 100]
    shown = sorted(sorted(notable, key=lambda each: -abs(each.gain))[:ROWS], key=lambda each: -each.gain)
    scale = scale_for("s", [whole / 10])

    def row(name: str, some: Sequence[Spent]) -> list[str]:
        old, new = (sum(each.seconds[side] for each in some) / scale.size for side in (0, 1))
        digits = 1 if whole / scale.size < 100 else 0
        return [name, f"{old:,.{digits}f}", f"{new:,.{digits}f}", f"{new - old:+z,.{digits}f}".replace("-", "−")]

    rows = [row(name_of(each) + " (changed)" * each.changed, [each]) for each in shown]
    rows += [row("the rest", rest)] if (rest := [each for each in spent if each not in shown]) else []
    columns = ["where the time went", *(f"{name} ({scale.unit})" for name in ("old", "new", "difference"))]
    yield Table(columns, [*rows, row("in all", spent)], (1, 2, 3))
    if spent[0].gain > 0 and spent[0].functions:
        yield f"The largest rise is in {name_of(spent[0])}, from {functions_of(spent[0])}."
