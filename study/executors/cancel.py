"""Cancelling a run's Slurm jobs."""

from dataclasses import dataclass
from pathlib import Path

from bumpbench.study.store.folder import RunFolder

from .slurm import Cluster


@dataclass(frozen=True)
class Cancelled:
    count: int  # of jobs that were waiting or running
    submitted: int


def cancel_jobs(folder: Path) -> Cancelled:
    RunFolder(folder).check_readable()
    cluster = Cluster(folder)
    count = len(cluster.alive())
    if cluster.ids:
        cluster.cancelled.touch()
    cluster.cancel()
    return Cancelled(count, len(cluster.ids))
