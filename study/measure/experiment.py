"""A run from start to end. Each stage has a file of its own, and this one calls them in order."""

import time
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cached_property

from filelock import FileLock, Timeout

from bumpbench.images.backends.interface import Backend
from bumpbench.images.errors import EngineError
from bumpbench.images.gpus import for_machine
from bumpbench.images.sizes import check_fits
from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.model import Matrix
from bumpbench.study.model import Findings
from bumpbench.study.progress import Progress
from bumpbench.study.results.findings import findings
from bumpbench.study.store import continuing
from bumpbench.study.store.folder import RunFolder
from bumpbench.study.store.ledger import Ledger, damaged, open_ledger
from bumpbench.study.store.records import End, ExecutorName, Session

from .claims import claimed
from .environments import lock_cells, with_locks
from .prepare import Locks, Preparation
from .scheduler import Scheduler
from .session import describe_session
from .state import RunState
from .suite.contest import SuiteContest
from .suite.suites import Suite, suites_of
from .tasks import Reader, Task
from .workers import BuiltCell

# Goes on from the comparison of the matrix's cells, with cells of its own choice.
Search = Callable[["Experiment"], None]
# With a search, the comparison of the matrix's cells may take this share of the budget.
OPENING_SHARE = 0.5
CONTINUES = "The same command with the same --out continues it."


@dataclass(frozen=True)
class Executor:
    """Has jobs measure the groups of the built cells. Returns notes for the report."""

    name: ExecutorName
    run: Callable[["Experiment", dict[str, BuiltCell]], list[str]]


@dataclass(frozen=True)
class Request:
    matrix: Matrix
    folder: RunFolder
    command: str  # that repeats the run
    only: Sequence[str] = ()
    # An earlier run whose locks are used in place of resolving.
    locks_from: RunFolder | None = None
    inquiry: Search | None = None
    reader: Reader | None = None
    executor: Executor | None = None
    # After its trial, for each benchmark.
    most_rounds: int | None = None


class Experiment:
    def __init__(self, request: Request, backend: Backend, progress: Progress) -> None:
        self.request, self.backend, self.progress = request, backend, progress
        self.matrix, self.folder = for_machine(request.matrix, backend.gpus()), request.folder
        earlier = open_ledger(self.folder)
        if earlier.rounds and not earlier.has_session and not self.folder.part:
            raise damaged(self.folder, "its first record is missing")
        self.continues = continuing.has_work_to_keep(earlier)
        self.state = RunState(self.matrix, self.folder, earlier if self.continues else Ledger(), progress)
        self.state.has_gpu = bool(backend.gpus())
        self.preparation = Preparation(self.state, backend, request.only, request.reader)
        self.suites = suites_of(self.matrix, request.only)
        self._contests: dict[tuple[str, str, str], SuiteContest] = {}

    @property
    def ledger(self) -> Ledger:
        return self.state.ledger

    @property
    def tasks(self) -> list[Task]:
        return self.state.tasks

    def run(self) -> Findings:
        request = self.request
        session = describe_session(
            self.state,
            self.backend,
            command=request.command,
            only=request.only,
            suites=[each.name for each in self.suites],
            executor=request.executor.name if request.executor else None,
            has_search=request.inquiry is not None,
        )
        kept: Locks = {}
        if self.continues:
            continuing.check_continues(self.ledger, session, self.preparation.definitions, self.folder.path)
            rounds = len(self.ledger.rounds) + sum(map(len, self.ledger.passes.values()))
            self.progress.say(f"Continuing {self.folder.path}, which has {rounds} rounds.")
            kept = continuing.own_locks(self.folder, self.ledger, self.matrix)
        elif request.locks_from:
            kept = continuing.locks_of_run(request.locks_from, self.matrix)
        locks = lock_cells(self.matrix, self.backend, self.progress, kept)
        check_fits(self.backend.needs(with_locks(self.matrix.cells, locks)))
        self.folder.create(afresh=not self.continues)
        try:
            with FileLock(self.folder.path / ".lock", timeout=0):
                self._write(session, locks)
        except Timeout:
            raise BadInput(f"another run is writing to {self.folder.path}. Wait, or give another --out.") from None
        return findings(self.ledger)

    def _write(self, session: Session, locks: Locks) -> None:
        """Everything from the session's first record to its last."""
        executor = self.request.executor
        self.folder.drop_torn_line()
        if not self.continues:
            for part in self.folder.parts():  # none of them holds a round
                part.unlink()
        self.state.record(session)
        try:
            if executor:
                end = End(False, tuple(executor.run(self, self.preparation.build_for_jobs(locks))))
            else:
                self.preparation.prepare(self.matrix.cells, locks)
                wall, cpu = time.monotonic(), time.process_time()
                end = End(False, tuple(self.measure()))
                end = replace(end, wall_seconds=time.monotonic() - wall, own_cpu_seconds=time.process_time() - cpu)
        except KeyboardInterrupt:
            end = End(True, (f"The run was interrupted. {CONTINUES}",))
        except continuing.Changed as error:
            end = End(True, (f"The run ended early: {error}. Put it back to continue, or give another --out.",))
        except EngineError as error:
            end = End(True, (f"The run ended early: {error}. {CONTINUES}",))
        if executor:
            self.state.ledger = open_ledger(self.folder)
        if end.notes or self.ledger.finished or not executor:  # a detached run has not ended
            self.state.record(end)

    def measure(self, claim: bool = True) -> list[str]:
        """Returns notes for the report."""
        built = self.state.built
        # A run that has nothing to compare does not wait for the machine.
        claim = claim and any(
            sum(cell in built for cell in group) >= min(2, len(group)) for group in self.matrix.groups()
        )
        with (
            claimed(self.backend.gpus(), self.progress, self.folder.path, self.matrix.budget)
            if claim
            else nullcontext()
        ):
            search = self.request.inquiry
            # A suite stops by itself once something is slower, and its passes are too long for a part of the budget.
            cut_short = self.measure_matrix(OPENING_SHARE if search and self.tasks else 1)
            if search:
                search(self)
            if search and cut_short:  # what the search has left of the budget goes back to the matrix
                cut_short = self.measure_matrix(1)
                if not self.ledger.answers:
                    search(self)
        return [f"The budget of {self.matrix.budget:g} s ended the measuring."] if cut_short else []

    def measure_matrix(self, share: float) -> bool:
        """With that share of what is left of the budget. Returns whether the time ran out."""
        self._scheduler.deadline = time.monotonic() + self.state.seconds_left * share
        return self._scheduler.run(self.matrix.groups(), self.state.tasks)

    def contest(self, suite: Suite, old: str, new: str) -> SuiteContest:
        return self._contests.setdefault((suite.name, old, new), SuiteContest(self.state, suite, old, new))

    @cached_property
    def _scheduler(self) -> Scheduler:
        pairs = [(group[0], cell) for group in self.matrix.groups() for cell in group[1:] or group]
        suites = [self.contest(suite, *pair) for suite in self.suites for pair in pairs]
        return Scheduler(self.state, self.state.deadline, self.request.most_rounds, suites)
