"""The worker's parent. It relays requests, and keeps the worker stopped between them.

A stopped process uses no CPU, even if its BLAS threads spin. A parent inside the cell can stop the worker even on
a remote engine, and can report why a worker died. When the host goes away, it ends the worker.
"""

import contextlib
import os
import select
import signal
import time
from typing import List, Optional

from .protocol import CLOSE, DEFAULT_TIMEOUT, decode, encode

LOG_BYTES = 64 * 1024
POLL_SECONDS = 0.25
PR_SET_CHILD_SUBREAPER = 36


class Keeper:
    def __init__(self) -> None:
        requests, self.requests = os.pipe()
        self.replies, replies = os.pipe()
        self.output, output = os.pipe()
        self.log = b""
        self.pid = os.fork()
        if not self.pid:
            os.setpgid(0, 0)
            os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
            os.dup2(output, 1)
            os.dup2(output, 2)
            for descriptor in (self.requests, self.replies, self.output, output):
                os.close(descriptor)
            from .worker import serve

            serve(requests, replies)
        os.setpgid(self.pid, self.pid)
        for descriptor in (requests, replies):
            os.close(descriptor)
        # The write end of `output` stays open here, so that reading it never gives end-of-file.
        self.pipe = os.fdopen(self.requests, "wb")

    def signal(self, number: int) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, number)

    def read_log(self) -> None:
        self.log = (self.log + os.read(self.output, LOG_BYTES))[-LOG_BYTES:]

    def relay(self, request: bytes) -> Optional[bytes]:
        """The worker's reply. None if the host has left, or has just been told why the worker ended."""
        timeout = decode(request).get("timeout") or DEFAULT_TIMEOUT
        deadline = time.monotonic() + timeout
        self.signal(signal.SIGCONT)
        with contextlib.suppress(BrokenPipeError):
            self.pipe.write(request)
            self.pipe.flush()
        reply = b""
        while not reply.endswith(b"\n"):
            ready = select.select([0, self.replies, self.output], [], [], POLL_SECONDS)[0]
            if 0 in ready:  # The host sends nothing while it waits, so it has gone or wants us to end.
                return None
            if self.output in ready:
                self.read_log()
            chunk = os.read(self.replies, 1 << 20) if self.replies in ready else b""
            reply += chunk
            if not chunk:
                pid, status = os.waitpid(self.pid, os.WNOHANG)
                if pid:
                    self.give_up("failed", describe_end(status))
                    return None
                if time.monotonic() > deadline:
                    self.give_up("failed", "no answer within {:g} s; raise the benchmark's `timeout`".format(timeout))
                    return None
        if not reply.startswith(b'{"status":"ok"'):
            message = decode(reply)
            self.give_up(message["status"], message["reason"])
            return None
        self.signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        return reply

    def give_up(self, status: str, reason: str) -> None:
        self.signal(signal.SIGKILL)
        for _ in range(16):  # bounded, since an escaped child could write for ever
            if select.select([self.output], [], [], 0)[0]:
                self.read_log()
        send(encode({"status": status, "reason": reason, "log": self.log.decode("utf-8", "replace")}))


def describe_end(status: int) -> str:
    if not os.WIFSIGNALED(status):
        return "the process exited with status {}".format(os.WEXITSTATUS(status))
    name = signal.Signals(os.WTERMSIG(status)).name
    return "the process was killed by {}{}".format(name, ", probably for lack of memory" if name == "SIGKILL" else "")


def next_request() -> bytes:
    """The next request, or no bytes once the host has closed. Unbuffered, since a buffer could hide the CLOSE line."""
    data = b""
    while not data.endswith(b"\n"):
        chunk = os.read(0, 1 << 16)
        if not chunk:
            return b""
        data += chunk
    return b"" if data == CLOSE or data.endswith(b"\n" + CLOSE) else data


def send(data: bytes) -> None:
    while data:
        data = data[os.write(1, data) :]


def adopt_orphans() -> None:
    """Make any process that a benchmark leaves behind our child, even one that started its own session."""
    with contextlib.suppress(ImportError):
        import ctypes

        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def end_children() -> None:
    """Kill our children and wait for them, so that their memory is free before the next worker starts."""
    with contextlib.suppress(ChildProcessError):
        while True:
            if os.waitpid(-1, os.WNOHANG)[0]:  # that child had already ended
                continue
            for child in _children():
                os.kill(child, signal.SIGKILL)
                os.waitpid(child, 0)


def _children() -> List[int]:
    found = []
    for entry in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError, IndexError), open("/proc/{}/stat".format(entry), "rb") as stat:
            parent = int(stat.read().rpartition(b")")[2].split()[1])
            if parent == os.getpid():
                found.append(int(entry))
    return found


def main() -> None:
    keeper = Keeper()
    adopt_orphans()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        for request in iter(next_request, b""):
            reply = keeper.relay(request)
            if reply is None:
                break
            send(reply)
    finally:
        keeper.signal(signal.SIGKILL)
        with contextlib.suppress(ChildProcessError):
            os.waitpid(keeper.pid, 0)
        end_children()
        os._exit(0)
