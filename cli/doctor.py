"""`doctor`: what this machine has, and how small a change it can resolve."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from bumpbench.images.backends.docker.bases import LOCAL_BASE
from bumpbench.images.backends.docker.engine import connect, image_id, is_local
from bumpbench.images.backends.venv import CurrentBackend
from bumpbench.images.cache import cached
from bumpbench.images.errors import EngineError
from bumpbench.images.gpus import local_gpus
from bumpbench.images.resolve import conda
from bumpbench.matrix.model import DEFAULT_BASE, RUNNING_PYTHON, Benchmark, Cell, Matrix
from bumpbench.study.measure.experiment import Experiment, Request
from bumpbench.study.measure.machine import describe_machine
from bumpbench.study.stats.sequential import MIN_ROUNDS, resolution
from bumpbench.study.store.folder import RunFolder
from bumpbench.study.store.ledger import TIME

from .display import TerminalProgress

BENCHMARK = "python_loop"


def _free(path: str | Path) -> str:
    return f"{shutil.disk_usage(path).free / 1e9:.0f} GB free in {path}"


def _engine() -> Iterator[tuple[str, str]]:
    try:
        client = connect()
    except EngineError as error:
        yield "Engine", f"{error}; runs will use virtualenvs"
        return
    with closing(client):
        info = client.info()
        yield "Engine", f"Docker {info['ServerVersion']}, runtimes: {', '.join(sorted(info.get('Runtimes') or ()))}"
        names = (DEFAULT_BASE.format(python=RUNNING_PYTHON), LOCAL_BASE)
        absent = f"none yet; a run pulls {names[0]}, or make one with `bumpbench base-image`"
        yield "Base image", next((name for name in names if image_id(client, name)), absent)
        if is_local(client) and os.path.exists(info["DockerRootDir"]):
            yield "Image disk", _free(info["DockerRootDir"])


def _facts() -> Iterator[tuple[str, str]]:
    gpus = local_gpus()
    machine = describe_machine(gpus)
    yield "CPU", f"{machine['cpu']}, {machine['cores']} cores, {machine['memory_gib']} GiB"
    yield "GPU", ", ".join(f"{gpu.name} (compute capability {gpu.capability or '?'})" for gpu in gpus) or "none"
    yield "Driver", machine["driver"] or "none; GPU benchmarks will be skipped"
    yield from _engine()
    yield "Disk", _free(cached("scratch").parent)
    yield "conda-forge", "available" if conda.available() else "needs the `conda` extra, for CUDA before 11.8"


def _self_comparison(seconds: float) -> str:
    cells = tuple(Cell(name, {"side": name}) for name in ("old", "new"))
    benchmarks = (Benchmark("builtin", BENCHMARK, BENCHMARK),)
    # No interval fits within this threshold, so the comparison stays open until the budget ends it.
    matrix = Matrix("doctor", "doctor", {"side": ("old", "new")}, cells, benchmarks, "side", 1e-9, budget=seconds)
    with tempfile.TemporaryDirectory(prefix="bumpbench-") as folder, closing(TerminalProgress()) as progress:
        experiment = Experiment(Request(matrix, RunFolder(Path(folder)), ""), CurrentBackend(matrix.access), progress)
        experiment.run()
    rounds = experiment.ledger.evidence("old", "new", BENCHMARK, TIME)
    if len(rounds) < MIN_ROUNDS:
        return f"unknown: only {len(rounds)} rounds fitted. Give a larger --budget"
    spent = sum(summary["elapsed"] for summary in experiment.ledger.rounds)
    smallest = resolution(rounds, int(60 * len(rounds) / spent))
    return f"a change of {smallest:.1%} in a minute (from {len(rounds)} rounds of a Python loop against itself)"


def doctor(seconds: float) -> None:
    for name, fact in _facts():
        print(f"{name:<12} {fact}")
    sys.stdout.flush()
    print(f"{'Resolves':<12} {_self_comparison(seconds)}")
