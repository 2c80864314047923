"""The survey: each test runs once on both sides, with the trace, for as long as the time lasts."""

import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, replace
from typing import TypeVar

from bumpbench.images.threads import thread_pool
from bumpbench.study.measure.passes import HANG_FACTOR
from bumpbench.study.measure.tasks import Task
from bumpbench.study.measure.workers import BuiltCell, OutOfTime

from .runners import Runner, Seen, Test, wanted

Value = TypeVar("Value")
# One test may take this share of the survey's time, and at least these seconds.
LONGEST_SHARE, LONGEST_SECONDS = 0.1, 5.0
# A test is broken if it passes that many more times on the old side, and never on the new one.
CONFIRMATIONS = 3


@dataclass(frozen=True)
class Surveyed:
    test: Test
    old: Seen
    new: Seen

    @property
    def passed(self) -> bool:
        return self.old.passed and self.new.passed

    @property
    def looks_broken(self) -> bool:
        hangs = self.new.outcome == "late" and self.new.seconds > HANG_FACTOR * self.old.total_seconds
        return self.old.passed and (self.new.outcome in ("failed", "skipped") or hangs)

    @property
    def is_reached(self) -> bool:
        return self.looks_broken or "late" not in (self.old.outcome, self.new.outcome)


@dataclass(frozen=True)
class Sides:
    """The runners of the old and the new cell."""

    runners: Sequence[Runner]
    each: Callable[[Callable[[Runner], Value]], list[Value]]

    def run(self, test: Test, limit: float, traced: bool = False, in_order: bool = False) -> Surveyed:
        return Surveyed(test, *self.each(lambda runner: runner.run(test, limit, traced, in_order)))

    def forget(self) -> None:
        self.each(Runner.forget)


@contextmanager
def open_sides(
    cells: Sequence[BuiltCell], task: Task, files: dict[str, list[str]] | None, deadline: float, at_once: bool
) -> Iterator[Sides]:
    """The block ends quietly when the time does."""
    with ExitStack() as stack, suppress(OutOfTime), thread_pool(len(cells) if at_once else 1) as pool:
        runners = [stack.enter_context(closing(Runner(built, task, files, deadline))) for built in cells]
        yield Sides(runners, lambda work: list(pool.map(work, runners)))


def longest(seconds: float) -> float:
    return max(LONGEST_SECONDS, LONGEST_SHARE * seconds)


def _once(sides: Sides, test: Test, limit: float) -> Surveyed:
    """A side that fails alone runs it again while the other rests, since both may have wanted one port or file."""
    found = sides.run(test, limit, traced=True)
    seen = [found.old, found.new]
    for own, other in (0, 1), (1, 0):
        if seen[own].outcome == "failed" and seen[other].passed:
            again = sides.runners[own].run(test, limit, traced=True)
            seen[own] = again if again.passed else seen[own]
    return Surveyed(test, *seen)


def survey(
    sides: Sides, tests: Sequence[Test], deadline: float, needs_fixtures: Callable[[Surveyed], bool]
) -> Iterator[Surveyed]:
    """In pytest's order. A file that has had its share of the time waits for the others, so that all are reached."""
    files: dict[str, deque[Test]] = {}
    for test in tests:
        files.setdefault(test.file, deque()).append(test)
    waiting, limit = deque(files.values()), longest(deadline - time.monotonic())
    sides.each(Runner.start)
    while waiting:
        end = time.monotonic() + (deadline - time.monotonic()) / len(waiting)
        file = waiting.popleft()
        while True:
            found = _once(sides, file.popleft(), limit)
            if found.passed and needs_fixtures(found):
                again = _once(sides, replace(found.test, whole=True), limit)
                # A fixture that it shares with others has not run again.
                asked = replace(again, old=replace(again.old, setup=found.old.setup + found.new.setup))
                found = again if again.passed and not needs_fixtures(asked) else found
            yield found
            if not file or time.monotonic() > end:
                break
        if file:
            waiting.append(file)


def cleared(cells: Sequence[BuiltCell], suspects: Sequence[Test], limit: float, deadline: float) -> set[str]:
    """The names of those that pass on the new side after all, or fail on the old one at times.

    Only one side is alive at a time. Where the time ends first, what the survey saw stands.
    """
    names, files = set[str](), wanted((), (test.file for test in suspects))
    for built, is_old in zip(reversed(cells), (False, True), strict=True):
        left = [test for test in suspects if test.name not in names]
        if not left:
            break
        end = deadline if is_old else (time.monotonic() + deadline) / 2
        with suppress(OutOfTime), closing(Runner(built, left[0].task, files, end)) as runner:
            names.update(test.name for test in left if _is_unsteady(runner, test, limit, is_old))
    return names


def _is_unsteady(runner: Runner, test: Test, limit: float, is_old: bool) -> bool:
    """It runs after the earlier tests of its file, on which it may depend."""
    for number in range(CONFIRMATIONS):
        runner.forget()
        if not runner.can_fork and number:
            runner.close()
        if runner.run(test, limit, in_order=True).passed != is_old:
            return True
    return False
