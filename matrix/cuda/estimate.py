"""A rough measuring time for a matrix, before anything has run."""

from bumpbench.matrix.model import Cell, Matrix

from .check import versions_of

TYPICAL_ROUNDS = 8
# Seconds for one process: starting it, importing, warming up and taking its turns. Its imports decide most of that.
PLAIN_SECONDS = 1.0
FRAMEWORK_SECONDS = {"torch": 7.0, "jax": 7.0, "tensorflow": 10.0, "mxnet": 5.0, "chainer": 4.0, "cupy": 3.0}


def _process_seconds(cell: Cell) -> float:
    return max(FRAMEWORK_SECONDS.get(name, PLAIN_SECONDS) for name in versions_of(cell))


def typical_measuring_seconds(matrix: Matrix) -> float:
    """Each [[benchmark]] counts as one, since a file's functions are found only in a built cell."""
    one_round = sum(_process_seconds(cell) for cell in matrix.cells if cell.status == "ok")
    seconds = (1 + TYPICAL_ROUNDS) * one_round * len(matrix.benchmarks)
    return min(seconds, matrix.budget or seconds)
