"""Timing long calls in slices: both sides' calls are under way, and each runs for 10 ms in turn.

Both then meet the same machine, although its speed changes within a call. docs/method.md says where that is valid.
"""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace

from bumpbench.study.model import TIME
from bumpbench.study.stats.slices import ALONE_FIRST, SLICED_TO_ONE_ALONE, is_too_noisy
from bumpbench.study.store.ledger import Ledger
from bumpbench.study.store.records import Activity, parse_as

from .plan import Plan, why_apart
from .workers import Worker

SLICE_SECONDS = 0.01
# A stopped process's timers, disks and peers run on. So work that sleeps for more than this share is not sliced.
IDLE_SHARE = 0.01
# In slices there are few looks, so it takes this many idle ones, and twice that share, to give up.
IDLE_SLICES = 3
# Work with at most this many running threads on average gets one core, and is timed by its CPU time.
SERIAL_THREADS = 1.1
WATCHED_ROUNDS = 3


class Overlap(Exception):
    """The sides' calls must not run at the same time. The message says why."""


@dataclass(frozen=True)
class SlicedCall:
    seconds: float  # in which it was allowed to run
    cpu: float | None  # known only for work that has one core


def with_slices(how: Plan, ledger: Ledger, benchmark: str, cells: Sequence[str], schedule: str) -> Plan:
    """The plan, sliced if that is valid and worth it. `cells` begins with the baseline."""
    trials = list(ledger.trials(cells, benchmark).values())
    if len(cells) < 2 or not ledger.may_slice(cells, benchmark):
        return how
    if why_apart(trials, schedule) or any(trial.why_no_overlap for trial in trials):
        return how
    seen = [ledger.activities[cell, benchmark] for cell in cells]
    plain = replace(how, watched=min(map(len, seen)) < WATCHED_ROUNDS)
    if not all(map(_never_waits, seen)) or not _is_due(ledger, benchmark, cells, how.turns):
        return plain
    serial = all(each.running <= SERIAL_THREADS * each.looks for side in seen for each in side)
    pinned = how.pinned or (serial and not how.warm)  # only a command's trial cannot tell that
    return replace(how, sliced=True, pinned=pinned, why_processes=None, calls=dict.fromkeys(cells, 1))


def _never_waits(rounds: Sequence[Activity]) -> bool:
    total = sum(rounds, Activity())
    return bool(total.looks) and not total.gpu and total.idle <= IDLE_SHARE * total.looks


def _is_due(ledger: Ledger, benchmark: str, cells: Sequence[str], turns: int) -> bool:
    """Some calls must be made alone: they give the level, and show whether slices distort the ratio."""
    wanted = False
    for new in cells[1:]:
        alone, sliced = (ledger.timed_pairs(cells[0], new, benchmark, sliced) for sliced in (False, True))
        if len(alone) < max(ALONE_FIRST, len(sliced) / SLICED_TO_ONE_ALONE):
            return False
        if ledger.slices_distort(cells[0], new, benchmark):
            return False
        wanted = wanted or bool(sliced) or is_too_noisy(alone, turns, ledger.threshold(new, benchmark, TIME))
    return wanted


def sliced_calls(team: Sequence[Worker]) -> dict[str, SlicedCall]:
    """One call in each cell. Raises Overlap."""
    for worker in team:
        worker.ask("prepare")
    done: dict[str, SlicedCall] = {}
    running, verb = random.sample(team, len(team)), "call"
    while running:
        for worker in running:
            reply = worker.ask(verb, slice=SLICE_SECONDS)
            seen = parse_as(Activity, reply["activity"])
            if seen.idle >= IDLE_SLICES and seen.idle > 2 * IDLE_SHARE * seen.looks:
                raise Overlap("it sleeps or waits")
            if not reply.get("running"):
                done[worker.cell] = SlicedCall(reply["ran"], reply["cpu"])
        running, verb = [worker for worker in running if worker.cell not in done], "resume"
    return done
