"""How small a change this machine can resolve, found by comparing a benchmark with itself."""

from dataclasses import dataclass
from pathlib import Path

from bumpbench.images.backends.venv import CurrentBackend
from bumpbench.images.scratch import Scratch
from bumpbench.matrix.model import Benchmark, Cell, Matrix
from bumpbench.study.progress import Progress
from bumpbench.study.stats.error_budget import MIN_ROUNDS
from bumpbench.study.stats.method2 import resolution
from bumpbench.study.store.folder import RunFolder

from .experiment import Experiment, Request

BENCHMARK = "python_loop"


@dataclass(frozen=True)
class Noise:
    rounds: int
    # The smallest change, as a fraction, that a minute of measuring resolves. None if there were too few rounds.
    smallest_change: float | None


def measure_noise(seconds: float, progress: Progress) -> Noise:
    cells = tuple(Cell(name, {"side": name}) for name in ("old", "new"))
    benchmarks = (Benchmark("builtin", BENCHMARK, BENCHMARK),)
    # No interval fits within this threshold, so the comparison stays open until the budget ends it.
    matrix = Matrix("doctor", "doctor", {"side": ("old", "new")}, cells, benchmarks, "side", 1e-9, budget=seconds)
    with Scratch() as folder:
        experiment = Experiment(Request(matrix, RunFolder(Path(folder)), ""), CurrentBackend(matrix.access), progress)
        experiment.run()
    pairing = experiment.state.judge.pairing("old", "new", BENCHMARK)
    rounds = pairing.evidence(pairing.rounds())
    if len(rounds) < MIN_ROUNDS:
        return Noise(len(rounds), None)
    rounds_in_a_minute = int(60 * len(rounds) / experiment.ledger.measuring_seconds)
    return Noise(len(rounds), resolution(rounds, rounds_in_a_minute))
