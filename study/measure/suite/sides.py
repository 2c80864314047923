"""One cell's run of the test command, as the host sees it."""

import math
from collections import Counter
from collections.abc import Collection, Iterable

from bumpbench.harness.protocol import Message, error_in
from bumpbench.matrix.secrets import masked
from bumpbench.matrix.variables import withheld
from bumpbench.study.measure.workers import BuiltCell, Worker, WorkerError
from bumpbench.study.store.suite_records import Ending, PassSide, Timing

from .mends import words_in
from .suites import Suite

# How long a worker may take beyond the limit that it enforces itself.
SPARE_SECONDS = 120
ONLY_COMPUTING = 0.9
NOTABLE_IMPORT_SECONDS = 0.001
LATE = "the budget ended before the first test. Mend an import that hangs, or raise --budget"
NO_RUNNER = "it ran no test with pytest or unittest"
OTHER_PYTHON = "the test command runs another Python than the cell's, as tox and Nox do. Give the command that they run"
# By the metric, the statement or address, and who sent it.
Made = Counter[tuple[str, str, str]]


class Side:
    def __init__(self, worker: Worker, built: BuiltCell, suite: Suite) -> None:
        self.worker, self.built, self.suite = worker, built, suite
        # The runner's tests in its order; and by each one that is still to run, its place.
        self.listed: list[str] = []
        self.pending: dict[str, int] = {}
        self.unloaded: dict[str, tuple[str, str]] = {}
        self.made: dict[str, Made] = {}
        self.logs: list[str] = []
        # The test that is to run twice.
        self.warmed = ""
        # Whether it goes first in this turn.
        self.leads = False
        self.is_over = False
        # The time ended before its first test, which says nothing about the tests.
        self.is_late = False
        # The seconds of the latest test, if its main thread did nothing but compute.
        self.computed = 0.0
        self.passed: dict[str, Timing] = {}
        self.failed: dict[str, str] = {}
        self.skipped: dict[str, str] = {}
        self.unfinished: dict[str, tuple[Ending, str]] = {}
        self._fixtures: dict[str, float] = {}
        self._imports: dict[str, float] = {}
        self._repeated: dict[str, tuple[tuple[int, float, int], ...]] = {}
        self._startup: float | None = None
        self.stopped: str | None = None
        self._dropped: list[int] = []
        self._summary: Message = {}
        self._gpu = False
        self._latest = ""
        self._withheld = set(withheld())

    def _send(self, verb: str, limit: float, **arguments: object) -> None:
        self.worker.timeout = limit + SPARE_SECONDS
        self.worker.send(verb, limit=limit, **arguments)

    def start(self, core: int | None, seed: int, limit: float, waiting_limit: float | None) -> None:
        """`started` waits for the outcome. `waiting_limit` is for sleeping."""
        suite = self.suite.request(self.built)
        self._send("start_tests", limit, suite=suite, core=core, seed=seed, waiting_limit=waiting_limit)

    def started(self) -> None:
        reply = self._take(self.worker.receive())
        if self._startup is None:
            self.is_late = reply["ended"] == "late"
            why = NO_RUNNER if reply["why"].endswith("status 0") else error_in(reply["log"]) or reply["why"]
            self.stopped = LATE if self.is_late else why
            self.logs.append(reply["log"])

    def keep_only(self, tests: Collection[str]) -> None:
        self.drop([test for test in self.pending if test not in tests])

    def drop(self, tests: Iterable[str]) -> None:
        self._dropped += [self.pending.pop(test) for test in tests if test in self.pending]

    def rename(self, names: dict[str, str]) -> None:
        self.listed = [names.get(test, test) for test in self.listed]
        self.pending = {names.get(test, test): place for test, place in self.pending.items()}

    def turn(
        self, tests: int, seconds: float, limits: tuple[float, float], cut: Ending, repeat_seconds: float
    ) -> list[str]:
        """Run up to that many tests, and begin none after that many seconds. Returns those that ended.

        `limits` are for the whole turn and for sleeping in it. `cut` is what it means to pass the first.
        """
        self.begin_turn(tests, seconds, limits, repeat_seconds)
        return self.end_turn(cut)

    def begin_turn(self, tests: int, seconds: float, limits: tuple[float, float], repeat_seconds: float) -> None:
        order = {"do": "run", "tests": tests, "seconds": min(seconds, 1e9), "drop": self._dropped}
        order["warmed"] = self.pending.get(self.warmed)
        idle_limit = None if math.isinf(limits[1]) else limits[1]
        self._send("run_tests", limits[0], order=order | {"repeat_seconds": repeat_seconds}, waiting_limit=idle_limit)
        self._dropped = []

    def end_turn(self, cut: Ending) -> list[str]:
        reply = self._take(self.worker.receive())
        is_done = any(event["event"] == "done" for event in reply["events"])
        if (self.is_over or is_done) and self.pending:
            how = cut if reply.get("ended") == "late" else reply.get("ended", "crashed")
            why = reply.get("why", "the runner ended before it")
            self.unfinished[next(iter(self.pending))] = how, "the budget ended while it ran" if how == "budget" else why
            self.logs.append(reply.get("log", ""))
            self.pending.clear()
        return [self.listed[event["test"]] for event in reply["events"] if event["event"] == "test"]

    def finish(self, surveys: bool) -> None:
        """`finished` waits for the outcome."""
        if not self.is_over:
            self._send("finish_tests", SPARE_SECONDS / 2, surveys=surveys)

    def finished(self) -> None:
        if not self.is_over:
            self._close(self._take(self.worker.receive()))
        for name, file in self._summary.get("shadowed", {}).items():
            raise WorkerError(
                self.built.cell.id, "mismatch", f"the tests import {name} from {file}, not the installed one"
            )

    def _close(self, reply: Message) -> None:
        """The session's fixtures are torn down once both sides have ended. That belongs to the last test."""
        test, closing = self._latest, self._summary.get("closing")
        if test not in self.passed:
            return
        if closing and not closing["why"]:
            self.passed[test] = self.passed[test]._replace(shared=self.passed[test].shared + closing["seconds"])
        elif closing:
            del self.passed[test], self.made[test]
            self.failed[test] = closing["why"]
            self.logs.append(f"{test}\n\n{closing['log']}")
        elif not (self._summary or self.pending):
            del self.passed[test], self.made[test]
            self.unfinished[test] = reply["ended"], reply["why"]
            self.logs.append(reply["log"])

    def _take(self, reply: Message) -> Message:
        self.is_over, self._gpu = "ended" in reply, reply.get("gpu", False)
        for event in reply["events"]:
            match event["event"]:
                case "claimed" if not event["is_own_python"]:
                    raise WorkerError(self.built.cell.id, "mismatch", OTHER_PYTHON)
                case "listed":
                    self._list(event)
                case "test":
                    self._add(self.listed[event["test"]], event)
                case "repeated":
                    self._repeated[self.listed[event["test"]]] = tuple(map(tuple, event["series"]))
                case "summary":
                    self._summary = event
        return reply

    def _outcome(self, outcome: str, why: str) -> str:
        """A test that skips itself for lack of a withheld variable would have run in the project's own job."""
        return "failed" if words_in(why) & self._withheld else outcome

    def _list(self, event: Message) -> None:
        self._startup, seen = event["seconds"], Counter[str]()
        self.unloaded = {file: (self._outcome(outcome, why), why) for file, (outcome, why) in event["unloaded"].items()}
        for file, name in event["tests"]:
            seen[test := masked(f"{file}::{name}")] += 1
            self.listed.append(test if seen[test] == 1 else f"{test}[{seen[test]}]")
        self.pending = {test: place for place, test in enumerate(self.listed)}

    def _add(self, test: str, event: Message) -> None:
        self.pending.pop(test, None)
        self._latest = test
        self.computed = event["seconds"] if event.get("computing", 0) > ONLY_COMPUTING else 0.0
        if event["outcome"] == "passed":
            made, counts = Made(), Counter[str]()
            for each in event["made"]:
                made[each["metric"], each["statement"], each["sender"]] = each["count"]
                counts[each["metric"]] += each["count"]
            seconds = round(max(event["seconds"], 1e-7), 7), round(max(event["shared"], 0), 7)
            self.passed[test] = Timing(*seconds, counts["queries"], counts["connections"], event["grown"], self.leads)
            self.made[test], self._startup = made, (self._startup or 0) + max(0, event["imports"])
            if event["imports"] > NOTABLE_IMPORT_SECONDS:
                self._imports[test] = round(event["imports"], 4)
            return
        self._fixtures[test] = event["shared"]
        if self._outcome(event["outcome"], event["why"]) == "failed":
            self.failed[test] = event["why"]
            self.logs.append(f"{test}\n\n{event['log']}")
        else:
            self.skipped[test] = f"it is skipped: {event['why']}"

    def record(self) -> PassSide:
        summary = self._summary
        return PassSide(
            startup=self._startup,
            stopped=self.stopped,
            passed=self.passed,
            imports=self._imports,
            failed=self.failed,
            skipped=self.skipped,
            fixtures={test: seconds for test, seconds in self._fixtures.items() if seconds},
            unfinished=self.unfinished,
            repeated=self._repeated,
            peak_memory=summary.get("peak_memory"),
            retained=(summary["blocks"], summary["held"]) if summary else None,
            used=tuple(summary["used"]) if summary and not summary["ran_others"] else None,
            gpu=self._gpu,
        )
