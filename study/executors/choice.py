"""Choosing where a run's groups are measured: one after another, on several GPUs at once, or on Slurm."""

import importlib.util
import shutil
from functools import partial
from typing import Protocol

from bumpbench.images.backends.interface import Backend
from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.model import Matrix
from bumpbench.study.measure.experiment import Executor

from .supervise import execute


class ExecutorOptions(Protocol):
    @property
    def executor(self) -> str: ...

    @property
    def detach(self) -> bool: ...


def backend_for(backend: str, matrix: Matrix, placement: ExecutorOptions) -> str:
    """The backend to use with this executor. Raises BadInput if the executor cannot work here."""
    if placement.executor != "slurm":
        if placement.detach:
            raise BadInput("--detach leaves jobs on a cluster. Add --executor slurm.")
        return backend
    if not importlib.util.find_spec("submitit"):
        raise BadInput(
            '--executor slurm needs submitit. Install bumpbench with its `slurm` extra: pip install ".[slurm]"'
        )
    if not shutil.which("sbatch"):
        raise BadInput("--executor slurm: there is no `sbatch` on the PATH. Run this on the cluster's login node.")
    if backend == "docker":
        raise BadInput("--executor slurm: the nodes do not have this engine's images. Use --backend apptainer or venv.")
    return "venv" if backend == "auto" else backend


def choose_executor(matrix: Matrix, backend: Backend, placement: ExecutorOptions, multi_gpu: bool) -> Executor | None:
    """None means one group after another, in this process. `multi_gpu` says that a benchmark needs several GPUs."""
    if placement.executor == "slurm":
        return Executor("slurm", partial(execute, detach=placement.detach))
    gpus = [gpu for gpu in backend.gpus() if gpu.driver]  # a remote engine's GPUs cannot be assigned from here
    if len(gpus) > 1 and len(matrix.groups()) > 1 and matrix.access.parallel and not multi_gpu:
        return Executor("gpus", execute)
    return None
