"""Running jobs on a Slurm cluster."""

import json
import math
import os
import pickle
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from bumpbench.images.cache import cached, digest
from bumpbench.images.errors import EngineError
from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.model import Param, Slurm
from bumpbench.study.store.folder import write_whole

from .jobs import Job

ENDINGS = {signal.SIGINT, signal.SIGTERM}
# These say which cluster to ask and how. All other SLURM_ variables describe the allocation that we may be in.
CLUSTER_SETTINGS = ("SLURM_CONF", "SLURM_CLUSTERS", "SLURM_JWT")
OF_ALLOCATION = ("SLURM_", "SLURMD_", "SRUN_", "SUBMITIT_", "CUDA_VISIBLE_DEVICES")


@contextmanager
def outside_allocation() -> Iterator[None]:
    """A job inherits our variables, and its srun would take our allocation's cores, memory and GPUs for its own."""
    names = [name for name in os.environ if name.startswith(OF_ALLOCATION) and not name.startswith(CLUSTER_SETTINGS)]
    hidden = {name: os.environ.pop(name) for name in names} if "SLURM_JOB_ID" in os.environ else {}
    try:
        yield
    finally:
        os.environ.update(hidden)


def sbatch_options(settings: Slurm) -> dict[str, Param]:
    """An option that is false is left out, since sbatch has no `--exclusive=False`."""
    return {name: value for name, value in settings.options.items() if value is not False}


@dataclass(frozen=True)
class KeptJob:
    """What submitit writes into the run folder. The job itself may hold a URL's password, so it lies in the cache."""

    file: Path

    def keep(self, job: Job) -> "KeptJob":
        with tempfile.NamedTemporaryFile(dir=self.file.parent, delete=False) as draft:  # which only we can read
            pickle.dump(job, draft)
        os.replace(draft.name, self.file)
        return self

    def __call__(self) -> None:
        pickle.loads(self.file.read_bytes())()
        self.file.unlink(missing_ok=True)

    def checkpoint(self) -> object:
        """submitit asks for this at a pre-emption or at the time limit. All that the job needs is in its files."""
        from submitit.helpers import DelayedSubmission

        return DelayedSubmission(self)


class Cluster:
    longest_pause = 30.0

    def __init__(self, run: Path, settings: Slurm | None = None) -> None:
        self.folder, self.settings = run.absolute() / "slurm", settings or Slurm()
        self.file = self.folder / "jobs.json"
        # Left by `bumpbench cancel`, so that a run that is waiting does not take its jobs for lost.
        self.cancelled = self.folder / "cancelled"
        try:
            self.ids = (
                {name: str(job) for name, job in json.loads(self.file.read_text(encoding="utf-8")).items()}
                if self.file.exists()
                else {}
            )
        except (ValueError, AttributeError):
            raise BadInput(
                f"{self.file} is damaged. Cancel the run's jobs with scancel, then delete that file."
            ) from None

    def _kept(self, name: str) -> KeptJob:
        return KeptJob(cached("jobs").absolute() / digest(self.folder.resolve(), name))

    def _forget(self, names: Iterable[str]) -> None:
        for name in names:
            self._kept(name).file.unlink(missing_ok=True)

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
            additional_parameters=sbatch_options(given),
            **{key: value for key, value in options.items() if value},
        )
        signal.pthread_sigmask(signal.SIG_BLOCK, ENDINGS)  # until their ids are kept, nothing could cancel the jobs
        try:
            with outside_allocation(), executor.batch():
                submitted = [executor.submit(self._kept(job.name).keep(job)) for job in jobs]
            self.ids |= {job.name: each.job_id for job, each in zip(jobs, submitted, strict=True)}
            write_whole(self.file, json.dumps(self.ids))
        except submitit.core.utils.FailedJobError as error:
            self._forget(job.name for job in jobs)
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
        self._forget(self.ids)
