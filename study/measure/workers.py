"""Starting workers, and sending them requests."""

import math
import random
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from bumpbench.harness.protocol import CLOSE, DEFAULT_TIMEOUT, Message, decode, encode
from bumpbench.images.backends.interface import Environment
from bumpbench.images.errors import CellError
from bumpbench.images.lock import Lock
from bumpbench.matrix.model import Cell, Status
from bumpbench.matrix.schema import as_text
from bumpbench.matrix.secrets import masked_reply


@dataclass(frozen=True)
class BuiltCell:
    """A cell that has an environment."""

    cell: Cell
    lock: Lock
    environment: Environment
    existing: bool = False


class WorkerError(CellError):
    def __init__(
        self, cell: str, status: Status, reason: str, log: str = "", its_own: bool = False, blocked: bool = False
    ) -> None:
        super().__init__(status, reason, log)
        self.cell = cell
        # A crash or a timeout, for which no other side can be to blame.
        self.its_own = its_own
        # All its threads slept for longer than it was allowed, perhaps on a lock that another side holds.
        self.blocked = blocked


class OutOfTime(Exception):
    """The budget ended in the middle of a request."""

    def __init__(self, cell: str | None = None) -> None:
        """`cell` is the one that had not answered."""
        self.cell = cell


class Worker:
    def __init__(self, built: BuiltCell, variables: Mapping[str, str], timeout: float | None, deadline: float) -> None:
        self.cell, self.timeout, self.deadline = built.cell.id, timeout or DEFAULT_TIMEOUT, deadline
        self.closed = False
        # Whether a reply is still to come, and the status of the last one.
        self.pending, self.status = False, "ok"
        # How long all its threads may sleep in one request.
        self.idle_limit: float | None = None
        params = {f"BUMPBENCH_PARAM_{key.upper()}": as_text(value) for key, value in built.cell.params.items()}
        try:
            self.process = built.environment.start({**variables, **params, **built.cell.env})
        except CellError as error:
            raise WorkerError(self.cell, error.status, error.reason, error.log) from None

    @property
    def is_idle(self) -> bool:
        return not (self.closed or self.pending or self.status == "failed")

    def send(self, verb: str, setup_timeout: float | None = None, /, **arguments: object) -> None:
        left = self.deadline - time.monotonic()
        left = min(left, 1e9)  # JSON has no infinity
        if left <= 0:
            raise OutOfTime
        # A benchmark's timeout is for its calls, not for the import of its framework.
        timeout = self.timeout + ((setup_timeout or DEFAULT_TIMEOUT) if verb in ("preload", "open") else 0)
        self.pending, limits = True, {"idle_limit": self.idle_limit} if self.idle_limit else {}
        self.process.send(encode({"do": verb, "timeout": timeout, "time_left": left, **limits, **arguments}))

    def receive(self) -> Message:
        line = self.process.receive()
        while line and not line.startswith(b'{"status"'):  # printed while Python started, by a .pth file for one
            line = self.process.receive()
        if not line:
            raise WorkerError(self.cell, "failed", "the harness ended without an answer", self.close())
        reply: Message = masked_reply(decode(line))
        self.pending, self.status = False, reply["status"]
        if self.status == "ok":
            return reply
        timed_out, crashed, blocked = (bool(reply.get(key)) for key in ("timed_out", "crashed", "blocked"))
        if timed_out and time.monotonic() >= self.deadline:
            raise OutOfTime(self.cell)
        raise WorkerError(self.cell, reply["status"], reply["reason"], reply["log"], timed_out or crashed, blocked)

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


def ask_all(team: Sequence[Worker], at_once: bool, send: Callable[[Worker], None]) -> dict[str, Message]:
    """Each worker's reply to the request that `send` sends it. After a failure the others still finish theirs."""
    replies, errors = {}, []
    for some in [team] if at_once else [[worker] for worker in team]:
        for worker in some:
            send(worker)
        for worker in some:
            try:
                replies[worker.cell] = worker.receive()
            except WorkerError as error:
                errors.append(error)
        if errors:
            raise errors[0]
    return replies


def seeded(seed: int) -> dict[str, str]:
    """The seed decides a process's hashes, and the size of its environment, which moves its stack."""
    return {"PYTHONHASHSEED": str(seed), "BUMPBENCH_PADDING": "x" * (seed % 4096)}


@contextmanager
def workers(
    built_cells: Sequence[BuiltCell], timeout: float | None = None, deadline: float = math.inf, seed: int | None = None
) -> Iterator[list[Worker]]:
    """Fresh processes."""
    variables = seeded(seed or random.randrange(1, 2**32))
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
