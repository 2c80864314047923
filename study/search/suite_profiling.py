"""Running what was slower in a project's tests under each profiler, in passes that are not timed."""

import math
import random
import statistics
import time
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

from bumpbench.harness.protocol import Message
from bumpbench.study.measure.policy import Rank
from bumpbench.study.measure.suite import plan
from bumpbench.study.measure.suite.contest import SuiteContest
from bumpbench.study.measure.suite.passes import Pass
from bumpbench.study.measure.suite.sides import Side
from bumpbench.study.measure.suite.suites import Suite
from bumpbench.study.measure.workers import BuiltCell, OutOfTime, WorkerError
from bumpbench.study.model import TIME, Comparison, Metric
from bumpbench.study.store.suite_records import Timing
from bumpbench.study.suites.history import Fate

from .cause import MOST
from .profiling import Counted, Profilers, Recorded, Unavailable
from .suites import is_start_up

# The seconds of the profiled tests, on both sides together. Shorter ones are repeated, at most this often.
LEAST_SECONDS, MOST_SECONDS, MOST_RUNS = 1.5, 8.0, 30
# A gain of this many seconds stands out in one run of the tests.
PLAIN_GAIN = 0.2
# Tests take about this many times as long under cProfile.
COUNTING_COST = 2.5
# How many tests are profiled for their memory.
GROWN_MOST = 3


@dataclass(frozen=True)
class _ProfiledSuite(Suite):
    # By cell: what harness/suite/profiled.py is asked for.
    profiles: dict[str, Message] = field(default_factory=dict)

    def request(self, built: BuiltCell) -> Message:
        return super().request(built) | {"profile": self.profiles[built.cell.id]}


@dataclass
class _ProfiledPass(Pass):
    recordings: dict[str, Message] = field(default_factory=dict)

    def _finish(self, sides: Sequence[Side]) -> None:
        super()._finish(sides)
        self.recordings |= {side.built.cell.id: side._summary.get("recording", {}) for side in sides}


class SuiteProfilers(Profilers):
    """`subject` is one of the suite's comparisons. A pass costs a start-up, so one serves several kinds of cause."""

    sampler, is_suite = "samples", True

    def __init__(self, contest: SuiteContest, subject: Comparison, deadline: float) -> None:
        super().__init__(contest.state, contest.cells, deadline)
        self.suite, self.judged, self.history = contest.suite, contest.judged, contest.judged.history
        self.subject, self.growth, self.runs = subject, subject.growth, 1
        self.costs, self.overhead = plan.costs(self.history), plan.overhead(self.history)
        self.is_start = is_start_up(self.judged, subject)
        self.is_timed = subject.cost_ratio > 1 + (subject.threshold or 0)
        self.is_single, self.chosen = not self.is_timed, self._choose()
        is_its_own = {*self.chosen} == {*self.judged.tests_of.get(subject.benchmark, self.judged.timed)}
        self.tests = 0 if is_its_own or self.is_start or not self.is_timed else len(self.chosen)

    def _sum(self, tests: Collection[str], figure: Callable[[Timing], float]) -> tuple[float, float]:
        stories = [self.history.stories[test].pairs for test in tests]
        old = sum(statistics.median(figure(each.old) for each in pairs) for pairs in stories)
        return old, sum(statistics.median(figure(each.new) for each in pairs) for pairs in stories)

    @cached_property
    def _shared(self) -> tuple[float, float]:
        """Mostly the collector's seconds, for each second of the old side's tests. Where they fall is chance."""
        own, _ = self._sum(self.judged.timed, lambda each: each.seconds)
        old, new = self._sum(self.judged.timed, lambda each: each.shared)
        return old / (own or 1), new / (own or 1)

    def _seconds(self, tests: Collection[str]) -> tuple[float, float]:
        """As the timed passes measured them."""
        old, new = self._sum(tests, lambda each: each.seconds)
        return old + old * self._shared[0], new + old * self._shared[1]

    def most_collecting(self) -> float:
        own, _ = self._sum(self.chosen, lambda each: each.seconds)
        return math.inf if self.is_start else max(0.0, own * (self._shared[1] - self._shared[0]))

    def _gain(self, tests: Collection[str]) -> float:
        old, new = self._seconds(tests)
        return new - old

    def _choose(self) -> list[str]:
        """The slower tests if they hold most of the slowdown, else the slower files, else files at random."""
        judged, subject = self.judged, self.subject
        if not self.is_timed:
            leaking = [test for test, growth in judged.growths.items() if growth == self.growth]
            grown = {test: self.history.stories[test].pairs[-1] for test in judged.timed}
            return leaking or sorted(grown, key=lambda t: grown[t].old.grown - grown[t].new.grown)[:GROWN_MOST]
        room = (self.deadline - time.monotonic() - 2 * self.overhead) / (1 + COUNTING_COST)
        seconds = LEAST_SECONDS if self.is_start else min(MOST_SECONDS, max(LEAST_SECONDS, room))
        slower = [each for each in judged.comparisons if (each.metric, each.verdict) == (TIME.name, "slower")]
        slower.sort(key=lambda each: (each != subject, each.baseline_value - each.candidate_value))
        whole = self._gain(judged.tests_of.get(subject.benchmark, judged.timed))
        batches = plan.batches(judged.timed, {}, len(judged.timed), random.Random())
        # Tests may share work, such as a fixture, so they are best seen together.
        is_plain = subject.scope == "suite" and whole >= PLAIN_GAIN and sum(self.costs.values()) <= seconds
        for scope in () if self.is_start or is_plain else ("file", "test"):
            parts = [judged.tests_of[each.benchmark] for each in slower if each.scope == scope]
            batches = parts if parts and self._gain([t for part in parts for t in part]) >= MOST * whole else batches
        tests = [[test] for batch in batches for test in batch]
        return [test for (test,) in tests[: max(1, plan.fitting(tests, self.costs, seconds))]]

    def levels(self, metric: Metric) -> tuple[float, float] | None:
        if metric == TIME:
            return (self.subject.baseline_value, self.subject.candidate_value) if self.is_start else self._levels
        if self.is_timed:  # a pass under memray is too slow to be made on the side
            return None
        own = (each for each in self.judged.comparisons if (each.metric, each.verdict) == (metric.name, "slower"))
        return next(((each.baseline_value, each.candidate_value) for each in own), None)

    @cached_property
    def _levels(self) -> tuple[float, float]:
        return self._seconds(self.chosen)

    def _pass(self, profiler: str, part: str, runs: int, cost: float = 1.0) -> list[Recorded]:
        """`cost` is how much the profiler slows things down. A pass that would not end in time is not begun."""
        history, tests = self.history, plan.with_context(self.history, self.chosen, is_timed=False)
        profiled = self.overhead if part == "start" else runs * sum(self.costs[test] for test in self.chosen)
        seconds = self.overhead + sum(self.costs[test] for test in tests) + (cost - 1 / runs) * profiled
        if time.monotonic() + seconds > self.deadline:
            raise OutOfTime
        # Cases whose names differ from process to process have been numbered.
        asked = {"profiler": profiler, "part": part, "runs": runs, "tests": [t.partition("[#")[0] for t in self.chosen]}
        profiles = {built.cell.id: asked | {"tool": self.tool(built, profiler)} for built in self.built}
        suite, (old, new) = _ProfiledSuite(**vars(self.suite), profiles=profiles), profiles
        avoided = history.tests(Fate.UNFINISHED, Fate.BROKEN)
        job = plan.Job("quick", Rank.SUSPECT, math.inf, history.why_apart, tests, seconds * (runs > 1), avoided)

        def show(done: int, total: int) -> None:
            self.state.progress.show("Profiling", done, total, f"{self.subject.benchmark}: {profiler}")

        show(0, 1)
        profiling = _ProfiledPass(self.state, suite, (old, new), history, job, self.deadline, show)
        sides = profiling.run().sides
        found = [profiling.recordings.get(cell) or {} for cell in (old, new)]
        is_whole = all(found) and all(set(self.chosen) <= {*side.passed, *side.failed} for side in sides)
        if not is_whole and time.monotonic() >= self.deadline:
            raise OutOfTime
        for recording, side in zip(found, sides, strict=True):
            if problem := recording.get("problem") or (not recording and (side.stopped or "the tests did not end")):
                raise Unavailable(problem)
        return [Recorded([each], each.get("runs", runs), each["seconds"]) for each in found]

    @cached_property
    def _samples(self) -> list[Recorded]:
        if self.is_start:
            return self._pass(self.sampler, "start", 1)
        self.runs = max(1, min(MOST_RUNS, int(LEAST_SECONDS / sum(self._levels))))
        old, new = sides = self._pass(self.sampler, "tests", self.runs)
        if self.runs > 1 and (new.seconds - old.seconds) / self.runs < MOST * self._gain(self.chosen):
            self.runs = 1  # the slowdown is in what a repeat does not run, such as a shared fixture
            return self._pass(self.sampler, "tests", 1)
        return sides

    def count(self) -> list[list[Counted]]:
        """The samples are taken first, since they tell more. Without time for the counts, those are empty."""
        uncounted = [[Counted([], {}, None, False)] for _ in self.built]
        if not self.is_timed:
            return uncounted
        try:
            self.record(self.sampler, 0)
            with suppress(OutOfTime):
                sides = self._pass("cProfile", "start" if self.is_start else "tests", 1, COUNTING_COST)
                return [[Counted(side.recordings[0]["functions"], {}, None, False)] for side in sides]
        except Unavailable as error:
            raise WorkerError(self.built[1].cell.id, "failed", str(error)) from None
        return uncounted

    def record(self, profiler: str, seconds: float, warm: bool = True, calls: int = 1) -> list[Recorded]:
        if profiler in (self.sampler, "clocks"):
            return self._samples
        if profiler == "waits":
            return [replace(side, recordings=[side.recordings[0]["waits"]]) for side in self._samples]
        if self.growth and profiler != "py-spy":
            runs = max(calls, min(MOST_RUNS, int(seconds / sum(self._levels))), 2)
            return self._pass(profiler, "repeats", runs, COUNTING_COST)
        return self._pass(profiler, "start" if self.is_start and self.is_timed else "tests", self.runs, COUNTING_COST)
