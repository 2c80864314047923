"""The worker's parent. It relays requests, and keeps the worker stopped between them.

A stopped process uses no CPU, even where BLAS threads spin. A parent inside the cell can stop it whether or not the
engine is remote, and it survives to say why a worker died. When the host goes away, it ends the worker.
"""

import contextlib
import math
import os
import select
import signal
import time
from typing import Container, Iterable, List, Optional

from .activity import Activity, describe_end
from .protocol import CLOSE, DEFAULT_TIMEOUT, Message, decode, encode

LOG_BYTES = 64 * 1024
POLL_SECONDS, WATCH_SECONDS = 0.25, 0.002
PR_SET_CHILD_SUBREAPER = 36
OK, ENDED = b'{"status":"ok"', b'{"status":"ended"'


class HostLeft(Exception):
    pass


class Failure(Exception):
    def __init__(self, reason: str, status: str = "failed", **how: bool) -> None:
        """`how` may say that it `timed_out`, `crashed` or was `blocked`."""
        self.reply = {"status": status, "reason": reason, **how}


class Keeper:
    def __init__(self, host: Optional[int] = 0) -> None:
        """`host` is the descriptor on which the host's requests arrive."""
        requests, self.requests = os.pipe()
        self.replies, replies = os.pipe()
        self.output, output = os.pipe()
        self.log = self.unread = b""
        self.pid = os.fork()
        if not self.pid:
            os.setpgid(0, 0)
            os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
            os.dup2(output, 1)
            os.dup2(output, 2)
            for descriptor in (self.requests, self.replies, self.output, output):
                os.close(descriptor)
            from .server import serve

            serve(requests, replies)
        os.setpgid(self.pid, self.pid)
        for descriptor in (requests, replies):
            os.close(descriptor)
        # The write end of `output` stays open here, so that it never reads as ended.
        self.pipe = os.fdopen(self.requests, "wb")
        self.watched = [self.replies, self.output] + ([] if host is None else [host])
        # The process that serves requests: the worker, or its forked child. None once the worker has ended.
        self.serving: Optional[int] = self.pid
        # The worker, and any daemon that its imports started. They outlive its forked children.
        self.parents_own: List[int] = []
        # Of the request in hand.
        self.activity, self.ran = Activity(), 0.0

    def signal(self, number: int, groups: Iterable[int] = ()) -> None:
        for group in {self.serving, *groups} - {os.getpgrp()}:
            if group:
                with contextlib.suppress(ProcessLookupError, PermissionError):
                    os.killpg(group, number)

    def answer(self, line: bytes) -> bytes:
        """Raises HostLeft."""
        request = decode(line)
        try:
            if request["do"] == "end":
                self.end_serving()
                return encode({"status": "ok"})
            return self.relay(line, request)
        except Failure as failure:
            if failure.reply["status"] == "skipped" and self.serving == self.pid:  # its imports can serve another
                self.signal(signal.SIGSTOP)
            else:
                self.end_serving()
            log, self.log = self.log, b""
            return encode(dict(failure.reply, log=log.decode(errors="replace")))

    def relay(self, line: bytes, request: Message) -> bytes:
        if request["do"] != "resume":
            self.activity, self.ran = Activity(), 0.0
            # Addressed, so that a parent ignores a request that its child died without reading.
            with contextlib.suppress(BrokenPipeError):
                self.pipe.write("{} ".format(self.serving).encode() + line)
                self.pipe.flush()
        start = time.monotonic()
        self.signal(signal.SIGCONT, self.activity.groups)
        reply = self.await_reply(request, start)
        if reply is None:  # its slice is over
            self.signal(signal.SIGSTOP, self.activity.groups)
        self.ran += time.monotonic() - start
        if reply is None:
            return encode({"status": "ok", "running": True, "activity": self.activity.summary()})
        if ENDED in reply:
            self.unread = reply + self.unread  # `end_serving` waits for this line
            raise ended(decode(reply[reply.rindex(ENDED) :])["how"])
        if not reply.startswith(OK):
            raise Failure(decode(reply)["reason"], decode(reply)["status"])
        if request["do"] == "fork":
            self.serving, self.log = decode(reply)["pid"], b""
            self.parents_own = _children()
        if request["do"] == "finish":
            self.log = b""
        self.signal(signal.SIGSTOP)
        if self.serving == self.pid:  # only its parent can wait for a process to stop
            os.waitid(os.P_PID, self.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        if request.get("watch") or request.get("slice"):
            message = dict(decode(reply), ran=self.ran, activity=self.activity.summary())
            if _children() != [self.pid]:  # we have adopted a daemon, whose CPU time the worker cannot see
                message["cpu"] = None
            return encode(message)
        return reply

    def await_reply(self, request: Message, start: float) -> Optional[bytes]:
        """None when the request's slice is over."""
        timeout, idle_limit = request.get("timeout") or DEFAULT_TIMEOUT, request.get("idle_limit")
        sampled = request.get("slice") or request.get("watch")
        pause = request.get("slice") or (WATCH_SECONDS if request.get("watch") else POLL_SECONDS)
        look = busy = start
        while True:
            look += pause
            reply = self.read_line(look)
            if reply is None and (sampled or idle_limit):
                running = self.activity.running_threads()
                reply = None if running else self.read_line(0)  # it may be idle because it has just replied
                if reply is None:
                    self.activity.add(running, find_gpu=bool(request.get("watch")))
                busy = time.monotonic() if running else busy
            if reply is not None:
                return reply
            pid, status = os.waitpid(self.pid, os.WNOHANG)
            if pid:
                self.signal(signal.SIGKILL, [pid])
                self.serving = None
                raise ended(status)
            look = time.monotonic()
            if self.ran + look - start > timeout or look - start > request.get("time_left", math.inf):
                raise Failure(
                    "no answer within {:g} s; raise the benchmark's `timeout`".format(timeout), timed_out=True
                )
            if idle_limit and look - busy > idle_limit:
                raise Failure("it was blocked for {:.0f} s".format(idle_limit), blocked=True)
            if request.get("slice"):
                return None

    def read_line(self, until: float) -> Optional[bytes]:
        """The worker's next line, if it comes by then."""
        while b"\n" not in self.unread:
            left = max(0.0, until - time.monotonic())
            ready = select.select(self.watched, [], [], left)[0]
            if set(ready) - {self.replies, self.output}:  # the host sends nothing while it waits, except to end us
                raise HostLeft
            if self.output in ready:
                self.read_log()
            if self.replies in ready:
                chunk = os.read(self.replies, 1 << 20)
                self.unread += chunk
                if not chunk:  # the worker is ending
                    time.sleep(0.005)
                    return None
            elif not left:
                return None
        line, _, self.unread = self.unread.partition(b"\n")
        return line + b"\n"

    def read_log(self) -> None:
        self.log = (self.log + os.read(self.output, LOG_BYTES))[-LOG_BYTES:]

    def end_serving(self) -> None:
        """End the process that serves, and whatever it started. If it was a forked child, its parent serves again."""
        forked = self.serving not in (None, self.pid)
        self.signal(signal.SIGKILL)
        self.serving = None
        if forked:
            self.signal(signal.SIGCONT, self.activity.groups)  # the end of a slice has stopped the parent too
            deadline = time.monotonic() + DEFAULT_TIMEOUT
            while self.serving is None and not os.waitpid(self.pid, os.WNOHANG)[0] and time.monotonic() < deadline:
                if ENDED in (self.read_line(time.monotonic() + POLL_SECONDS) or b""):
                    self.serving = self.pid
        end_children(spare=self.parents_own if self.serving else ())
        for _ in range(16):  # bounded, since an escaped child could write for ever
            if select.select([self.output], [], [], 0)[0]:
                self.read_log()


def ended(status: int) -> Failure:
    """SIGKILL is no crash: it mostly means that the machine's memory ran out."""
    return Failure(describe_end(status), crashed=os.WIFSIGNALED(status) and os.WTERMSIG(status) != signal.SIGKILL)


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


def end_children(spare: Container[int] = ()) -> None:
    """Kill and wait for them, so that their memory is free by the time the host starts the next worker."""
    while True:
        children = [child for child in _children() if child not in spare]
        if not children:
            return
        for child in children:
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)


def _children() -> List[int]:
    with contextlib.suppress(OSError), open("/proc/self/task/{}/children".format(os.getpid()), "rb") as listing:
        return list(map(int, listing.read().split()))
    found = []  # not every kernel keeps that list
    for entry in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError, IndexError), open("/proc/{}/stat".format(entry), "rb") as stat:
            if int(stat.read().rpartition(b")")[2].split()[1]) == os.getpid():
                found.append(int(entry))
    return found


def main() -> None:
    keeper = Keeper()
    adopt_orphans()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        for request in iter(next_request, b""):
            send(keeper.answer(request))
            if keeper.serving is None:
                break
    finally:
        keeper.signal(signal.SIGKILL)
        end_children()
        os._exit(0)
