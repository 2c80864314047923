"""One pass: the test command runs once in each of two cells, in step or one after the other."""

import math
import random
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import islice, takewhile

from bumpbench.matrix.errors import BadInput, suggest
from bumpbench.study.measure.state import RunState
from bumpbench.study.measure.workers import workers
from bumpbench.study.model import COUNTS
from bumpbench.study.store.suite_records import Ending, Rise, SuitePass
from bumpbench.study.suites.history import History, most_fail
from bumpbench.study.suites.names import file_of, name_of

from . import plan
from .mends import mend
from .plan import Job
from .sides import Made, Side
from .suites import Suite

# A turn takes tests until this much time has passed, so that switching sides costs little.
TURN_SECONDS, MOST_IN_TURN = 0.01, 500
# The most tests of one file that are sampled together.
MOST_IN_BATCH = 100
# In step, a test that only waits for this long, beyond thrice its usual time, may be waiting for the other side.
WAITING_SECONDS = 8.0
# A test may take this share of the budget, and may end this long after it.
LONGEST_SHARE, GRACE_SECONDS = 0.25, 5.0
NOT_COLLECTED = "the new side does not collect it"


def _function(test: str) -> str:
    file, _, name = test.partition("::")
    return f"{file}::{name.partition('[')[0]}"


def _numbered(sides: Sequence[Side]) -> None:
    """A function whose cases have other names in each process gets numbers for them."""
    cases = [defaultdict[str, list[str]](list) for _ in sides]
    for side, by_function in zip(sides, cases, strict=True):
        for test in side.listed:
            by_function[_function(test)].append(test)
    old, new = cases[0], cases[-1]
    unlike = [
        name for name in old.keys() & new.keys() if len(old[name]) == len(new[name]) and {*old[name]} != {*new[name]}
    ]
    for side, by_function in zip(sides, cases, strict=True):
        side.rename({test: f"{name}[#{n}]" for name in unlike for n, test in enumerate(by_function[name], 1)})


def _rises(old: Made, new: Made) -> Iterator[Rise]:
    """A statement that only comes from another function now has not risen."""
    for metric in COUNTS if old != new else ():
        before, after = defaultdict[str, int](int), defaultdict[str, int](int)
        for counts, made in (before, old), (after, new):
            for (_, what, _), count in (each for each in made.items() if each[0][0] == metric):
                counts[what] += count
        if sum(after.values()) > sum(before.values()):
            what = max(after, key=lambda what: after[what] - before[what])
            sender = max((key for key in new if key[:2] == (metric, what)), key=lambda key: new[key] - old[key])[2]
            yield Rise(metric, what, sender, before[what], after[what])


@dataclass
class Pass:
    state: RunState
    suite: Suite
    cells: tuple[str, str]
    history: History
    job: Job
    deadline: float
    # Is told how many tests are done, of how many.
    show: Callable[[int, int], None]

    def __post_init__(self) -> None:
        self.chance, self.seconds_of = random.Random(), plan.costs(self.history)
        self.seed, self.core = self.chance.randrange(1, 2**31), self.chance.randrange(1024)
        self.longest = self.suite.entry.timeout or LONGEST_SHARE * (self.state.matrix.budget or math.inf)
        self.old_led = {test: s.in_step[-1].old.led for test, s in self.history.stories.items() if s.in_step}
        self.listed: list[str] = []
        self.base = ""
        # The batches of tests that are to run, the most wanted first.
        self.batches: list[list[str]] = []

    def _open(self, stack: ExitStack, cell: str) -> Side:
        built = self.state.built[cell]
        side = Side(stack.enter_context(workers([built], seed=self.seed))[0], built, self.suite)
        side.warmed = self.job.warmed
        # Work on a GPU keeps all cores.
        core = None if self.state.has_gpu and self.job.why_apart else self.core
        side.start(core, self.seed, self._left(), None if self.job.why_apart else 2 * WAITING_SECONDS)
        return side

    def _left(self) -> float:
        return max(0.0, self.deadline - time.monotonic()) + GRACE_SECONDS

    def _choose(self, side: Side) -> set[str]:
        """Of that side's tests, those to run."""
        suite, job, history = self.suite, self.job, self.history
        files = set(suite.within_targets(list(dict.fromkeys(map(file_of, side.listed)))))
        self.base = suite.base([*files, *suite.within_targets(list(side.unloaded))])
        found = [test for test in side.listed if file_of(test) in files and test not in side.unloaded]
        self.listed = suite.chosen(found, self.base)
        if found and not self.listed and not self.state.tasks:
            names = (name_of(test, self.base) for test in found)
            if suite.only:
                raise BadInput(f"--only: no test matches '{suite.only[0]}'. {suggest(suite.only[0], names)}")
            raise BadInput(f"`skip` in {self.state.matrix.origin} leaves nothing to measure. Take a name out of it.")
        wanted = [t for t in self.listed if (job.tests is None or t in job.tests) and t not in job.avoided]
        usual = sum(self.seconds_of.values()) / max(1, len(self.seconds_of))
        self.seconds_of = {test: self.seconds_of.get(test, usual) for test in self.listed}
        most = max(1, int(min(MOST_IN_BATCH, job.seconds / 4 / usual))) if usual else MOST_IN_BATCH
        samples = {test: story.samples for test, story in history.stories.items()}
        self.batches = plan.batches(wanted, samples, most if job.tests is None else len(wanted) or 1, self.chance)
        self.batches = self.batches[: max(1, plan.fitting(self.batches, self.seconds_of, job.seconds))]
        return {test for batch in self.batches for test in batch}

    def _thin(self, sides: Sequence[Side], seconds_left: float, each: float) -> None:
        """Leave out the least wanted of the batches that have not begun, so that the rest fit in the time."""
        pending = sides[0].pending
        waiting = [batch for batch in self.batches if all(test in pending for test in batch)]
        seconds_of = {test: self.seconds_of.get(test) or each for test in pending}
        begun = sum(seconds_of.values()) - sum(seconds_of[test] for batch in waiting for test in batch)
        for batch in waiting[plan.fitting(waiting, seconds_of, seconds_left - begun) :]:
            for side in sides:
                side.drop(batch)

    def _turn(self, sides: Sequence[Side], tests: int, seconds: float, usual: float | None) -> list[str]:
        """These sides run at once. `usual` is what the turn should take, if known. Returns the tests that ended."""
        left, longest = self._left(), self.longest + 2 * self.job.repeat_seconds
        longest = min(longest, max(longest / 4, 20 * usual)) if usual and not self.suite.entry.timeout else longest
        cut: Ending = "late" if longest < left else "budget"
        waiting = math.inf if self.job.why_apart else WAITING_SECONDS + 3 * (usual or 0)
        for side in sides:
            side.begin_turn(tests, seconds, (min(left, longest), waiting), self.job.repeat_seconds)
        return max((side.end_turn(cut) for side in sides), key=len)

    def _in_order(self, sides: Sequence[Side]) -> Sequence[Side]:
        """The side that ran the next test second last time goes first.

        On a shared database the first does more, such as creating a row, and chance alone would often blame one side.
        """
        old_led = self.old_led.get(next(iter(sides[0].pending)))
        return sides[::-1] if (self.chance.random() < 0.5 if old_led is None else old_led) else sides

    def _with_one_leader(self, tests: Iterable[str]) -> int:
        """How many of the next tests want the same side first."""
        leaders = map(self.old_led.get, islice(tests, MOST_IN_TURN))
        leader = next(leaders)
        return 1 + sum(1 for _ in takewhile(lambda each: each in (leader, None), leaders))

    def _step(self, sides: Sequence[Side]) -> list[str]:
        """The first side takes a turn, and the other then runs as many tests.

        After a long test that only computed, both run the next at once. The kernel then switches between them every few
        milliseconds, so they meet the same noise, and neither is charged for its wait for the core.
        """
        first, *others = sides
        for side in sides:
            side.leads = side is first
        if others and min(side.computed for side in sides) > TURN_SECONDS and not self.job.repeat_seconds:
            return self._turn(sides, 1, math.inf, None)
        start = time.monotonic()
        ended = self._turn([first], self._with_one_leader(first.pending), TURN_SECONDS, None)
        if others:
            usual = None if first.unfinished else time.monotonic() - start
            self._turn(others, len(ended) + len(first.unfinished), math.inf, usual)
        return ended

    def _run(self, sides: Sequence[Side], seconds: float) -> None:
        began, done, next_look = time.monotonic(), 0, seconds / 10
        while (running := [side for side in sides if side.pending]) and not any(side.unfinished for side in sides):
            ended = self._step(self._in_order(running))
            done, spent = done + len(ended), time.monotonic() - began
            if self.deadline <= time.monotonic() or spent > 3 * seconds:
                return
            if spent > next_look and done > 1:
                next_look = spent + max(seconds - spent, seconds / 10) / 2
                self._thin(running, seconds - spent, spent / done)
            self.show(done, done + len(running[0].pending))

    def _finish(self, sides: Sequence[Side]) -> None:
        for side in sides:
            side.finish(surveys=not self.history.listed)
        for side in sides:
            side.finished()

    def _in_step(self, stack: ExitStack) -> Sequence[Side]:
        order = self.chance.sample(list(dict.fromkeys(self.cells)), len(set(self.cells)))
        by_cell = {cell: self._open(stack, cell) for cell in order}
        sides = [by_cell[cell] for cell in dict.fromkeys(self.cells)]
        for side in sides:
            side.started()
        _numbered(sides)
        self._leave_out_lone_cases(sides[0], sides[-1])
        chosen = self._choose(sides[0])
        for side in sides:
            side.keep_only(chosen)
        self._run(sides, self.job.seconds)
        self._finish(sides)
        return sides

    @staticmethod
    def _leave_out_lone_cases(old: Side, new: Side) -> None:
        """A test's parameters may come from the package, so a case that is gone is not a broken test."""
        functions, cases = set(map(_function, new.listed)), set(new.listed)
        lone = [test for test in old.listed if test not in cases and _function(test) in functions]
        old.unloaded |= dict.fromkeys(lone, ("failed", "the new side has no such case"))
        old.drop(lone)

    def _apart(self) -> Sequence[Side]:
        """The second side runs what the first did. They take turns to go first, once the tests are known."""
        order = list(dict.fromkeys(self.cells))
        earlier = sum(bool(each.why_apart) and each.purpose != "check" for each in self.history.passes)
        if self.job.purpose != "check" and self.history.listed and earlier % 2:
            order.reverse()
        sides: dict[str, Side] = {}
        for cell in order:
            with ExitStack() as stack:
                side, first = self._open(stack, cell), next(iter(sides.values()), None)
                side.started()
                self._as_before(side)
                side.keep_only(self._ran(first) if first else self._choose(side))
                self._run([side], math.inf if first else self.job.seconds / len(order))
                self._finish([side])
            sides[cell] = side
        return [sides[cell] for cell in dict.fromkeys(self.cells)]

    def _as_before(self, side: Side) -> None:
        """Number the cases that earlier passes have numbered."""
        numbered, counts = {_function(test) for test in self.history.listed if "[#" in test}, defaultdict[str, int](int)
        names = {}
        for test in (test for test in side.listed if numbered and _function(test) in numbered):
            counts[_function(test)] += 1
            names[test] = f"{_function(test)}[#{counts[_function(test)]}]"
        side.rename(names)

    @staticmethod
    def _ran(side: Side) -> Collection[str]:
        return {*side.passed, *side.failed, *side.skipped, *side.unfinished}

    def _unloaded(self, side: Side) -> dict[str, str]:
        files = self.suite.within_targets(list(side.unloaded))
        return {file: side.unloaded[file][1] for file in files if side.unloaded[file][0] == "failed"}

    def _failures(self, side: Side) -> list[str]:
        """The error of each test that failed, or that lies in a file which does not load."""
        return [
            *side.failed.values(),
            *(why for file, why in self._unloaded(side).items() for _ in range(self.suite.tests_in(file))),
        ]

    def _mend(self, old: Side, new: Side) -> str:
        if old.is_late or (self.job.purpose != "sample" and not old.stopped):
            return ""
        if not (reasons := [old.stopped] if old.stopped else self._failures(old)):
            return ""
        is_broad = most_fail(len(old.passed), len(old.failed), len(reasons) - len(old.failed), len(self.listed))
        is_old_only = not new.stopped and (bool(old.stopped) or 2 * len(self._failures(new)) < len(reasons))
        return mend(self.suite.entry, reasons, "\n".join(old.logs), is_broad, is_old_only)

    def run(self) -> SuitePass:
        """Raises WorkerError."""
        began = time.monotonic()
        with ExitStack() as stack:
            sides = self._apart() if self.job.why_apart else self._in_step(stack)
        old, new = sides[0], sides[-1]
        functions = set(map(_function, new.listed))
        for test in (test for test in old.passed if _function(test) not in functions and not new.is_late):
            new.failed[test] = new.stopped or new.unloaded.get(file_of(test), ("", NOT_COLLECTED))[1]
        for side in sides if self.job.purpose in ("sample", "check") else ():
            self.state.folder.write_log(side.built.cell.id, f"{self.suite.prefix}tests", "\n\n".join(side.logs))
        # Only the old side says which tests there are.
        is_news = not old.stopped and (not self.job.why_apart or not self.history.listed)
        is_news = is_news and (self.listed != list(self.history.listed) or not self.history.passes)
        unloaded = self._unloaded(old) if is_news else {}
        rises = {test: tuple(_rises(old.made[test], made)) for test, made in new.made.items() if test in old.made}
        return SuitePass(
            entry=self.suite.name,
            prefix=self.suite.prefix,
            old=self.cells[0],
            new=self.cells[1],
            purpose=self.job.purpose,
            why_apart=self.job.why_apart,
            warmed=self.job.warmed,
            elapsed=time.monotonic() - began,
            sides=(old.record(), new.record()),
            listed=tuple(self.listed) if is_news else None,
            base=self.base if is_news else "",
            unloaded=unloaded,
            unloaded_tests=sum(map(self.suite.tests_in, unloaded)),
            mend=self._mend(old, new),
            rises={test: found for test, found in rises.items() if found},
        )
