"""The comparisons of a suite in one pair of cells: the whole, start-up, each file and each test."""

import math
import statistics
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial

from bumpbench.matrix.thresholds import rule_for
from bumpbench.study.model import COUNTS, MEMORY, TIME, Comparison, Scope
from bumpbench.study.stats.error_budget import FALSE_ALARMS, FIRST_LOOK
from bumpbench.study.stats.growth import Growth, find_growth
from bumpbench.study.stats.sequential import Judgement
from bumpbench.study.store.ledger import Ledger
from bumpbench.study.store.records import TESTS_THRESHOLDS
from bumpbench.study.store.suite_records import PassSide, SuitePass

from . import counts, estimates
from .estimates import Run
from .history import Fate, History, overhead
from .names import ALL_TESTS, STARTUP, file_of

# A test or a file that takes less is too short to time alone. It counts with its file, or with the whole.
SHORT_SECONDS = 0.005
# Such a part is still compared if it gains this much. Tests that take less than SHORT_SUITE count with start-up.
LEAST_GAIN, SHORT_SUITE = 0.0002, 0.02
# A run of a part that takes this many times its shortest has paid for a fixture that it shares with others.
DILUTED = 3
# In fewer runs of a test, even a small cache is still filling, and would look like a leak.
LEAK_CALLS = 80
# How the false alarms are divided. The parts share theirs.
ALARMS = {"suite": 0.3, "startup": 0.15, "parts": 0.45, "memory": 0.1}

Part = tuple[str, Scope]


def _undiluted(runs: Sequence[Run]) -> list[Run]:
    shortest = min(min(run.old, run.new) for run in runs)
    return [run for run in runs if min(run.old, run.new) <= DILUTED * shortest + SHORT_SECONDS]


def _runs(passes: Mapping[int, SuitePass], figure: Callable[[PassSide], float | None]) -> list[Run]:
    """Of the passes in which both sides have the figure."""
    both = ((number, figure(each.sides[0]), figure(each.sides[1])) for number, each in passes.items())
    return [Run(number, old, new) for number, old, new in both if old and new]


def _fixtures(test: str, side: PassSide) -> float | None:
    return side.fixtures.get(test)


def _changes(runs: Sequence[Run]) -> list[float]:
    return [math.log(run.new / run.old) for run in runs]


def _seconds(runs: Sequence[Run]) -> float:
    return statistics.median(run.old for run in runs)


class Judged:
    """`tests_of` says which tests stand behind each comparison of a file or a test."""

    def __init__(self, ledger: Ledger, entry: str, old: str, new: str) -> None:
        self.session, self.entry, self.old, self.new = ledger.session, entry, old, new
        self.history = History(ledger.passes.get((entry, old, new), ()))
        suites = len({each for each, _, _ in ledger.passes}) + bool(ledger.checks)
        self.alpha = FALSE_ALARMS / max(1, suites * sum(len(group) - 1 for group in ledger.session.groups))
        self.timed = self.history.tests(Fate.TIMED)
        self.files = defaultdict[str, list[str]](list)
        for test in self.timed:
            self.files[file_of(test)].append(test)
        self.tests_of: dict[str, list[str]] = {}

    def threshold(self, name: str, scope: Scope, metric: str = TIME.name) -> float:
        session = self.session
        if metric in MEMORY:
            return rule_for(name, session.thresholds, metric, is_main=False) or session.memory_threshold
        usual = TESTS_THRESHOLDS[scope != "suite"] if session.has_default_threshold else session.threshold
        return rule_for(name, session.thresholds, metric) or session.entry_thresholds.get(self.entry) or usual

    def _accepted(self, metric: str) -> set[str]:
        """The tests that have a limit of their own. Their files and the whole are judged without them."""
        rules, is_main = self.session.accept, metric == TIME.name
        if not rules or rule_for(self.history.prefix + ALL_TESTS, rules, metric, is_main) is not None:
            return set()
        return {test for test in self.timed if rule_for(self.history.name(test), rules, metric, is_main) is not None}

    @cached_property
    def pass_seconds(self) -> float:
        return statistics.fmean([each.elapsed for each in self.history.samples.values()] or [0.0])

    @cached_property
    def _part_seconds(self) -> float:
        """A pass for a part starts the tests, and runs a file or two of them."""
        return min(self.pass_seconds, overhead(self.history) + 2 * self.pass_seconds / max(1, len(self.files)))

    def _comparison(
        self, name: str, scope: Scope, found: Judgement, old_value: float, is_apart: bool, metric: str = TIME.name
    ) -> Comparison:
        pass_seconds = self.pass_seconds if scope == "suite" else self._part_seconds
        return Comparison(
            *(name, metric, self.old, self.new, found.ratio, found.low, found.high, found.rounds, found.verdict),
            output="unchecked",
            baseline_value=old_value,
            candidate_value=old_value * found.ratio,
            estimator=found.estimator,
            schedule="processes" if is_apart else "turns",
            seconds_to_settle=found.rounds_needed and (found.rounds_needed - found.rounds) * pass_seconds,
            threshold=self.threshold(name, scope, metric),
            not_slower=found.not_slower,
            ceiling=found.ceiling,
            scope=scope,
        )

    def _startups(self, passes: Mapping[int, SuitePass]) -> list[Run]:
        """The first pass compiles and caches what later ones only read."""
        runs = _runs(passes, lambda side: side.startup)
        return runs[1:] if len(runs) > FIRST_LOOK else runs

    def _whole(self) -> Iterator[Comparison]:
        history, samples, accepted = self.history, self.history.samples, self._accepted(TIME.name)
        files = defaultdict[str, list[list[Run]]](list)
        for test, story in history.stories.items():
            pairs = (each for each in (*story.in_step, *story.apart) if each.number in samples)
            runs = [Run(n, old.seconds + old.shared, new.seconds + new.shared) for n, old, new in pairs]
            if story.fate in (Fate.SKIPPED, Fate.FAILING):  # it may have set up a fixture for the others
                runs = _runs(samples, partial(_fixtures, test))
            if runs and test not in accepted:
                files[file_of(test)].append(runs)
        startups = self._startups(samples)
        if not (self.timed and (files or (accepted and startups))):
            return
        share = 1 - len(history.tests(Fate.UNSEEN)) / len(history.stories)
        name, is_apart, notes = history.prefix + ALL_TESTS, history.why_apart is not None, tuple[str, ...]()
        found, seconds = estimates.of_whole(files.values() or [[startups]], share, not is_apart)
        if startups and (not files or seconds * max(1, math.exp(found.change)) < SHORT_SUITE):
            kept = {run.number for run in startups}
            tests = [[run for run in runs if run.number in kept] for file in files.values() for runs in file]
            found, seconds = estimates.of_whole([[startups, *filter(None, tests)]], 1, not is_apart)
            notes = ("The tests are too short to time alone, so this includes start-up.",)
        notes += ("Tests with an accepted slowdown are left out of it.",) if accepted else ()
        verdict = estimates.judged(found, self.threshold(name, "suite"), self.alpha * ALARMS["suite"], is_whole=True)
        yield replace(self._comparison(name, "suite", verdict, seconds, is_apart), notes=notes, growth=self.growth)

    def _of_process(self, name: str, scope: Scope, metric: str, runs: Sequence[Run], share: float) -> Comparison:
        is_apart = self.history.why_apart is not None
        spread = estimates.PROCESS_SPREAD if metric in MEMORY else None if is_apart else estimates.LEAST_SPREAD
        found = estimates.of_part(_changes(runs), spread)
        verdict = estimates.judged(found, self.threshold(name, scope, metric), self.alpha * share)
        return self._comparison(name, scope, verdict, _seconds(runs), is_apart, metric)

    def _process(self) -> Iterator[Comparison]:
        history, is_apart = self.history, self.history.why_apart is not None
        alike = {
            number: each
            for number, each in enumerate(history.passes)
            if each.purpose in ("sample", "open") and bool(each.why_apart) == is_apart
        }
        # A pass that leaves out the test with a slow import, or the one that needs the memory, would hide that.
        worst = {*history.importers[:1]}
        importing = {n: each for n, each in alike.items() if all(worst <= side.passed.keys() for side in each.sides)}
        if runs := self._startups(importing or alike):
            yield self._of_process(history.prefix + STARTUP, "startup", TIME.name, runs, ALARMS["startup"])
        if runs := _runs(history.samples, lambda side: side.peak_memory):
            yield self._of_process(history.prefix + ALL_TESTS, "suite", MEMORY[0], runs, ALARMS["memory"])

    @cached_property
    def warming_up(self) -> str:
        """The first test, if all that it gains may be work that has moved there from start-up. Or else nothing.

        Only a second run in one process can then accuse it. A gain that matters to start-up or to the whole needs none.
        """
        first, startups = next(iter(self.timed), ""), self._startups(self.history.samples)
        story = self.history.stories.get(first)
        if not (story and story.in_step and startups and self.timed[1:]) or story.why_old or story.why_new:
            return ""
        cold = [new.seconds - old.seconds for number, old, new in story.in_step if number in self.history.samples]
        limit = self.threshold(self.history.prefix + STARTUP, "startup") * _seconds(startups)
        whole = sum(self.history.stories[test].pairs[-1].old.seconds for test in self.timed)
        limit = min(limit, self.threshold(self.history.prefix + ALL_TESTS, "suite") * whole)
        return first if cold and 0 < statistics.median(cold) < limit else ""

    def _part_runs(self, is_apart: bool) -> dict[Part, list[Run]]:
        """Of the tests that ran in step, or of those that ran only apart; and of their files."""
        parts: dict[Part, list[Run]] = {}
        accepted = self._accepted(TIME.name)
        for file, all_tests in self.files.items():
            tests = [test for test in all_tests if is_apart != bool(self.history.stories[test].in_step)]
            sums = defaultdict[int, list[float]](lambda: [0.0, 0.0])
            for test in tests:
                runs = [Run(n, old.seconds, new.seconds) for n, old, new in self.history.stories[test].pairs]
                name = self.history.name(test)
                runs = [run for run in runs if self.history.passes[run.number].warmed == test] or runs
                parts[name, "test"], self.tests_of[name] = _undiluted(runs), [test]
                for run in () if test in accepted or test == self.warming_up else parts[name, "test"]:
                    sums[run.number][0] += run.old
                    sums[run.number][1] += run.new
            name = self.history.prefix + file
            if len(tests) > 1 and sums and name not in self.tests_of:
                parts[name, "file"], self.tests_of[name] = [Run(n, *both) for n, both in sums.items()], tests
        return parts

    def _spreads(self, parts: Mapping[Part, Sequence[Run]]) -> dict[Part, float]:
        """From the samples alone. The other passes choose the noisiest tests, and would move the bounds of all."""
        fair = ((key, [run for run in runs if run.number in self.history.samples]) for key, runs in parts.items())
        found = estimates.neighbours_spreads({key: (_seconds(runs), _changes(runs)) for key, runs in fair if runs})
        return dict.fromkeys(parts, estimates.USUAL_SPREAD) | found

    def _parts(self) -> Iterator[Comparison]:
        alpha = self.alpha * ALARMS["parts"] / max(1, len(self.timed) + len(self.files))
        for is_apart in False, True:
            parts = self._part_runs(is_apart)
            # Apart, all tests of a pass meet the same noise, so their neighbours say nothing of it.
            spreads = {} if is_apart else self._spreads(parts)
            for (name, scope), runs in parts.items():
                threshold, seconds, spread = self.threshold(name, scope), _seconds(runs), spreads.get((name, scope))
                changes = _changes(runs)
                found = estimates.of_part(changes, spread)
                gain = seconds * math.expm1(found.change)
                is_short = seconds + max(0.0, gain) < SHORT_SECONDS
                if is_short and gain <= LEAST_GAIN:
                    continue
                verdict = estimates.judged(found, threshold, alpha)
                is_cold = scope == "test" and not self.history.passes[runs[0].number].warmed
                if verdict.verdict == "slower" and is_cold and self.tests_of[name] == [self.warming_up]:
                    verdict = replace(verdict, verdict="inconclusive", rounds_needed=verdict.rounds + FIRST_LOOK)
                top = math.exp(estimates.ceiling(changes, spread, found.change)) if spread else math.inf
                verdict = replace(verdict, ceiling=top) if top < (verdict.high or 0) else verdict
                if not is_short or (verdict.low or 0) > 1 + threshold:
                    yield self._comparison(name, scope, verdict, seconds, is_apart)

    def _count(self, name: str, scope: Scope, metric: str, count: counts.Counted, tests: Sequence[str]) -> Comparison:
        verdict = counts.judged(count, self.threshold(name, scope, metric))
        found = self._comparison(name, scope, verdict, count.old, False, metric)
        notes = tuple(counts.notes(self.history, tests, metric)) if count.steady > 0 else ()
        return replace(found, candidate_value=count.new, notes=notes)

    def _counts(self) -> Iterator[Comparison]:
        """Of a test, only where its count changed."""
        for metric in COUNTS if self.timed else ():
            by_test = {test: counts.of_test(self.history, test, metric) for test in self.timed}
            risen = [test for test, count in by_test.items() if count.steady > 0]
            accepted = self._accepted(metric)
            whole = counts.total([replace(c, new=c.old, steady=0) if t in accepted else c for t, c in by_test.items()])
            yield self._count(self.history.prefix + ALL_TESTS, "suite", metric, whole, risen)
            for test in (test for test, count in by_test.items() if count.steady):
                self.tests_of[self.history.name(test)] = [test]
                yield self._count(self.history.name(test), "test", metric, by_test[test], [test])

    @cached_property
    def growths(self) -> dict[str, Growth]:
        """By test: what grows while it is repeated."""
        repeats = [each.sides for each in self.history.passes if each.purpose == "repeat"]
        found = {}
        for test in dict.fromkeys(test for _, new in repeats for test in new.repeated):
            both = [
                (old.repeated[test], new.repeated[test])
                for old, new in repeats
                if test in old.repeated.keys() & new.repeated.keys()
            ]
            if both and (growth := find_growth(*zip(*both, strict=True), least_calls=LEAK_CALLS)):
                found[test] = growth
        return found

    @property
    def growth(self) -> Growth | None:
        leaks = (each for each in self.growths.values() if each.metric == "memory")
        return max(leaks, key=lambda each: (not each.may_be_cache, each.rate), default=None)

    @cached_property
    def comparisons(self) -> list[Comparison]:
        if self.old == self.new:
            return []
        return [*self._whole(), *self._process(), *self._parts(), *self._counts()]
