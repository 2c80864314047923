"""Starting a run's jobs, and starting again those that are lost."""

import time
from collections import Counter
from collections.abc import Sequence
from typing import Protocol

from bumpbench.study.measure.experiment import Experiment
from bumpbench.study.measure.workers import BuiltCell
from bumpbench.study.store.records import JobDone, JobList, JobStopped

from .gpus import Lanes
from .jobs import Job, jobs_of
from .slurm import Cluster

ATTEMPTS = 3


class JobRunner(Protocol):
    """Where jobs run."""

    longest_pause: float  # between two looks at its jobs

    def start(self, jobs: Sequence[Job]) -> list[Job]:
        """Returns those that there was room for."""

    def alive(self) -> set[str]:
        """The names of the jobs that wait or run."""

    def cancel(self) -> None: ...


def _is_done(job: Job) -> bool:
    last = job.request.folder.last_record()
    return isinstance(last, JobDone) and last.batch == job.session.batch


def _supervise(experiment: Experiment, jobs: Sequence[Job], runner: JobRunner, detach: bool) -> list[str]:
    """Start whatever is neither done nor alive. Returns notes on the jobs that were given up."""
    starts, left, pause = Counter[str](), list(jobs), min(1.0, runner.longest_pause)
    while True:
        alive = runner.alive()  # first, so that a job that has just ended is not taken for lost
        left = [job for job in left if job.name in alive or not _is_done(job)]
        experiment.progress.show("Measuring", len(jobs) - len(left), len(jobs), f"{len(alive)} jobs queued or running")
        idle = [job for job in left if job.name not in alive and starts[job.name] < ATTEMPTS]
        for job in runner.start(idle) if idle else ():
            starts[job.name] += 1
            if starts[job.name] > 1:
                experiment.progress.say(
                    f"The job for {job.request.matrix.cells[0].id} was lost, and goes on from its last round."
                )
        if detach or not (idle or alive):
            break
        # Slurm is asked ever less often, but a job's own file shows at once that it is done.
        wake = time.monotonic() + pause
        while time.monotonic() < wake and not all(map(_is_done, left)):
            time.sleep(min(pause, 0.5))
        if all(map(_is_done, left)):
            return []
        pause = min(1.1 * pause, runner.longest_pause)
    return [] if detach else list(map(_given_up, left))


def _given_up(job: Job) -> str:
    last = job.request.folder.last_record()
    reason = last.reason if isinstance(last, JobStopped) else "see its log under slurm/"
    return f"The job for {job.request.matrix.cells[0].id} ended {ATTEMPTS} times unfinished: {reason}."


def execute(experiment: Experiment, built: dict[str, BuiltCell], detach: bool = False) -> list[str]:
    jobs = list(jobs_of(experiment, built))
    experiment.state.record(JobList(tuple(job.name for job in jobs)))
    if not jobs:
        return []
    runner: JobRunner
    if experiment.ledger.session.executor == "slurm":
        runner = Cluster(experiment.folder.path, experiment.matrix.slurm)
        runner.cancelled.unlink(missing_ok=True)
    else:
        runner = Lanes(experiment.backend.gpus(), len(jobs))
    for job in jobs:
        job.request.folder.samples.parent.mkdir(exist_ok=True)
    try:
        return _supervise(experiment, jobs, runner, detach)
    except KeyboardInterrupt:
        runner.cancel()
        raise
    finally:
        if isinstance(runner, Lanes):  # unlike a cluster's jobs, they never outlive the command
            runner.cancel()
