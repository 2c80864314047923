"""Running single tests in a cell, outside any round."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal

from bumpbench.study.measure.processes import LEAVE_SECONDS
from bumpbench.study.measure.tasks import Task
from bumpbench.study.measure.workers import BuiltCell, OutOfTime, Worker, WorkerError, seeded
from bumpbench.study.store.records import parse_as
from bumpbench.study.store.traces import Trace

# All sides get the same hashes, so that their traces can be compared.
SEED = 1


@dataclass(frozen=True)
class Test:
    task: Task
    # As the harness names it; its file, within the project; and its function.
    name: str
    file: str
    function: str
    # Whether its fixtures are traced and timed with it.
    whole: bool = False

    @classmethod
    def of(cls, task: Task, cell: str) -> "Test":
        name, place = task.addresses[cell]
        assert isinstance(place, dict)
        return cls(task, str(name), place["file"], place["function"])


@dataclass(frozen=True)
class Seen:
    """What came of one run of a test. It is `late` if it ran beyond its limit."""

    outcome: Literal["passed", "failed", "skipped", "late"]
    why: str = ""
    log: str = ""
    # Of its call; of that with its fixtures and pytest's own work; and of the tests that were run before it.
    seconds: float = 0.0
    total_seconds: float = 0.0
    before_seconds: float = 0.0
    trace: Trace | None = None
    # Whether its call imported a module, and whether its fixtures leave the clock alone.
    imports: bool = False
    can_be_timed: bool = False
    # The packages whose Python code its fixtures ran.
    setup: tuple[str, ...] = ()

    @property
    def passed(self) -> bool:
        return self.outcome == "passed"


def wanted(tests: Iterable[Test], whole_files: Iterable[str] = ()) -> dict[str, list[str]]:
    """What the harness is to collect: by file, the names of test functions, or none for all."""
    files: dict[str, set[str]] = {}
    for test in tests:
        files.setdefault(test.file, set()).add(test.function)
    return {file: sorted(names) for file, names in files.items()} | {file: [] for file in whole_files}


class Runner:
    """A process that has collected the tests. They run in a forked child of it, if it can be forked."""

    def __init__(self, built: BuiltCell, task: Task, files: dict[str, list[str]] | None, deadline: float) -> None:
        address: list[object] = ["", {"wanted": files}]
        self.built, self.deadline = built, deadline
        self.task = replace(task, addresses={built.cell.id: address}, errors={})
        self.can_fork = self._has_child = False
        self._worker: Worker | None = None

    def start(self) -> Worker:
        """Raises WorkerError and OutOfTime."""
        if not self._worker:
            self._worker = Worker(self.built, seeded(SEED), None, self.deadline)
            request = self.task.request(self.built)
            reply = self._worker.ask("preload", benchmark=request, seed=SEED, for_children=True, for_trials=False)
            self.can_fork = reply["forkable"]
        return self._worker

    def run(self, test: Test, limit: float, traced: bool = False, in_order: bool = False) -> Seen:
        """`in_order` first runs the tests that come before it in its file. Raises as `start` does."""
        worker = self.start()
        if self.can_fork and not self._has_child:
            worker.ask("fork", seed=SEED)
            self._has_child = True
        try:
            how = {"traced": traced, "in_order": in_order, "whole": test.whole}
            reply = worker.ask("watch_test", name=test.name, timeout=limit, **how)
        except WorkerError as error:  # the process has been ended
            self._has_child = False
            if worker.closed or not self.can_fork:
                self.close()
            if error.reason.startswith("no answer within"):
                return Seen("late", f"it did not end within {limit:.0f} s", error.log, limit, limit)
            return Seen("failed", error.reason, error.log)
        return parse_as(Seen, reply)

    def forget(self) -> None:
        """The next test runs in a process that has run no other, if that takes only a fork."""
        if self._worker and self._has_child:
            self._leave(self._worker)
            if self._worker.status == "ok":  # after a failure the keeper has ended the child already
                self._worker.ask("end")
            self._has_child = False

    def _leave(self, worker: Worker) -> None:
        with suppress(WorkerError):
            worker.ask("leave", timeout=LEAVE_SECONDS)

    def close(self) -> None:
        if worker := self._worker:
            self._worker, self._has_child, worker.deadline = None, False, float("inf")
            with suppress(OutOfTime):
                if worker.is_idle:
                    self._leave(worker)
            worker.close()
