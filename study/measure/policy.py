"""What is measured next, and for how long. Pure functions; docs/method.md gives the reasons.

There is one rule: spend the next second where it most helps to answer whether anything got slower.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Protocol

from bumpbench.matrix.pace import pace
from bumpbench.study.stats.error_budget import FIRST_LOOK, MIN_ROUNDS

from .estimates import Estimates
from .plan import Plan

# Without a budget, a lone benchmark has a share of this many seconds, and one of n has this over the root of n.
# It gets MAX_ROUNDS even if they take longer than its share.
CHEAP_SECONDS, MAX_ROUNDS = 60, 40
FEW_TURNS, MOST_TURNS = 10, 200
# A pass should work for this many times as long as its imports take.
WORK_TO_IMPORTS = 2
# What an answer is worth where no changed code runs, beside one where only changed code does.
UNEXPOSED = 0.05


class Rank(IntEnum):
    """How much an answer helps."""

    SUSPECT = 0  # it looks slower, makes more calls, or computes something else
    UNTRIED = 1
    UNKNOWN = 2  # it has no interval yet, or it is open and spends time in changed code
    OPEN = 3  # it stands between the run and green
    UNDECIDED = 4  # it allows green, but has no verdict of its own
    CLEARED = 5  # it is not slower, but rests on few processes or looks faster


@dataclass(frozen=True)
class Bid:
    """What one benchmark or suite asks for, in seconds: in the next pass, and in all until it has its answer."""

    rank: Rank
    next_seconds: float
    total_seconds: float
    # The share of its time that it spends in changed code.
    exposure: float = 0.0

    @property
    def price(self) -> float:
        return self.total_seconds / (UNEXPOSED + self.exposure)


class Bidder(Protocol):
    """Work that plans its own passes, as a test suite does."""

    def bid(self, seconds_left: float) -> Bid | None:
        """None once it has its answer, or can do no more in that time. It may be asked again with more."""

    def work(self, deadline: float) -> None:
        """Do one pass, which may use the time up to that `time.monotonic()`, and show its progress."""


def fair_part(seconds_left: float, spent: float, spent_by_others: Sequence[float]) -> float:
    """What one party may still use, if it and the others that are waiting get equal parts of the time."""
    equal = (seconds_left + spent + sum(spent_by_others)) / (1 + len(spent_by_others))
    return max(0.0, min(seconds_left, equal - spent))


def share(seconds_left: float, waiting: int) -> float:
    return seconds_left / waiting if math.isfinite(seconds_left) else CHEAP_SECONDS / math.sqrt(waiting)


def choose(bids: Sequence[Bid], seconds_left: float, import_seconds: float) -> list[int]:
    """The places of the bids that get work in the next pass.

    They are taken by rank, and then by price, for as long as the time left could answer them all.
    """
    # Where green is out of reach anyway, a verdict is worth as much as a bound.
    is_in_reach = sum(bid.total_seconds for bid in bids if bid.rank <= Rank.OPEN) <= seconds_left
    ranks = [Rank.OPEN if bid.rank == Rank.UNDECIDED and not is_in_reach else bid.rank for bid in bids]
    ordered = sorted(range(len(bids)), key=lambda place: (ranks[place], bids[place].price))
    chosen, promised, this_pass = list[int](), 0.0, 0.0
    # One that cannot be answered in any case gives way to all that can.
    for place in sorted(ordered, key=lambda place: bids[place].total_seconds > seconds_left):
        bid = bids[place]
        is_wanted = promised + bid.total_seconds <= seconds_left or not chosen
        is_wanted |= this_pass + bid.next_seconds <= WORK_TO_IMPORTS * import_seconds  # the imports are paid anyway
        if is_wanted and import_seconds + this_pass + bid.next_seconds < seconds_left:
            chosen.append(place)
            promised, this_pass = promised + bid.total_seconds, this_pass + bid.next_seconds
    return chosen


def turns(known: Estimates, how: Plan, threshold: float, share: float) -> int:
    """The turns that narrow an interval fastest: more if starts are slow or calls noisy, fewer if processes are."""
    if not how.timed:
        return 1
    best = known.call_noise / known.process_noise * math.sqrt(known.start / how.turn_seconds)
    enough = (4 * known.call_noise / threshold) ** 2  # beyond that, the noise of calls no longer matters
    affordable = max(share / MIN_ROUNDS - known.start, known.start) / 2 / how.turn_seconds
    each_side = how.turn_seconds / len(how.calls)
    least = min(FEW_TURNS, pace().brief_round / each_side)
    if known.uneven:
        least = max(least, min(pace().long_round, share / 50) / each_side)
    return max(1, round(min(MOST_TURNS, max(least, min(best, enough, affordable)))))


def settle_seconds(share: float) -> float:
    return min(pace().trial_warm_up, share / 50)


def control_seconds(share: float, earlier: float, may_be_filling: bool) -> float:
    """It is as long as the `earlier` one, lest it miss what that saw. A long one gives a cache the time to fill."""
    usual = pace().control
    if may_be_filling:
        return min(5 * usual, max(usual, share))
    return min(usual, max(usual / 8, share / 8, earlier))


def trial_seconds(seconds_left: float, waiting: int, usual: float, again: bool) -> float:
    """The limit of a trial. A few slow benchmarks must not use up the time of many quick ones."""
    if waiting == 1 or again:
        return seconds_left / min(2, waiting)
    return max(seconds_left * min(1 / 3, 4 / waiting), 3 * usual)


def trial_bid(usual: float, spent: float, seconds_left: float, timed_out_after: float, waiting: int) -> Bid:
    """`usual` is what its trial may take, and `spent` what all trials took. After half the time they lose their rank.

    One that ran out of time waits for the others, and is tried again only if it can have much more.
    """
    if again := 1.5 * timed_out_after * min(2, waiting):
        return Bid(Rank.OPEN, again, again)
    return Bid(Rank.UNTRIED if spent < seconds_left else Rank.OPEN, 0.0, FIRST_LOOK * usual)
