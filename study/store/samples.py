"""What the ledger makes of a round's record."""

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from bumpbench.study.model import FIRST_CALL, MEMORY, TIME
from bumpbench.study.stats.growth import Series

from .records import RoundSide


@dataclass(frozen=True)
class RoundSummary:
    """What the ledger keeps of a round besides its samples."""

    elapsed: float
    schedule: str
    why_processes: str | None
    quick: bool
    place: str | None
    # Summed over all its turns.
    wall: float
    waited: float
    # For a sliced round, by cell: the seconds of each call before other processes' time was taken off.
    running: Mapping[str, Sequence[float]]
    control: bool = False
    shared_process: bool = False
    start_seconds: float = 0.0
    pass_number: int | None = None

    @property
    def is_ordinary(self) -> bool:
        return not self.quick and not self.control

    @property
    def sliced(self) -> bool:
        return self.schedule == "slices"


def series_of(side: RoundSide, aside: set[int]) -> dict[str, tuple[float, ...]]:
    """By metric, the values of one side of a round."""
    turns = zip(side.seconds, side.waited, strict=True)
    by_turn = {TIME.name: list(enumerate(max(seconds - waited, 1e-9) / side.calls for seconds, waited in turns))}
    by_turn |= {name: list(enumerate(map(statistics.fmean, read))) for name, read in side.metrics.items()}
    by_turn |= {name: [(turn, max(seconds, 1e-9)) for turn, seconds in parts] for name, parts in side.parts.items()}
    series = {name: tuple(value for turn, value in values if turn not in aside) for name, values in by_turn.items()}
    once = zip((FIRST_CALL.name, *MEMORY), (side.first_call, side.peak_memory, side.gpu_memory), strict=True)
    return series | {name: (value,) for name, value in once if value}


def course_of(side: RoundSide) -> Series:
    """After each turn of a control: the calls so far, the seconds of one, and the bytes held."""
    turns = enumerate(zip(side.seconds, side.waited, side.resident, strict=False), 1)
    return [(side.calls_before + n * side.calls, (took - lost) / side.calls, held) for n, (took, lost, held) in turns]
