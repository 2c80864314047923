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
from bumpbench.study.measure.experiment import Experiment, Request
from bumpbench.study.measure.machine import describe_machine
from bumpbench.study.model import Record
from bumpbench.study.progress import Progress
from bumpbench.study.store.continuing import Changed
from bumpbench.study.store.folder import RunFolder

# What two nodes must share for their rounds to count for one comparison.
HARDWARE = ("cpu", "gpus", "driver")


@dataclass(frozen=True)
class Job:
    request: Request  # with the group's cells alone, and the folder as this job writes to it
    backend: str
    # The run's own record, which gives the job the run's thresholds, and its part of the error rate.
    session: Record

    @property
    def name(self) -> str:
        return self.request.folder.part or ""

    def __call__(self) -> None:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        folder = self.request.folder
        # Where a lost job is not quite dead, its successor waits for it.
        with FileLock(folder.samples.with_suffix(".lock")):
            folder.drop_torn_line()
            try:
                with closing(choose_backend(self.backend, self.request.matrix)[0]) as backend:
                    notes = JobExperiment(self.request, backend, Progress()).run_job(self.session)
                folder.append({"kind": "done", "job": self.name, "batch": self.session["batch"], "notes": notes})
            except KeyboardInterrupt:
                os._exit(1)  # Python would wait for threads that wait for workers, which end when we do
            except (BadInput, CellError, Changed, EngineError) as error:
                folder.append({"kind": "stopped", "job": self.name, "reason": str(error)})

    def checkpoint(self) -> object:
        """submitit asks for this at a pre-emption or at the time limit. All that the job needs is in its file."""
        from submitit.helpers import DelayedSubmission

        return DelayedSubmission(self)


class JobExperiment(Experiment):
    def run_job(self, session: Record) -> list[str]:
        machine, earlier = describe_machine(self.backend.gpus()), self.ledger.jobs.get(self.folder.part or "")
        if self.watch.fingerprints != session["fingerprints"]:
            raise BadInput("a benchmark has changed since the job was submitted")
        for key in HARDWARE:
            if earlier and earlier["machine"][key] != machine[key]:
                raise BadInput(
                    f"its first node had the {key} {earlier['machine'][key]}, and this one has {machine[key]}"
                )
        self.ledger.add(session | {"fresh": False, "groups": self.matrix.groups()})
        node = os.environ.get("SLURMD_NODENAME") or platform.node()
        gpus = ", ".join(f"GPU {gpu.index}" for gpu in self.backend.gpus())
        self.place = node if session["executor"] == "slurm" else gpus
        self.record({"kind": "job", "job": self.folder.part, "machine": machine})
        locks: dict[str, Lock | CellError] = {}
        for cell in self.matrix.cells:
            lock = self.folder.read_lock(cell.id) if cell.status == "ok" else None
            locks[cell.id] = lock or CellError(
                cell.status if cell.status != "ok" else "failed", cell.reason or "its lock is gone"
            )
        self.prepare(self.matrix.cells, locks)
        return self.measure(claim=session["executor"] != "slurm")  # Slurm has given the job its cores and GPUs


def jobs_of(experiment: Experiment, built: Mapping[str, object]) -> Iterator[Job]:
    """One for each group that has a built cell."""
    request, matrix, session = experiment.request, experiment.matrix, experiment.ledger.session
    cells = {cell.id: cell for cell in matrix.cells}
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
        share = max(1, len(group) - 1) / max(1, pairs)
        yield Job(
            replace(request, matrix=own, folder=folder, executor=None),
            experiment.backend.name,
            session | {"share": share},
        )
