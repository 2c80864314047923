"""Starting workers, and sending them requests."""

import math
import random
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from bumpbench.harness.protocol import CLOSE, DEFAULT_TIMEOUT, Message, decode, encode
from bumpbench.images.backends.interface import Environment
from bumpbench.images.errors import CellError
from bumpbench.images.lock import Lock
from bumpbench.matrix.model import Cell, Status
from bumpbench.matrix.schema import as_text


@dataclass(frozen=True)
class BuiltCell:
    """A cell that has an environment."""

    cell: Cell
    lock: Lock
    environment: Environment
    existing: bool = False


class WorkerError(CellError):
    def __init__(self, cell: str, status: Status, reason: str, log: str = "") -> None:
        super().__init__(status, reason, log)
        self.cell = cell


NO_TIME = "the budget ran out first"


class OutOfTime(Exception):
    """The budget ended in the middle of a request."""


class Worker:
    def __init__(self, built: BuiltCell, variables: Mapping[str, str], timeout: float | None, deadline: float) -> None:
        self.cell, self.timeout, self.deadline = built.cell.id, timeout or DEFAULT_TIMEOUT, deadline
        self.closed = False
        params = {f"BUMPBENCH_PARAM_{key.upper()}": as_text(value) for key, value in built.cell.params.items()}
        try:
            self.process = built.environment.start({**variables, **params, **built.cell.env})
        except CellError as error:
            raise WorkerError(self.cell, error.status, error.reason, error.log) from None

    def send(self, verb: str, setup_timeout: float | None = None, /, **arguments: object) -> None:
        left = self.deadline - time.monotonic()
        if left <= 0:
            raise OutOfTime
        # A benchmark's timeout is for its calls, not for the import of its framework.
        timeout = self.timeout + ((setup_timeout or DEFAULT_TIMEOUT) if verb == "open" else 0)
        self.process.send(encode({"do": verb, "timeout": min(timeout, left), **arguments}))

    def receive(self) -> Message:
        line = self.process.receive()
        while line and not line.startswith(b'{"status"'):  # printed while Python started, by a .pth file for one
            line = self.process.receive()
        if not line:
            raise WorkerError(self.cell, "failed", "the harness ended without an answer", self.close())
        reply = decode(line)
        if reply["status"] == "ok":
            return reply
        if time.monotonic() >= self.deadline:
            raise OutOfTime
        raise WorkerError(self.cell, reply["status"], reply["reason"], reply["log"])

    def ask(self, verb: str, setup_timeout: float | None = None, /, **arguments: object) -> Message:
        self.send(verb, setup_timeout, **arguments)
        return self.receive()

    def dismiss(self) -> None:
        if not self.closed:
            self.process.send(CLOSE)

    def close(self) -> str:
        self.dismiss()
        was_closed, self.closed = self.closed, True
        return "" if was_closed else self.process.close()


@contextmanager
def workers(
    built_cells: Sequence[BuiltCell], timeout: float | None = None, deadline: float = math.inf, seed: int | None = None
) -> Iterator[list[Worker]]:
    """Fresh processes. The seed decides their hashes, and the size of their environment, which moves the stack."""
    seed = seed or random.randrange(1, 2**32)
    variables = {"PYTHONHASHSEED": str(seed), "BUMPBENCH_PADDING": "x" * (seed % 4096)}
    started: list[Worker] = []
    try:
        for built in built_cells:
            started.append(Worker(built, variables, timeout, deadline))
        yield started
    finally:
        for worker in started:
            worker.dismiss()
        for worker in started:
            worker.close()
