"""What an importer makes of a file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field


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
