"""What a suite's next pass is for, and which tests it runs. Pure functions; docs/tests.md gives the reasons."""

import math
import random
import statistics
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby, pairwise
from posixpath import dirname

from bumpbench.study.measure.policy import Rank
from bumpbench.study.model import COUNTS, Comparison
from bumpbench.study.results.doubts import Doubt, doubt
from bumpbench.study.stats.error_budget import FIRST_LOOK, MIN_ROUNDS, MOST_ROUNDS
from bumpbench.study.store.suite_records import Purpose
from bumpbench.study.suites.comparisons import LEAK_CALLS, Judged
from bumpbench.study.suites.history import COLLIDE, MOST_COLLIDING, Context, Fate, History
from bumpbench.study.suites.history import overhead as overhead
from bumpbench.study.suites.names import file_of

ALONE = "tests that failed were run with each side alone"
# How many tests are repeated to look for a leak, and for how many seconds each: at first, and to rule out a cache.
REPEATED, REPEAT_SECONDS = 4, (0.6, 3.0)
# A test is repeated at least this often, and all of them for at most this many seconds.
REPEATS, MOST_REPEATING = 16, 12.0
# The new side may leak if it retains this much more than the old in every pass: Python's blocks, or resident bytes.
MORE_RETAINED = (50, 256 * 1024)


@dataclass(frozen=True)
class Job:
    purpose: Purpose
    rank: Rank
    # How long the tests of both sides should take together. Files are left out at random to keep to that.
    seconds: float
    why_apart: str | None = None
    # None stands for any.
    tests: Collection[str] | None = None
    repeat_seconds: float = 0.0
    # Tests that hang or crash.
    avoided: Collection[str] = field(default_factory=frozenset)
    # The test that runs twice, and is timed the second time.
    warmed: str = ""


def costs(history: History) -> dict[str, float]:
    """For each test, the seconds of both sides.

    One that has not been timed gets the mean of its folder, or else the median of all: a few may be far slower.
    """
    known, by_folder = dict[str, float](), defaultdict[str, list[float]](list)
    for test, story in history.stories.items():
        if story.pairs:
            known[test] = statistics.median_low(old.seconds + new.seconds for _, old, new in story.pairs)
            by_folder[dirname(file_of(test))].append(known[test])
    means = {folder: statistics.fmean(seconds) for folder, seconds in by_folder.items()}
    usual = statistics.median(known.values() or [0.0])
    return {test: known.get(test) or means.get(dirname(file_of(test)), usual) for test in history.listed}


def with_context(history: History, tests: Collection[str], is_timed: bool = True) -> set[str]:
    """These tests with those before them that they need. One that is checked for a failure gets all of its file's.

    To time them, the suite's first test comes too, which pays for the session's fixtures, and those with slow imports.
    """
    least = Context.NEIGHBOUR if is_timed else Context.FILE
    wanted = {test: max(least, history.stories[test].context) for test in (*tests, *history.importers * is_timed)}
    needy = (n for n, test in enumerate(history.listed) if wanted.get(test) == Context.SUITE)
    chosen = {*wanted, *history.listed[: max([is_timed, *needy])]}
    for _, neighbours in groupby(history.listed, file_of):
        file = list(neighbours)
        chosen |= {before for before, test in pairwise(file) if test in wanted}
        chosen |= {*file[: max((n for n, test in enumerate(file) if wanted.get(test) == Context.FILE), default=0)]}
    return chosen


def batches(tests: Sequence[str], samples: Mapping[str, int], most: int, chance: random.Random) -> list[list[str]]:
    """The files, cut to at most that many tests, in the order in which they are wanted: the least sampled first."""
    files: dict[str, list[str]] = {}
    for test in tests:
        files.setdefault(file_of(test), []).append(test)
    cut = [file[first : first + most] for file in files.values() for first in range(0, len(file), most)]
    chance.shuffle(cut)
    return sorted(cut, key=lambda batch: min(samples.get(test, 0) for test in batch))


def fitting(wanted: Sequence[Sequence[str]], seconds_of: Mapping[str, float], seconds: float) -> int:
    """How many of the batches fit in the time."""
    for count, batch in enumerate(wanted):
        if (seconds := seconds - sum(seconds_of[test] for test in batch)) < 0:
            return count
    return len(wanted)


def _may_leak(history: History) -> bool:
    both = [(old.retained, new.retained) for old, new in (each.sides for each in history.samples.values())]
    more = [[new[k] - old[k] > MORE_RETAINED[k] + abs(old[k]) / 50 for k in (0, 1)] for old, new in both if old and new]
    return any(map(all, zip(*more, strict=True)))


def _leak_check(judged: Judged, seconds_of: Mapping[str, float], seconds: float) -> tuple[list[str], float] | None:
    """The tests that gained most memory, as many as can be repeated in that time; and for how long."""
    history = judged.history
    done = sum(each.purpose == "repeat" for each in history.passes)
    if done:
        filling = [test for test, growth in judged.growths.items() if growth.may_be_cache]
        if done > 1 or not filling:
            return None
        # The seconds are those of both sides, so each side gets twice the calls that it needs.
        test = min(filling, key=seconds_of.__getitem__)
        wanted = max(REPEAT_SECONDS[1], LEAK_CALLS * seconds_of[test])
        if LEAK_CALLS * seconds_of[test] / 2 > seconds:
            return None
        tests = [each for each in filling if LEAK_CALLS * seconds_of[each] <= REPEAT_SECONDS[1]][:2] or [test]
        return tests, min(wanted, 0.9 * seconds / len(tests))
    if not _may_leak(history):
        return None
    gains = {test: min(new.grown - old.grown for _, old, new in history.stories[test].pairs) for test in judged.timed}
    chosen, seconds = list[str](), min(seconds, MOST_REPEATING)
    for test in sorted(gains, key=lambda test: (-gains[test], -seconds_of[test])):
        if len(chosen) < REPEATED and (cost := max(REPEAT_SECONDS[0], REPEATS * seconds_of[test])) < seconds:
            chosen, seconds = [*chosen, test], seconds - cost
    return (chosen, REPEAT_SECONDS[0]) if chosen else None


def _is_open(found: Comparison, is_strict: bool) -> bool:
    if found.verdict != "inconclusive" or found.not_slower or found.accepted:
        return False
    return bool(doubt(found) or (found.metric in COUNTS and found.low) or (is_strict and found.decisive))


def _is_stuck(history: History, tests: Collection[str]) -> bool:
    """Whether the latest passes were all checks, and the old side passed none of these tests in any."""
    latest = history.passes[-FIRST_LOOK:]
    return all(each.purpose == "check" and each.sides[0].passed.keys().isdisjoint(tests) for each in latest)


def next_job(
    judged: Judged,
    comparisons: Sequence[Comparison],
    seconds_left: float,
    why_apart: str | None,
    is_strict: bool = False,
) -> Job | None:
    """None once the suite has its answer, or no pass fits in the time. `why_apart` is a reason from outside."""
    history, stories = judged.history, judged.history.stories
    why_apart = why_apart or (COLLIDE if history.collides else None)
    start, seconds_of = overhead(history), costs(history)
    room, done = seconds_left - 1.2 * start, len(history.samples)
    avoided = {test for test, story in stories.items() if story.why_unfinished}
    avoided |= {
        test
        for each in history.passes
        for test, (how, _) in each.sides[1].unfinished.items()
        if how != "budget" and stories.get(test) and not stories[test].pairs
    }

    def sample(rank: Rank, seconds: float) -> Job:
        # One side after the other, short passes are what brings the sides close in time.
        seconds = min(seconds, max(2 * start, seconds_left / 20)) if why_apart and history.passes else seconds
        return Job("sample", rank, min(room, seconds), why_apart, avoided=avoided | history.hopeless)

    if room <= 0 or len(history.passes) >= MOST_ROUNDS:
        return None
    if not history.listed:
        if not history.passes:
            return sample(Rank.UNTRIED, seconds_left / (FIRST_LOOK + 3))
        is_settled = history.passes[-1].why_apart or not history.why_stopped or judged.old == judged.new
        return None if is_settled else Job("check", Rank.UNTRIED, min(room, start), ALONE)
    # A pass that a crash cut short may have run a test on one side only.
    halves = {test for test in history.tests(Fate.UNSEEN) if stories[test].samples < FIRST_LOOK}
    unseen = [test for test, story in stories.items() if (test in halves or not story.samples) and test not in avoided]
    if judged.old == judged.new:
        return sample(Rank.UNKNOWN, room) if unseen else None
    suspects = set(history.suspects)
    if done < FIRST_LOOK and judged.timed:
        # The samples that are due anyway confirm a broken test. Others wait for one check, unless many collide.
        suspects -= {*history.tests(Fate.BROKEN)} - avoided
        failed = sum(story.needs_check for story in stories.values() if story.fate != Fate.BROKEN)
        if failed <= MOST_COLLIDING * len(judged.timed) and not any(stories[t].was_blocked for t in suspects):
            suspects = set()
    if suspects and not _is_stuck(history, suspects):
        tests = with_context(history, suspects, is_timed=False)
        return Job("check", Rank.SUSPECT, room / FIRST_LOOK, ALONE, tests, avoided=avoided - suspects)
    if not (judged.timed or unseen) or (history.passes[-1].sides[1].stopped and history.passes[-1].why_apart):
        return None
    if done < FIRST_LOOK:
        return sample(Rank.UNKNOWN, max(start, seconds_left / (FIRST_LOOK - done + 2) - start))
    still_open = [each for each in comparisons if _is_open(each, is_strict)]
    wholes = [each for each in still_open if each.scope == "suite"]
    if any(each.verdict == "slower" and each.decisive and not each.accepted for each in comparisons):
        # The answer is there. The whole and the counts are worth a few more passes if they are about to agree.
        is_near = any(doubt(each) == Doubt.LOOKS_SLOWER for each in wholes)
        is_near |= any(each.metric in COUNTS for each in still_open)
        return sample(Rank.OPEN, room / FIRST_LOOK) if is_near and done < MIN_ROUNDS else None
    if any(each.growth and not (each.growth.may_be_cache or each.growth.accepted) for each in comparisons):
        return None
    if check := _leak_check(judged, seconds_of, room / 2):
        return Job("repeat", Rank.SUSPECT, math.inf, why_apart, *check)
    rank = Rank.SUSPECT if any(doubt(each) == Doubt.LOOKS_SLOWER for each in still_open) else Rank.OPEN
    tests = {test for each in still_open for test in judged.tests_of.get(each.benchmark, ())}
    warmed = judged.warming_up if judged.warming_up in tests else ""
    if together := {test for test in tests if stories[test].in_step or stories[test].clashes < 2}:
        tests = together
    elif tests and not wholes:
        return Job("open", rank, room / 2, why_apart or COLLIDE, with_context(history, tests), avoided=avoided)
    tests, everything = with_context(history, tests), sum(seconds_of.values())
    # A pass over all tests serves the whole too, and is taken where it costs little more.
    is_cheap = everything < room / 2 and start + everything < 1.5 * (start + sum(seconds_of[test] for test in tests))
    is_whole_open = any(each.metric not in COUNTS for each in wholes) or (wholes and len(tests) <= 1)
    if is_whole_open or (still_open and is_cheap and not warmed):
        return sample(rank, max(start, room / FIRST_LOOK))
    if still_open:
        return Job("open", rank, room / 2, why_apart, tests, avoided=avoided, warmed=warmed)
    # It is green so far. More of the suite is sampled while there is still time to settle what that may open.
    if unseen and room > FIRST_LOOK * start:
        return sample(Rank.CLEARED, min(room / 2 - start, 1.2 * sum(seconds_of[test] for test in unseen) or math.inf))
    return None
