"""Where a run's groups are measured: one after another, on several GPUs at once, or on Slurm."""

import importlib.util
import shutil
from functools import partial
from pathlib import Path

from bumpbench.harness.workloads import BUILTINS
from bumpbench.images.backends.interface import Backend
from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.model import Matrix
from bumpbench.study.executors.supervise import Cluster, execute
from bumpbench.study.measure.experiment import Executor
from bumpbench.study.store.folder import RunFolder

from .options import BackendName, ExecutorName, Placement


def backend_for(backend: str, matrix: Matrix, placement: Placement) -> str:
    if placement.executor != ExecutorName.slurm:
        if placement.detach:
            raise BadInput("--detach leaves jobs on a cluster. Add --executor slurm.")
        return backend
    if not importlib.util.find_spec("submitit"):
        raise BadInput(
            '--executor slurm needs submitit. Install bumpbench with its `slurm` extra: pip install ".[slurm]"'
        )
    if not shutil.which("sbatch"):
        raise BadInput("--executor slurm: there is no `sbatch` on the PATH. Run this on the cluster's login node.")
    if backend == BackendName.docker:
        raise BadInput("--executor slurm: the nodes do not have this engine's images. Use --backend apptainer or venv.")
    return BackendName.venv if backend == BackendName.auto else backend


def _wants_several_gpus(matrix: Matrix) -> bool:
    defaults = [BUILTINS[each.target].parameters.get("gpus") for each in matrix.benchmarks if each.kind == "builtin"]
    counts = [
        *(each.params.get("gpus") for each in matrix.benchmarks),
        *(cell.params.get("gpus") for cell in matrix.cells),
    ]
    return any(count not in (None, 1) for count in (*counts, *(each.default for each in defaults if each)))


def executor_for(matrix: Matrix, backend: Backend, placement: Placement) -> Executor | None:
    if placement.executor == ExecutorName.slurm:
        return Executor("slurm", partial(execute, detach=placement.detach))
    gpus = [gpu for gpu in backend.gpus() if gpu.driver]  # a remote engine's are not ours to share out
    if len(gpus) > 1 and len(matrix.groups()) > 1 and matrix.access.parallel and not _wants_several_gpus(matrix):
        return Executor("gpus", execute)
    return None


def cancel(folder: Path) -> None:
    RunFolder(folder).check_readable()
    cluster = Cluster(folder)
    count = len(cluster.alive())
    if cluster.ids:
        cluster.cancelled.touch()
    cluster.cancel()
    print(f"Cancelled {count} of the run's {len(cluster.ids)} jobs. What they measured is kept.")
