"""What became of each test in the passes of one pair of cells."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum, IntEnum, auto
from functools import cached_property
from typing import NamedTuple

from bumpbench.study.stats.error_budget import FIRST_LOOK
from bumpbench.study.store.suite_records import SuitePass, Timing

from .names import name_of

# A test is taken for broken after two runs, and runs this often if there is time.
CONFIRMING_RUNS = 3
# Chance puts this many failures of a flaky test on the new side alone in one case of 64.
ONE_SIDED_FAILURES = 6
# Beyond this share of tests that fail only beside the other side, the whole suite runs one side at a time.
MOST_COLLIDING = 0.1
# Passes over a few tests also run this many of those whose imports gain more than this share of start-up.
IMPORTERS, IMPORTERS_GAIN = 3, 0.02
SLOW_FIXTURE = 0.05
ALIKE_CHECKED = 3
COLLIDE = "they collide, as on a port or a database"


class Fate(Enum):
    UNSEEN = auto()
    TIMED = auto()
    SKIPPED = auto()  # with the old versions
    FAILING = auto()  # with the old versions too, or only sometimes
    UNCHECKED = auto()  # it failed on the new side, and has not yet run there alone
    BROKEN = auto()
    UNFINISHED = auto()


class Context(IntEnum):
    """Which of the tests before it must run too."""

    NEIGHBOUR = auto()  # the one before it in its file, which pays for the fixtures that they share
    FILE = auto()
    SUITE = auto()


class Paired(NamedTuple):
    """A test that passed on both sides of the pass with that number."""

    number: int
    old: Timing
    new: Timing


@dataclass
class Story:
    """One test."""

    in_step: list[Paired] = field(default_factory=list)
    apart: list[Paired] = field(default_factory=list)
    samples: int = 0
    # Passes in step in which a side failed, and passes in which each side ran it alone.
    clashes: int = 0
    runs_alone: int = 0
    old_passes: int = 0
    old_failures: int = 0
    # It grows when the test has passed with the old versions, and then fails in a pass that leaves out others.
    context: Context = Context.NEIGHBOUR
    new_passes: int = 0
    new_failures: int = 0
    fails_alone: bool = False
    was_blocked: bool = False
    # Why it failed or was skipped on the old side, on the new side, and why it did not end.
    why_old: str | None = None
    why_new: str | None = None
    why_unfinished: str | None = None
    why_cut_short: str | None = None
    is_skipped: bool = False

    @property
    def pairs(self) -> list[Paired]:
        return self.in_step or self.apart

    @property
    def collides(self) -> bool:
        return bool(self.clashes and self.apart and not self.in_step)

    @property
    def needs_check(self) -> bool:
        if self.fate == Fate.BROKEN:
            return self.new_failures < CONFIRMING_RUNS
        if self.in_step and self.new_failures > 1 and not (self.why_old or self.why_unfinished):
            # The upgrade may have made it flaky.
            return self.runs_alone < (2 * ONE_SIDED_FAILURES if self.fails_alone else CONFIRMING_RUNS)
        is_open = self.fate == Fate.UNCHECKED or (self.clashes and not self.runs_alone and not self.pairs)
        return bool(is_open and not self.why_unfinished)

    @property
    def fate(self) -> Fate:
        is_one_sided = not self.old_failures and (not self.new_passes or self.new_failures >= ONE_SIDED_FAILURES)
        if self.new_failures and self.old_passes and is_one_sided:
            if self.fails_alone and self.old_passes > 1:
                return Fate.BROKEN
            if not self.pairs and self.runs_alone < CONFIRMING_RUNS and not self.why_unfinished:
                return Fate.UNCHECKED
        if self.why_unfinished or (self.why_cut_short and not self.pairs):
            return Fate.UNFINISHED
        if self.pairs:
            return Fate.TIMED
        return Fate.SKIPPED if self.is_skipped else Fate.FAILING if self.why_old or self.why_new else Fate.UNSEEN


def _add(story: Story, test: str, number: int, one: SuitePass) -> None:
    (old, new), alone = one.sides, one.why_apart is not None
    before, after = old.passed.get(test), new.passed.get(test)
    story.samples += one.purpose == "sample"
    if before and after:
        (story.apart if alone else story.in_step).append(Paired(number, before, after))
    why_old, why_new = old.failed.get(test), new.failed.get(test) or (new.skipped.get(test) if before else None)
    for side in one.sides:
        how, why = side.unfinished.get(test, (None, None))
        if how == "crashed" and side is new and before:
            why_new = why
        elif how == "late" or (how == "crashed" and alone):
            story.why_unfinished = why
        elif how:
            story.why_cut_short, story.was_blocked = why, story.was_blocked or how == "blocked"
            story.clashes += how != "budget"
    story.clashes += bool(why_old or why_new) and not alone
    story.runs_alone += alone and not any(side.unfinished.get(test, ("",))[0] == "budget" for side in one.sides)
    story.old_passes += bool(before)
    story.new_passes += bool(after)
    story.new_failures += bool(why_new)
    story.fails_alone |= bool(why_new and before) and alone
    story.why_old, story.why_new = why_old or story.why_old, why_new or story.why_new
    story.is_skipped |= test in old.skipped
    if why_old and one.purpose != "sample" and story.context < Context.SUITE:
        if story.old_passes:
            story.context = Context.SUITE if one.purpose == "check" else Context(story.context + 1)
    elif why_old and one.purpose != "check":  # beside the other side, only one that has passed before is flaky
        story.old_failures += alone or story.new_passes + story.old_passes > bool(after)


class History:
    def __init__(self, passes: Sequence[SuitePass]) -> None:
        self.passes = list(passes)
        listing = next((each for each in reversed(passes) if each.listed is not None), None)
        self.listed: Sequence[str] = (listing.listed or ()) if listing else ()
        self.base, self.unloaded = (listing.base, listing.unloaded) if listing else ("", {})
        self.unloaded_tests = max(len(self.unloaded), listing.unloaded_tests if listing else 0)
        self.prefix = passes[-1].prefix if passes else ""
        stories = defaultdict[str, Story](Story)
        for number, one in enumerate(passes):
            if one.purpose not in ("quick", "repeat"):
                ran = (
                    test for s in one.sides for kind in (s.passed, s.failed, s.skipped, s.unfinished) for test in kind
                )
                for test in dict.fromkeys(ran):
                    _add(stories[test], test, number, one)
        self.stories = {test: stories[test] for test in self.listed}

    def name(self, test: str) -> str:
        return self.prefix + name_of(test, self.base)

    @cached_property
    def _by_fate(self) -> dict[Fate, list[str]]:
        found: dict[Fate, list[str]] = {fate: [] for fate in Fate}
        for test, story in self.stories.items():
            found[story.fate].append(test)
        return found

    def tests(self, *fates: Fate) -> list[str]:
        return [test for fate in fates for test in self._by_fate[fate]]

    @cached_property
    def collides(self) -> bool:
        """Whether the sides cannot run in step."""
        started = Counter((each.why_apart is not None, all(s.startup for s in each.sides)) for each in self.passes)
        # Once may be a first migration, which the next start finds done.
        if started[True, True] and started[False, False] > 1 + started[False, True]:
            return True
        colliding = [story for story in self.stories.values() if story.collides]
        tried = sum(bool(story.in_step or story.clashes) for story in self.stories.values())
        # A flaky test may clash once by chance, and in a small suite it alone is a large share.
        sure = sum(story.clashes for story in colliding) > 1
        return any(story.was_blocked for story in colliding) or (sure and len(colliding) > MOST_COLLIDING * tried)

    @cached_property
    def samples(self) -> dict[int, SuitePass]:
        """By number, the passes that count for the whole: those that ran in the same way as the latest."""
        fair = {n: e for n, e in enumerate(self.passes) if e.purpose == "sample" and all(s.startup for s in e.sides)}
        is_apart = self.collides or any(each.why_apart for each in list(fair.values())[-1:])
        return {n: each for n, each in fair.items() if bool(each.why_apart) == is_apart}

    @cached_property
    def suspects(self) -> set[str]:
        """The tests to run with each side alone.

        Of those that have the same error with the old versions, a few go first. If they have it alone too, so do all.
        """
        tried = [story for story in self.stories.values() if story.runs_alone and story.why_old]
        colliding = {story.why_old for story in tried if story.old_passes}
        counts = Counter({story.why_old: ALIKE_CHECKED for story in tried})
        suspects = set()
        for test, story in self.stories.items():
            if story.needs_check:
                counts[story.why_old] += 1
                is_due = story.old_passes or not story.why_old or story.why_old in colliding
                suspects |= {test} if is_due or counts[story.why_old] <= ALIKE_CHECKED else set()
        return suspects

    @cached_property
    def hopeless(self) -> set[str]:
        """Tests that have never passed, not even alone. One that sets up a slow fixture still counts for the whole."""
        setting_up = {test for each in self.passes for test, s in each.sides[0].fixtures.items() if s > SLOW_FIXTURE}
        failing = ((test, self.stories[test]) for test in self.tests(Fate.FAILING))
        alone = {story.why_old for story in self.stories.values() if story.runs_alone and not story.old_passes}
        never = {test for test, s in failing if s.why_old in alone and not (s.old_passes or s.new_passes)}
        return never - self.suspects - setting_up

    @cached_property
    def importers(self) -> list[str]:
        """The tests during which the new side spends longer on imports, the worst first."""
        gains = defaultdict[str, list[float]](list)
        for old, new in (each.sides for each in self.passes):
            for test in (old.imports.keys() | new.imports.keys()) & old.passed.keys() & new.passed.keys():
                gains[test].append((new.imports.get(test, 0) - old.imports.get(test, 0)) / (old.startup or 1))
        usual = {test: statistics.median(some) for test, some in gains.items() if test in self.stories}
        return sorted((test for test in usual if usual[test] > IMPORTERS_GAIN), key=lambda t: -usual[t])[:IMPORTERS]

    @property
    def why_apart(self) -> str | None:
        return next((each.why_apart for each in self.samples.values()), COLLIDE if self.collides else None)

    @property
    def why_stopped(self) -> str | None:
        """Why the old side cannot start its tests, even alone."""
        latest = self.passes[-1] if self.passes else None
        return latest.sides[0].stopped if latest and not self.listed else None

    @property
    def mend(self) -> str:
        """For the tests that are left out, or for those that do not start."""
        passes = self.samples.values() if self.listed else self.passes
        return next((each.mend for each in reversed(list(passes)) if each.mend), "")

    @property
    def used(self) -> frozenset[str] | None:
        """The packages that either side loaded. None where that is not known."""
        lists = [side.used for each in self.passes for side in each.sides]
        return None if None in lists else frozenset(name for names in lists for name in names or ())


def most_fail(passed: int, failed: int, unloaded: int, total: int) -> bool:
    """The tests of the `total` that a sample did not reach are taken to be like those that it did.

    `unloaded` counts those in files that do not load, which every sample shows in full.
    """
    return unloaded * max(1, passed + failed) > (passed - failed) * total


def overhead(history: History) -> float:
    """What a pass takes besides its tests."""
    spent = [
        each.elapsed - sum(one.seconds + one.shared for side in each.sides for one in side.passed.values())
        for each in history.passes[-FIRST_LOOK:]
        if each.purpose != "repeat" and not any(side.unfinished for side in each.sides)
    ]
    return max(0.0, min(spent, default=0.0))
