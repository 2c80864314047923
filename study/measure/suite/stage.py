"""The stage of a run that surveys each suite, and leaves only its chosen tests among the benchmarks."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from bumpbench.matrix.model import Benchmark
from bumpbench.study.judge.code import changed_packages
from bumpbench.study.measure.state import RunState
from bumpbench.study.measure.tasks import Task
from bumpbench.study.measure.workers import BuiltCell, WorkerError
from bumpbench.study.stats.error_budget import MIN_ROUNDS, SURE_ROUNDS
from bumpbench.study.store.fingerprints import entry_name
from bumpbench.study.store.records import SuiteRecord

from . import choice
from .rehearsal import Rehearsed, rehearse
from .runners import Runner, Test, wanted
from .survey import Surveyed, cleared, longest, open_sides, survey

# The most that each step may take of the time that is left when it begins.
SURVEY_SHARE, CONFIRMING_SHARE, REHEARSAL_SHARE, TIMING_SHARE = 0.4, 0.15, 0.15, 0.7
# Each comparison makes all others need more rounds, so no budget buys more than this.
MOST_TIMED = 40
# The comparison of import and collection takes about this many runs on each side.
COLLECTION_RUNS = MIN_ROUNDS + 2


def _why_broken(outcome: str, why: str) -> str:
    return f"pytest now skips it{f' ({why})' if why else ''}" if outcome == "skipped" else why


@dataclass
class Selection:
    """One suite in one pair of cells."""

    state: RunState
    entry: Benchmark
    tasks: Sequence[Task]
    cells: Sequence[BuiltCell]
    deadline: float
    # By a test's name, or a module's: why it is broken, and why it is left out.
    broken: dict[str, str] = field(default_factory=dict)
    failing: dict[str, str] = field(default_factory=dict)
    surveyed: list[Surveyed] = field(default_factory=list)
    # The tests that look much slower and cannot be timed, and the modules that do not load with the old versions.
    glaring: list[str] = field(default_factory=list)
    unloaded: list[str] = field(default_factory=list)
    # What starting pytest and collecting the rehearsed tests took.
    import_seconds: float = 0.0

    def __post_init__(self) -> None:
        self.old, self.new = (built.cell.id for built in self.cells)
        # Where no package differs, something else does, and any test may meet it.
        self.changed = changed_packages(self.state.ledger, self.old, self.new) or None
        self.at_once = self.state.matrix.schedule != "processes" and not self.state.has_gpu
        self.limit = self.entry.timeout or longest(self._left(SURVEY_SHARE))

    def _left(self, share: float) -> float:
        return share * (self.deadline - time.monotonic())

    def _until(self, share: float) -> float:
        return time.monotonic() + self._left(share)

    def _collected(self) -> tuple[list[Test], int]:
        """The tests to run, and how many more are settled by their marks or by a module that does not load."""
        tests, settled = [], 0
        for task in (each for each in self.tasks if each.style != "collection"):
            before, after = task.errors.get(self.old), task.errors.get(self.new)
            if not (before or after) and {self.old, self.new} <= task.addresses.keys():
                tests.append(Test.of(task, self.new))
                continue
            settled += bool(before or after or self.new in task.addresses)
            if before and before.status == "failed":
                self.failing[task.name] = before.reason
                self.unloaded.append(task.name)
            elif after and not before:
                self.broken[task.name] = _why_broken(after.status, after.reason)
            elif not before and self.new in task.addresses:
                self.failing[task.name] = "the old side has no test of that name"
        return tests, settled

    def _drop(self, found: Surveyed) -> None:
        if choice.is_glaring(found, self.changed):
            self.glaring.append(found.test.task.name)

    def _survey(self, tests: Sequence[Test]) -> None:
        deadline = self._until(SURVEY_SHARE)
        with open_sides(self.cells, tests[0].task, None, deadline, self.at_once) as sides:
            for found in survey(sides, tests, deadline, partial(choice.needs_fixtures, changed=self.changed)):
                if found.is_reached:
                    self.surveyed.append(found)
                else:
                    self._drop(found)
                left = deadline - time.monotonic()
                self.state.progress.show("Running the tests", len(self.surveyed), len(tests), found.test.file, left)
        self.state.progress.show("Running the tests", len(tests), len(tests))
        self.failing |= {each.test.task.name: each.old.why for each in self.surveyed if each.old.outcome == "failed"}
        suspects = [each for each in self.surveyed if each.looks_broken]
        unsteady = cleared(self.cells, [each.test for each in suspects], self.limit, self._until(CONFIRMING_SHARE))
        for each in suspects:
            (self.failing if each.test.name in unsteady else self.broken)[each.test.task.name] = _why_broken(
                each.new.outcome, each.new.why
            )
        logs = [f"{each.test.task.name}\n\n{each.new.log}" for each in suspects if each.test.name not in unsteady]
        self.state.folder.write_log(self.new, "broken tests", "\n\n".join(logs))

    def _chosen(self, candidates: Sequence[Surveyed]) -> list[Rehearsed]:
        """As many as the time left can answer. The first is taken in any case."""
        chosen, files = list[Rehearsed](), wanted((), (each.test.file for each in candidates))
        task, began = candidates[0].test.task, time.monotonic()
        with open_sides(self.cells, task, files, self.deadline, self.at_once) as sides:
            sides.each(Runner.start)
            self.import_seconds, end = time.monotonic() - began, self._until(REHEARSAL_SHARE)
            room = self._left(TIMING_SHARE) - (SURE_ROUNDS + 2 * COLLECTION_RUNS) * self.import_seconds / 2
            for found in candidates:
                if chosen and (time.monotonic() > end or len(chosen) == MOST_TIMED or room < choice.FIXED_SECONDS):
                    break
                self.state.progress.show("Choosing tests to time", len(chosen), MOST_TIMED, found.test.task.name)
                rehearsed = rehearse(sides, found, self.changed, self.limit)
                if rehearsed and (rehearsed.seconds < room / 2 or not chosen):
                    chosen.append(rehearsed)
                    room -= rehearsed.seconds
                else:
                    self._drop(found)
        self.state.progress.show("Choosing tests to time", len(chosen), len(chosen))
        return chosen

    def _addresses(self, chosen: Sequence[Rehearsed]) -> dict[str, list[object]]:
        files = wanted((each.found.test for each in chosen), (each.found.test.file for each in chosen if each.in_order))
        return {
            each.found.test.task.name: [
                each.found.test.name,
                {"wanted": files, "once": each.once, "in_order": each.in_order, "whole": each.found.test.whole},
            ]
            for each in chosen
        }

    def _collection(self, chosen: Sequence[Rehearsed]) -> dict[str, list[object]]:
        """Of the files of the first few timed tests. With none of those, there is time for the whole suite."""
        task = next((each for each in self.tasks if each.style == "collection"), None)
        if not task or not any(each.passed for each in self.surveyed):
            return {}
        tests = [each.found.test for each in chosen] or [each.test for each in self.surveyed if each.passed]
        return {task.name: ["", {"wanted": wanted(tests, () if chosen else (test.file for test in tests))}]}

    def _unseen(self) -> list[str]:
        """Where no test was seen to run the change: those that may run it all the same."""
        ran = (each for each in self.surveyed if choice.exposed(each, self.changed).packages and each.old.trace)
        in_fixtures = (each for each in self.surveyed if choice.needs_fixtures(each, self.changed))
        return [*self.unloaded, *(each.test.task.name for each in (*ran, *in_fixtures))]

    def run(self) -> SuiteRecord:
        began, (tests, settled) = time.monotonic(), self._collected()
        if tests:
            self._survey(tests)
        ran = {
            each.test.task.name: choice.exposed(each, self.changed).packages for each in self.surveyed if each.passed
        }
        exposed = [each for each in self.surveyed if each.passed and (ran[each.test.task.name] or not self.changed)]
        candidates = choice.ranked([each for each in exposed if each.new.can_be_timed], self.changed)[: 2 * MOST_TIMED]
        chosen = self._chosen(candidates) if candidates else []
        for each in (each for each in exposed if not each.new.can_be_timed):
            self._drop(each)
        return SuiteRecord(
            entry=entry_name(self.entry),
            old=self.old,
            new=self.new,
            elapsed=time.monotonic() - began,
            collected=settled + len(tests),
            reached=settled + len(self.surveyed),
            exposed=len(exposed),
            broken=self.broken,
            failing=self.failing,
            exercised=self.changed and {p: tuple(name for name in ran if p in ran[name]) for p in sorted(self.changed)},
            suspects=tuple(e.test.task.name for e in exposed if choice.exposed(e, self.changed).calls_rose),
            glaring=tuple(self.glaring),
            unseen=() if exposed else tuple(dict.fromkeys(self._unseen())),
            timed=self._addresses(chosen) | self._collection(chosen),
        )


def _unread(tasks: Sequence[Task], cells: Sequence[str]) -> dict[str, WorkerError]:
    """By cell: why pytest collected nothing there."""
    empty = [cell for cell in cells if not any(cell in task.addresses for task in tasks if task.style == "test")]
    return {cell: error for cell in empty if (error := next((t.errors[cell] for t in tasks if cell in t.errors), None))}


def _survey_pair(state: RunState, entry: Benchmark, pair: tuple[str, str], deadline: float) -> None:
    tasks, whole = [task for task in state.tasks if task.entry == entry], Task(entry_name(entry), entry)
    errors = _unread(tasks, pair)
    try:
        if not errors:
            state.record(Selection(state, entry, tasks, [state.built[cell] for cell in pair], deadline).run())
    except WorkerError as error:
        errors = {error.cell: error}
    for cell in pair if errors else ():
        state.fail(whole, errors.get(cell) or WorkerError(cell, "skipped", "the other side cannot run its tests"))


def choose_tests(state: RunState) -> None:
    """A run that is continued keeps the tests that it has begun to time, unless more time may reach what it missed."""
    groups = [[cell for cell in group if cell in state.built] for group in state.matrix.groups()]
    pairs = [(group[0], cell) for group in groups for cell in group[1:] or group]
    work = [(entry, pair) for entry in state.matrix.benchmarks if entry.tests for pair in pairs]
    with state.measuring():
        for done, (entry, pair) in enumerate(work):
            earlier = state.ledger.suites.get((entry_name(entry), *pair))
            if not earlier or earlier.glaring or not (earlier.exposed or earlier.reached == earlier.collected):
                _survey_pair(state, entry, pair, time.monotonic() + state.seconds_left / (len(work) - done))


def only_chosen(tasks: Sequence[Task], suites: Sequence[SuiteRecord], built: Mapping[str, BuiltCell]) -> list[Task]:
    """The other benchmarks, and then the chosen tests in their order. A test that fails in any pair is not timed."""
    tests = {task.name: task for task in tasks if task.entry.tests}
    left_out = {name for suite in suites for name in (*suite.broken, *suite.failing)}
    timed = {name: address for suite in suites for name, address in suite.timed.items() if name not in left_out}
    chosen = [
        replace(tests[name], addresses=dict.fromkeys(built, timed[name]), errors={}) for name in timed if name in tests
    ]
    return [*(task for task in tasks if not task.entry.tests), *chosen]
