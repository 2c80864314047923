"""Running a matrix's jobs side by side: on this machine's GPUs, or on a Slurm cluster."""

import json
import math
import os
import pickle
import signal
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Protocol

from bumpbench.images.errors import EngineError
from bumpbench.images.gpus import Gpu
from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.model import Slurm
from bumpbench.study.measure.experiment import Experiment
from bumpbench.study.measure.workers import Subject
from bumpbench.study.store.folder import write_whole

from .jobs import Job, jobs_of

ATTEMPTS = 3
CANCEL_SECONDS = 2
ENDINGS = {signal.SIGINT, signal.SIGTERM}
# A lane reads its job from standard input, and ends when that closes: also when we are killed.
LANE = """
import os, pickle, signal, sys, threading
job, cores = pickle.load(sys.stdin.buffer)
os.sched_setaffinity(0, cores)
threading.Thread(target=lambda: (os.read(0, 1), os.kill(os.getpid(), signal.SIGTERM)), daemon=True).start()
job()
"""


class Places(Protocol):
    """Where jobs run."""

    longest_pause: float  # between two looks at its jobs

    def start(self, jobs: Sequence[Job]) -> list[Job]:
        """Returns those that there was room for."""

    def alive(self) -> set[str]:
        """The names of the jobs that wait or run."""

    def cancel(self) -> None: ...


class Lanes:
    """One job at a time on each GPU, with an equal share of the cores."""

    longest_pause = 0.1

    def __init__(self, gpus: Sequence[Gpu], groups: int) -> None:
        cores = sorted(os.sched_getaffinity(0))
        count = min(len(gpus), len(cores), groups)
        size = len(cores) // count
        self.lanes = [(gpus[n], cores[n * size : (n + 1) * size]) for n in range(count)]
        self.budget_share = 1 / math.ceil(groups / count)
        self.running: dict[int, tuple[str, subprocess.Popen[bytes]]] = {}

    def start(self, jobs: Sequence[Job]) -> list[Job]:
        free = [lane for lane in range(len(self.lanes)) if lane not in self.running]
        for lane, job in zip(free, jobs, strict=False):
            (gpu, cores), matrix = self.lanes[lane], job.request.matrix
            budget = matrix.budget and matrix.budget * self.budget_share
            matrix = replace(matrix, budget=budget, access=replace(matrix.access, gpus=(gpu.index,)))
            process = subprocess.Popen(
                [sys.executable, "-P", "-c", LANE], stdin=subprocess.PIPE, bufsize=0, start_new_session=True
            )
            self.running[lane] = job.name, process
            pickle.dump((replace(job, request=replace(job.request, matrix=matrix)), cores), process.stdin)  # type: ignore[arg-type]
        return list(jobs[: len(free)])

    def alive(self) -> set[str]:
        for lane in [lane for lane, (_, process) in self.running.items() if process.poll() is not None]:
            self.running.pop(lane)[1].communicate()
        return {name for name, _ in self.running.values()}

    def cancel(self) -> None:
        for _, process in self.running.values():
            process.terminate()
        for _, process in self.running.values():
            try:
                process.wait(CANCEL_SECONDS)
            except subprocess.TimeoutExpired:
                process.kill()
        self.alive()


class Cluster:
    longest_pause = 30.0

    def __init__(self, run: Path, settings: Slurm | None = None) -> None:
        self.folder, self.settings = run.absolute() / "slurm", settings or Slurm()
        self.file = self.folder / "jobs.json"
        # Left by `bumpbench cancel`, so that a run that is waiting does not take its jobs for lost.
        self.cancelled = self.folder / "cancelled"
        try:
            self.ids = (
                {name: str(job) for name, job in json.loads(self.file.read_text()).items()}
                if self.file.exists()
                else {}
            )
        except (ValueError, AttributeError):
            raise BadInput(
                f"{self.file} is damaged. Cancel the run's jobs with scancel, then delete that file."
            ) from None

    def start(self, jobs: Sequence[Job]) -> list[Job]:
        import submitit

        if self.cancelled.exists():
            raise KeyboardInterrupt
        given, minutes = self.settings, math.ceil(self.settings.seconds / 60)
        executor = submitit.SlurmExecutor(self.folder, max_num_timeout=20)
        options = {
            "partition": given.partition,
            "account": given.account,
            "mem": given.memory,
            "cpus_per_task": given.cpus,
        }
        options["gres"] = f"gpu:{given.gpus}" if given.gpus else None
        executor.update_parameters(
            job_name="bumpbench",
            time=minutes,
            signal_delay_s=min(90, 6 * minutes),
            additional_parameters=dict(given.options),
            **{key: value for key, value in options.items() if value},
        )
        signal.pthread_sigmask(signal.SIG_BLOCK, ENDINGS)  # until their ids are kept, nothing could cancel the jobs
        try:
            with executor.batch():
                submitted = [executor.submit(job) for job in jobs]
            self.ids |= {job.name: each.job_id for job, each in zip(jobs, submitted, strict=True)}
            write_whole(self.file, json.dumps(self.ids))
        except submitit.core.utils.FailedJobError as error:
            raise BadInput(
                f"Slurm refused the jobs: {' '.join(str(error).split())}. Check [slurm] in the matrix file."
            ) from None
        finally:
            signal.pthread_sigmask(signal.SIG_UNBLOCK, ENDINGS)
        return list(jobs)

    def alive(self) -> set[str]:
        """By squeue, since submitit asks sacct, which a cluster without accounting does not answer."""
        command = ["squeue", "--noheader", "--array", "--all", f"--user={os.getuid()}", "--format=%i"]
        for pause in (2, 10, 60, 0) if self.ids else ():
            done = subprocess.run(command, capture_output=True, text=True)
            if not done.returncode:
                return {name for name, job in self.ids.items() if job in done.stdout.split()}
            if not pause:
                raise EngineError(f"Slurm does not answer ({done.stderr.strip()}), and its jobs go on by themselves")
            time.sleep(pause)
        return set()

    def cancel(self) -> None:
        if ids := [self.ids[name] for name in self.alive()]:
            subprocess.run(["scancel", *ids], capture_output=True)


def _is_done(job: Job) -> bool:
    last = job.request.folder.last_record()
    return last.get("kind") == "done" and last["batch"] == job.session["batch"]


def _supervise(experiment: Experiment, jobs: Sequence[Job], places: Places, detach: bool) -> list[str]:
    """Start whatever is neither done nor alive. Returns notes on the jobs that were given up."""
    starts, left, pause = Counter[str](), list(jobs), min(1.0, places.longest_pause)
    while True:
        alive = places.alive()  # first, so that a job that has just ended is not taken for lost
        left = [job for job in left if job.name in alive or not _is_done(job)]
        experiment.progress.show("Measuring", len(jobs) - len(left), len(jobs), f"{len(alive)} jobs queued or running")
        idle = [job for job in left if job.name not in alive and starts[job.name] < ATTEMPTS]
        for job in places.start(idle) if idle else ():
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
        pause = min(1.1 * pause, places.longest_pause)
    return [
        f"The job for {job.request.matrix.cells[0].id} ended {ATTEMPTS} times unfinished: "
        f"{job.request.folder.last_record().get('reason') or 'see its log under slurm/'}."
        for job in ([] if detach else left)
    ]


def execute(experiment: Experiment, built: dict[str, Subject], detach: bool = False) -> list[str]:
    jobs = list(jobs_of(experiment, built))
    experiment.record({"kind": "jobs", "jobs": [job.name for job in jobs]})
    if not jobs:
        return []
    places: Places
    if experiment.ledger.session["executor"] == "slurm":
        places = Cluster(experiment.folder.path, experiment.matrix.slurm)
        places.cancelled.unlink(missing_ok=True)
    else:
        places = Lanes(experiment.backend.gpus(), len(jobs))
    for job in jobs:
        job.request.folder.samples.parent.mkdir(exist_ok=True)
    try:
        return _supervise(experiment, jobs, places, detach)
    except KeyboardInterrupt:
        places.cancel()
        raise
    finally:
        if isinstance(places, Lanes):  # unlike a cluster's jobs, they never outlive the command
            places.cancel()
