"""The one function through which every command and the API measure."""

import atexit
import datetime
import sys
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from bumpbench.images.backends.interface import Backend
from bumpbench.images.backends.registry import choose_backend
from bumpbench.images.scratch import remove_abandoned
from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.model import Matrix
from bumpbench.options import ExecutorOptions, MeasureOptions
from bumpbench.reports.importers.commands import metrics_in
from bumpbench.study.executors.choice import backend_for, choose_executor
from bumpbench.study.measure.experiment import Executor, Experiment, Request, Search
from bumpbench.study.progress import Progress
from bumpbench.study.store.folder import RunFolder

from .catalogue import needs_several_gpus
from .inputs import with_rules
from .report import Report, write_report

RUNS = Path("bumpbench-runs")


@contextmanager
def open_backend(name: str, matrix: Matrix, progress: Progress) -> Iterator[Backend]:
    if sys.platform != "linux":
        raise BadInput("bumpbench measures on Linux only. `plan` and `report` work here.")
    remove_abandoned()
    backend, why = choose_backend(name, matrix)
    with closing(backend):
        progress.say(why)
        yield backend


def _remove_if_empty(folders: Sequence[Path]) -> None:
    for folder in folders:
        with suppress(OSError):
            folder.rmdir()


def new_folder(parent: Path = RUNS) -> Path:
    """Creates it, so that another run in the same second gets another. If it stays empty, it is removed at the end."""
    stamp = datetime.datetime.now().strftime("%Y-%m-%d-%H%M%S")
    made = [] if parent.exists() else [parent.absolute()]
    number = 1
    while True:
        folder = parent / (f"{stamp}-{number}" if number > 1 else stamp)
        try:
            folder.mkdir(parents=True)
        except OSError as error:
            if not folder.exists():
                raise BadInput(f"{parent} cannot be written: {error.strerror}. Give another --out.") from None
            number += 1
        else:
            atexit.register(_remove_if_empty, [folder.absolute(), *made])
            return folder


def executor_for(matrix: Matrix, backend: Backend, placement: ExecutorOptions) -> Executor | None:
    return choose_executor(matrix, backend, placement, needs_several_gpus(matrix))


def _check_gpu_access(backend: Backend, matrix: Matrix) -> None:
    if backend.name != "docker":  # the Docker SDK is imported only where it is used
        return
    from bumpbench.images.backends.docker.backend import DockerBackend
    from bumpbench.images.backends.docker.gpu_access import gpu_refusal

    if isinstance(backend, DockerBackend) and (refusal := gpu_refusal(backend, matrix)):
        raise BadInput(f"{refusal}. --backend venv needs no toolkit.")


def measure(
    matrix: Matrix,
    given: MeasureOptions,
    repeat: str,
    progress: Progress,
    search: Search | None = None,
    placement: ExecutorOptions | None = None,
    most_rounds: int | None = None,
) -> Report:
    """Build, measure and write the report.

    `repeat` is the command line that the report shows. `search` is a search that follows the first comparison.
    """
    if not matrix.benchmarks:
        raise BadInput(
            f'{matrix.origin}: there is nothing to measure. Add a [[benchmark]] with use = "mlp" or a `file`.'
        )
    matrix = with_rules(matrix, given)
    folder, earlier = RunFolder(given.out or new_folder()), RunFolder(given.locks) if given.locks else None
    folder.check_writable()
    name = backend_for(given.backend, matrix, placement) if placement else given.backend
    with open_backend(name, matrix, progress) as backend:
        _check_gpu_access(backend, matrix)
        executor = executor_for(matrix, backend, placement) if placement else None
        request = Request(matrix, folder, repeat, given.only or (), earlier, search, metrics_in, executor, most_rounds)
        experiment = Experiment(request, backend, progress)
        findings = experiment.run()
    from bumpbench.reports.merging import Study
    from bumpbench.reports.sources import ledger_samples

    study = Study(findings, ledger_samples(experiment.ledger))
    if placement and placement.detach and not experiment.ledger.end:
        return Report(study, folder.path, pending=True)
    return write_report(study, folder.path, folder.path, given)
