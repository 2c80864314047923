"""What a benchmark's rounds so far say about its costs and its noise."""

import itertools
import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from bumpbench.study.judge.pairing import Pairing
from bumpbench.study.stats.error_budget import FIRST_LOOK

# Between processes: the noise that is assumed until there are enough rounds to tell, and the least that is believed.
USUAL_SPREAD, LEAST_SPREAD = 0.015, 0.007
# The latest rounds stand for all.
RECENT = 8


@dataclass(frozen=True)
class Estimates:
    # What a round costs besides its turns, in seconds.
    start: float
    # Standard deviations of the logarithm of the ratio: that of one pair of turns, and that which processes add.
    call_noise: float = USUAL_SPREAD
    process_noise: float = USUAL_SPREAD
    # Whether some calls may be much slower than the rest. That holds until the first rounds have shown otherwise.
    uneven: bool = True


def _call_noise(pairing: Pairing, numbers: Sequence[int]) -> float:
    """As it reaches a round's median, which is a quarter noisier than the mean of normal values."""
    deviations = []
    for number in numbers:
        pairs = zip(*(pairing.costs(cell, number) for cell in pairing.cells), strict=True)
        changes = [math.log(new / old) for old, new in pairs]
        deviations += [abs(after - before) for before, after in itertools.pairwise(changes)]
    return 1.25 * statistics.median(deviations) / 0.954 if deviations else USUAL_SPREAD


def estimates(pairing: Pairing, start: float) -> Estimates:
    numbers = pairing.rounds()
    call_noise, rounds = _call_noise(pairing, numbers[-RECENT:]), pairing.evidence(numbers)
    if len(rounds) < FIRST_LOOK:
        return Estimates(start, call_noise)
    # Short rounds differ by their calls' noise. Blaming the processes for that would make the rounds shorter still.
    of_calls = statistics.fmean(call_noise**2 / len(pairing.costs(pairing.old, number)) for number in numbers)
    of_processes = max(statistics.variance(each.paired for each in rounds) - of_calls, LEAST_SPREAD**2)
    gaps = [each.mean - each.paired for each in rounds]
    gap, error = abs(statistics.fmean(gaps)), statistics.stdev(gaps) / math.sqrt(len(gaps))
    return Estimates(start, call_noise, math.sqrt(of_processes), uneven=gap - error > pairing.threshold / 2)
