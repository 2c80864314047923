"""What an importer makes of a file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace


@dataclass(frozen=True)
class Series:
    """The repeats of one figure, as the file has them."""

    benchmark: str
    metric: str
    unit: str
    values: Sequence[float]
    axes: Mapping[str, str] = field(default_factory=dict)
    # The process that gave each value. One process is one repeat; without this, each value is a repeat.
    rounds: Sequence[int] | None = None
    # None leaves the direction to the unit.
    higher_is_better: bool | None = None
    # Shown beside the benchmark's time, and ignored by --check.
    part: bool = False
    settings: Mapping[str, object] = field(default_factory=dict)
    # Why there are no values.
    status: str = "skipped"
    reason: str | None = None


@dataclass(frozen=True)
class Reading:
    series: Sequence[Series]
    machine: str | None = None
    # A better name than the file's.
    name: str | None = None
    notes: Sequence[str] = ()


def joined(tables: Mapping[str, Reading], axis: str) -> Reading:
    """The tables of one file, by name. If two have a figure for the same thing, their names become an axis."""
    things = [{(each.benchmark, each.metric, *each.axes.items()) for each in table.series} for table in tables.values()]
    collide = len(set().union(*things)) < sum(map(len, things))
    series = []
    for name, table in tables.items():
        for each in table.series:
            # The last axis is the one that is compared by default, and a table's own comes before its name.
            series.append(replace(each, axes={axis: name, **each.axes}) if collide else each)
    return Reading(series, notes=[note for table in tables.values() for note in table.notes])


def from_one_process(series: Sequence[Series]) -> list[Series]:
    """Those that have values. The values of one process share its luck, so together they are one repeat."""
    return [replace(each, rounds=[0] * len(each.values)) for each in series if each.values]
