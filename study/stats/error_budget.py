"""A report may raise a false alarm 5% of the time. This module alone decides who may spend how much of that.

The budget is divided among a run's jobs, between the matrix and a search, between speed and everything else, among the
comparisons, and last among the counts of rounds at which a comparison may stop.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass

FALSE_ALARMS = 0.05
# For memory and for the parts of a call. Speed has the rest.
MEMORY_SHARE = 0.1
# For the changes along the other axes of a matrix.
EFFECTS_SHARE = 0.1
# The geometric means of the benchmarks may err this often, beside all that. Earlier releases did not judge them.
WHOLE_ALARMS = 0.005
# The nth comparison that a search asks for gets PATIENCE / ((n + PATIENCE - 1)(n + PATIENCE)), which sums to one.
PATIENCE = 5

# How often a change of just the threshold may be called `same`. That is no false alarm, so each comparison has it.
MISSED_CHANGES = 0.05
# Looks share most of their rounds, so they err together, and the sum of their error rates is far above the rate of a
# run. With this factor on each, a simulated run of 1,000 rounds errs in 4.3%.
LOOKS_OVERLAP = 2.5

# A change can be found from the first of these counts of rounds on, and `same` from the second.
FIRST_LOOK, MIN_ROUNDS = 3, 6
# With this many, a slowdown of one process in seven shows in nine runs of ten.
SURE_ROUNDS = 15
MOST_ROUNDS = 1000
# Method 3 checks after every round. The nth check may use an error rate times one of these factors over the root of n.
# Successive checks use the same data, so by simulation all of them together stay within that rate.
ALARM_LOOK, INTERVAL_LOOK = 0.2, 0.4
# Most of a comparison's part is spent at these counts of rounds: by method 2, and by method 1.
EARLY_LOOKS = {3: 0.04, 4: 0.05, 5: 0.05, 6: 0.11, 7: 0.06, 8: 0.08, 9: 0.04, 10: 0.07, 12: 0.07, 15: 0.07}
EARLY_LOOKS |= {19: 0.05, 24: 0.04, 31: 0.03, 40: 0.03, 56: 0.03}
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
    method: int = 1

    @property
    def _half(self) -> float:
        """With a search, the matrix has one half of what the effects leave, and the search the other."""
        whole = FALSE_ALARMS * (1 - EFFECTS_SHARE) if self.method > 1 else FALSE_ALARMS
        return whole / 2 if self.has_search else whole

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


def for_whole(pairs: int) -> float:
    return WHOLE_ALARMS / max(1, pairs)


def job_share(own_pairs: int, all_pairs: int) -> float:
    return max(1, own_pairs) / max(1, all_pairs)


def for_either_timing(alpha: float) -> float:
    """Long calls are judged on their plain rounds or on their sliced ones, so each series gets half."""
    return alpha / 2


def for_alarm(alpha: float, rounds: int) -> float:
    """What each of method 3's two views may spend on a false alarm after this many rounds."""
    return alpha * ALARM_LOOK / math.sqrt(rounds) / 2


def for_interval(rounds: int) -> float:
    """The error rate of method 3's interval after this many rounds. Each of its two ends has half."""
    return 2 * MISSED_CHANGES * INTERVAL_LOOK / math.sqrt(rounds)


def share(rounds: int, looks: Mapping[int, float] = LOOKS) -> float:
    """The part of a comparison's error rate that a verdict after this many rounds may spend.

    The shares of all counts sum to less than one. So a run may stop anywhere, and go on another day.
    """
    everywhere = OTHER_COUNTS * (min(looks) - 1) / (rounds * (rounds - 1))
    look, rest = divmod(rounds, LATER_LOOKS_APART)
    later = LATER_LOOKS / (look * (look - 1)) if look > 1 and not rest else 0.0
    return everywhere + later + looks.get(rounds, 0.0)


def for_estimator(alpha: float, rounds: int) -> float:
    """What each of method 1's two estimators may spend after this many rounds."""
    return alpha * share(rounds) / 2


def for_change(alpha: float, rounds: int) -> float:
    """The same for method 2."""
    return alpha * share(rounds, EARLY_LOOKS) / 2


def for_same(rounds: int) -> float:
    """The error rate of the interval that must lie within the threshold. Only one of its two ends can be wrong."""
    return 2 * MISSED_CHANGES * LOOKS_OVERLAP * share(rounds, EARLY_LOOKS)


def for_same_mean(rounds: int) -> float:
    """The same for the mean's interval. Its limit is wider, and a change that large must be missed more seldom."""
    return for_same(rounds) / 2
