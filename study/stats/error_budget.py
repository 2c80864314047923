"""A report may raise a false alarm 5% of the time. This module alone decides who may spend how much of that.

The budget is divided among a run's jobs, between the matrix and a search, between speed and everything else, among the
comparisons, and last among the counts of rounds at which a comparison may stop.
"""

from dataclasses import dataclass

FALSE_ALARMS = 0.05
# For memory and for the parts of a call. Speed has the rest.
MEMORY_SHARE = 0.1
# For the changes along the other axes of a matrix.
EFFECTS_SHARE = 0.1
# The nth comparison that a search asks for gets PATIENCE / ((n + PATIENCE - 1)(n + PATIENCE)), which sums to one.
PATIENCE = 5

MIN_ROUNDS = 6
# Most of a comparison's part is spent at these counts of rounds.
LOOKS = {6: 0.12, 8: 0.08, 10: 0.10, 13: 0.10, 16: 0.10, 20: 0.08, 26: 0.08, 32: 0.06, 40: 0.06, 56: 0.04}
LATER_LOOKS, LATER_LOOKS_APART = 0.08, 40  # at 80, 120, ...
OTHER_COUNTS = 0.10


@dataclass(frozen=True)
class ErrorBudget:
    """Each method gives the error rate of one comparison."""

    # How many comparisons of speed the matrix has, and how many of memory and of the parts of a call.
    speeds: int
    others: int = 0
    has_search: bool = False
    # A job sees only its own group, and gets that group's share.
    job_share: float = 1.0

    @property
    def _half(self) -> float:
        """With a search, the matrix has one half of the budget and the search the other."""
        return FALSE_ALARMS / 2 if self.has_search else FALSE_ALARMS

    def for_speed(self) -> float:
        return self._half * self.job_share * (1 - MEMORY_SHARE) / max(1, self.speeds)

    def for_other(self) -> float:
        return self._half * self.job_share * MEMORY_SHARE / max(1, self.others)

    def for_effect(self, count: int) -> float:
        return FALSE_ALARMS * EFFECTS_SHARE / max(1, count)

    def for_search(self, place: int, metrics: int) -> float:
        """For one of the `metrics` of the comparison that a search asked for in that place, counted from 1."""
        return self._half * PATIENCE / ((place + PATIENCE - 1) * (place + PATIENCE)) / max(1, metrics)


def for_unpaired(comparisons: int) -> float:
    """The error rate of each of that many comparisons whose sides were not measured in turns."""
    return FALSE_ALARMS / max(1, comparisons)


def job_share(own_pairs: int, all_pairs: int) -> float:
    return max(1, own_pairs) / max(1, all_pairs)


def share(rounds: int) -> float:
    """The part of a comparison's error rate that a verdict after this many rounds may spend.

    The shares of all counts sum to less than one. So a run may stop anywhere, and go on another day.
    """
    everywhere = OTHER_COUNTS * (MIN_ROUNDS - 1) / (rounds * (rounds - 1))
    look, rest = divmod(rounds, LATER_LOOKS_APART)
    later = LATER_LOOKS / (look * (look - 1)) if look > 1 and not rest else 0.0
    return everywhere + later + LOOKS.get(rounds, 0.0)


def for_estimator(alpha: float, rounds: int) -> float:
    """What each of a comparison's two estimators may spend after this many rounds."""
    return alpha * share(rounds) / 2
