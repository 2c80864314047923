"""How long bumpbench takes over things that no option sets."""

import os
from dataclasses import dataclass


@dataclass(frozen=True)
class Pace:
    """In seconds. The first four are for each side, where the benchmark's share of the budget allows."""

    trial_warm_up: float = 0.25
    # A round has its fewest turns if they fit in the brief time. The long one should meet rare slow calls.
    brief_round: float = 0.05
    long_round: float = 0.2
    control: float = 1.2
    # Where a round starts within this time, a cleared comparison goes on to more rounds.
    cheap_start: float = 1.0
    # All the trials of `init`.
    init_trials: float = 150
    # Before each further try of a download.
    retry_pauses: tuple[float, ...] = (1, 5)


# It finds only large changes, and is for testing bumpbench itself.
HURRIED = Pace(0.03, 0.01, 0.01, 0.08, cheap_start=0.0, init_trials=20, retry_pauses=(0.01, 0.01))


def pace() -> Pace:
    return HURRIED if os.environ.get("BUMPBENCH_PACE") == "hurried" else Pace()
