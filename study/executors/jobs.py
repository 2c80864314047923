"""A job: one group of cells, measured by a process of its own into a sample file of its own."""

import os
import platform
import signal
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace

from filelock import FileLock

from bumpbench.images.backends.registry import choose_backend
from bumpbench.images.cache import digest
from bumpbench.images.errors import CellError, EngineError
from bumpbench.images.lock import Lock
from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.model import Cell
from bumpbench.matrix.variables import given
from bumpbench.study.measure.experiment import Experiment, Request
from bumpbench.study.measure.machine import describe_machine
from bumpbench.study.progress import Progress
from bumpbench.study.stats.error_budget import job_share
from bumpbench.study.store.continuing import Changed, edited_code
from bumpbench.study.store.folder import RunFolder
from bumpbench.study.store.own_code import own_code
from bumpbench.study.store.records import JobDone, JobStart, JobStopped, Session

# What two nodes must share for their rounds to count for one comparison.
HARDWARE = ("cpu", "gpus", "driver")


@dataclass(frozen=True)
class Job:
    request: Request  # with the group's cells alone, and the folder as this job writes to it
    backend: str
    # The run's own record, which has its thresholds.
    session: Session
    error_share: float = 1.0

    @property
    def name(self) -> str:
        return self.request.folder.part or ""

    def __call__(self) -> None:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        folder = self.request.folder
        # A job that was given up for lost may still be running. Its successor then waits for it.
        with FileLock(folder.samples.with_suffix(".lock")):
            folder.drop_torn_line()
            try:
                with closing(choose_backend(self.backend, self.request.matrix)[0]) as backend:
                    notes = self._measure(Experiment(self._with_given(), backend, Progress()))
                folder.append(JobDone(self.name, self.session.batch, tuple(notes)))
            except KeyboardInterrupt:
                os._exit(1)  # a normal exit would wait for threads, and those wait for workers that outlive them
            except (BadInput, CellError, Changed, EngineError) as error:
                folder.append(JobStopped(self.name, str(error)))

    def _with_given(self) -> Request:
        """A job is kept in a file, so the values of --env reach it as variables."""
        matrix = self.request.matrix
        cells = tuple(replace(cell, env=given() | dict(cell.env)) for cell in matrix.cells)
        return replace(self.request, matrix=replace(matrix, cells=cells))

    def _measure(self, experiment: Experiment) -> list[str]:
        state, session, gpus = experiment.state, self.session, experiment.backend.gpus()
        machine, earlier = describe_machine(gpus), state.ledger.jobs.get(self.name)
        if state.watch.fingerprints != session.fingerprints:
            raise BadInput("a benchmark has changed since the job was submitted")
        code = own_code(state.matrix)
        if earlier and state.ledger.rounds and (edited := edited_code(earlier.code, code)):
            raise BadInput(f"{edited[0]} since its first rounds")
        for key in HARDWARE:
            if earlier and (first := earlier.machine.get(key)) != machine.get(key):
                raise BadInput(f"its first node had the {key} {first}, and this one has {machine.get(key)}")
        state.ledger.add(replace(session, fresh=False, groups=tuple(state.matrix.groups())))
        state.ledger.job_share = self.error_share
        on_slurm = session.executor == "slurm"
        node = os.environ.get("SLURMD_NODENAME") or platform.node()
        state.place = node if on_slurm else ", ".join(f"GPU {gpu.index}" for gpu in gpus)
        state.record(JobStart(self.name, machine, code))
        cells = state.matrix.cells
        experiment.preparation.prepare(cells, {cell.id: self._lock(cell) for cell in cells})
        return experiment.measure(claim=not on_slurm)  # Slurm has given the job its cores and GPUs

    def _lock(self, cell: Cell) -> Lock | CellError:
        if cell.status != "ok":
            return CellError(cell.status, cell.reason or "")
        return self.request.folder.read_lock(cell.id) or CellError("failed", "its lock is gone")


def jobs_of(experiment: Experiment, built: Mapping[str, object]) -> Iterator[Job]:
    """One for each group that has a built cell."""
    request, matrix, session = experiment.request, experiment.matrix, experiment.ledger.session
    cells = {cell.id: replace(cell, env=dict(cell.env.items() - given().items())) for cell in matrix.cells}
    groups: Sequence[Sequence[str]] = [[cell for cell in group if cell in built] for group in matrix.groups()]
    pairs = sum(len(group) - 1 for group in groups if group)
    for whole, group in zip(matrix.groups(), groups, strict=True):
        if not group:
            continue
        # Without its baseline, a group's cells have nothing to be compared with.
        own = replace(
            matrix,
            cells=tuple(cells[cell] for cell in group),
            compare_axis=matrix.compare_axis if whole[0] in built else None,
        )
        folder = RunFolder(request.folder.path.absolute(), digest(whole[0]))
        yield Job(
            replace(request, matrix=own, folder=folder, executor=None),
            experiment.backend.name,
            session,
            job_share(len(group) - 1, pairs),
        )
