"""One suite in one pair of cells, as the scheduler sees it: it bids for time, and spends that on a pass."""

import math
import time

from bumpbench.harness.protocol import error_in
from bumpbench.images.errors import CellError
from bumpbench.study.measure.policy import Bid
from bumpbench.study.measure.state import RunState
from bumpbench.study.measure.workers import WorkerError, workers
from bumpbench.study.model import Comparison
from bumpbench.study.results.accepted import under_rules
from bumpbench.study.suites.comparisons import Judged
from bumpbench.study.suites.history import Fate

from . import plan
from .mends import mend
from .passes import Pass
from .plan import Job
from .suites import Suite

ON_GPU, CHOSEN = "they would share the GPU", 'the matrix file says schedule = "processes"'


class SuiteContest:
    def __init__(self, state: RunState, suite: Suite, old: str, new: str) -> None:
        self.state, self.suite, self.cells = state, suite, (old, new)
        self._judged: tuple[int, Judged, list[Comparison]] | None = None

    def _judge(self) -> tuple[Judged, list[Comparison]]:
        ledger = self.state.ledger
        passes = len(ledger.passes.get((self.suite.name, *self.cells), ()))
        if self._judged is None or self._judged[0] != passes:
            judged = Judged(ledger, self.suite.name, *self.cells)
            self._judged = passes, judged, [under_rules(each, ledger.session.accept) for each in judged.comparisons]
        return self._judged[1:]

    @property
    def judged(self) -> Judged:
        return self._judge()[0]

    @property
    def why_apart(self) -> str | None:
        """Where there is a GPU, the sides run in step only once every test has been seen to leave it alone."""
        schedule, history = self.state.matrix.schedule, self.judged.history
        if schedule != "auto" or not self.state.has_gpu:
            return CHOSEN if schedule == "processes" else None
        is_unknown = not history.listed or history.tests(Fate.UNSEEN)
        return ON_GPU if is_unknown or any(side.gpu for each in history.passes for side in each.sides) else None

    def _next_job(self, seconds_left: float) -> Job | None:
        if not all(cell in self.state.built for cell in self.cells):
            return None
        return plan.next_job(*self._judge(), seconds_left, self.why_apart, self.state.matrix.basis == "clock")

    def bid(self, seconds_left: float) -> Bid | None:
        job = self._next_job(seconds_left)
        if job is None:
            return None
        seconds = plan.overhead(self.judged.history) + min(job.seconds, sum(plan.costs(self.judged.history).values()))
        return Bid(job.rank, seconds, seconds)

    def work(self, deadline: float) -> None:
        if job := self._next_job(deadline - time.monotonic()):
            self.do(job, deadline)

    def _prepare(self, cell: str) -> None:
        state, line = self.state, self.suite.entry.prepare
        if line and (self.suite.name, cell) not in state.prepared:
            state.progress.show("Preparing the tests", 0, 1, cell)
            with workers([state.built[cell]]) as (worker,):
                reply = worker.ask("prepare_tests", suite=self.suite.request(state.built[cell]), line=line)
            if reply["has_failed"]:
                why = error_in(reply["log"]) or "it printed nothing"
                why = ". ".join(filter(None, [why.rstrip("."), mend(self.suite.entry, [why], reply["log"], False)]))
                raise WorkerError(cell, "failed", f"the command that prepares the tests failed: {why}", reply["log"])
            state.prepared.add((self.suite.name, cell))

    def do(self, job: Job, deadline: float) -> None:
        state, history = self.state, self.judged.history
        detail = f"pass {len(history.passes) + 1}"

        def show(done: int, total: int) -> None:
            left = deadline - time.monotonic()
            state.progress.show("Running the tests", done, total, detail, left if left < math.inf else None)

        try:
            for cell in self.cells:
                self._prepare(cell)
            show(0, 1)
            state.record(Pass(state, self.suite, self.cells, history, job, deadline, show).run())
        except WorkerError as error:
            state.set_aside(state.ledger.cells[error.cell], CellError(error.status, error.reason, error.log))
