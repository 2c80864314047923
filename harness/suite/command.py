"""The worker's end of a project's test command: it starts the command, and passes the host's orders on.

Orders go through one named pipe. The tests' process appends its events to a file, which outlasts a crash, and writes
a byte to a second pipe whenever it waits for an order.
"""

import contextlib
import math
import os
import select
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from typing import Any, Dict, List, Optional

from ..activity import Activity, describe_end, uses_gpu
from ..children import starting_with
from ..protocol import Message, Refusal, decode, encode
from ..user.pytest_files import ordinary_test_files
from ..user.pytest_imports import hides_installed_code
from ..user.scratch import Place

POLL_SECONDS, TIDYING_SECONDS = 0.1, 20.0
LOG_BYTES = 16 * 1024
# `uv run` would otherwise make an environment of its own.
UV_HERE = {"UV_PROJECT_ENVIRONMENT": sys.prefix, "UV_NO_SYNC": "1"}


def _enter(suite: Dict[str, Any]) -> Place:
    place = Place(suite["cell"], suite["folder"], suite["targets"][0], suite["imports"])
    place.enter()
    os.environ.update(UV_HERE)
    os.environ["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), os.environ.get("PATH", os.defpath)])
    if suite["may_write_bytecode"]:  # or every pass would compile the project again
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    return place


def prepare(suite: Dict[str, Any], line: str) -> Message:
    _enter(suite)
    done = subprocess.run(line, shell=True, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    return {"has_failed": bool(done.returncode), "log": done.stdout[-LOG_BYTES:].decode(errors="replace")}


class TestCommand:
    """A reply has the `events` since the last one. Once it is over, `ended` says how, and `log` has its output."""

    def __init__(self, suite: Dict[str, Any], core: Optional[int], seed: int) -> None:
        place, self.folder = _enter(suite), tempfile.mkdtemp()
        self.activity, self.uses_gpu = Activity(), False
        self.pid: Optional[int] = None  # of the process that runs the tests
        for name in ("orders", "waiting"):
            os.mkfifo(self._path(name))
        self.orders, self.waiting = (os.open(self._path(name), os.O_RDWR) for name in ("orders", "waiting"))
        self.events = os.fdopen(os.open(self._path("events"), os.O_RDONLY | os.O_CREAT), "rb")
        imports = [place.path(each) for each in (suite["imports"], suite["folder"]) if each]
        checkouts, targets = [place.folder, suite["folder"]], list(map(place.path, suite["targets"]))
        guards = hides_installed_code([*imports, os.path.join(place.folder, "src")])
        settings = {
            "folder": self.folder,
            "seed": seed,
            "side": suite["side"],
            "prefix": sys.prefix,
            "checkouts": checkouts,
            "imports": [*imports, os.path.join(place.folder, "src")],
            "guarded_files": [file for each in targets for file in ordinary_test_files(each)] if guards else None,
            "worker": os.getpid(),
            "profile": suite.get("profile"),
        }
        cores = sorted(os.sched_getaffinity(0))
        hook = starting_with(self.folder, "suite.start", dict(settings, spawned=time.monotonic()))
        with open(self._path("output"), "wb") as output, hook:
            self.process = subprocess.Popen(
                suite["command"],
                shell=True,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                preexec_fn=lambda: self._in_new_process(None if core is None else cores[core % len(cores)]),
            )

    @staticmethod
    def _in_new_process(core: Optional[int]) -> None:
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # a background job ignores it, and `_interrupt` needs it
        if core is not None:
            os.sched_setaffinity(0, {core})

    def _path(self, name: str) -> str:
        return os.path.join(self.folder, name)

    def _read_events(self) -> List[Message]:
        events = [decode(line) for line in self.events.readlines() if line.endswith(b"\n")]
        self.pid = next((each["pid"] for each in events if "pid" in each), self.pid)
        return events

    def order(self, order: Optional[Message], limit: float, idle_limit: Optional[float] = None) -> Message:
        """Wait until the tests want the next order. `idle_limit` is for how long all their threads may sleep."""
        line = encode(order) if order else b""
        while line:
            line = line[os.write(self.orders, line) :]
        start = busy = time.monotonic()
        while not select.select([self.waiting], [], [], POLL_SECONDS)[0]:
            now, running = time.monotonic(), self.activity.running_threads()
            self.activity.add(running, find_gpu=True)
            busy = now if running else busy
            if self.process.poll() is not None:
                code = self.process.returncode
                return self._ended("crashed", describe_end(-code if code < 0 else code << 8), self._read_events())
            if now - start > limit:
                return self._interrupt("late", "it was still running after {:.0f} s".format(limit))
            if now - busy > (idle_limit or math.inf):
                return self._interrupt("blocked", "it waited for {:.0f} s".format(now - busy))
        os.read(self.waiting, 1)
        return {"events": self._read_events()}

    def _interrupt(self, how: str, why: str) -> Message:
        """As Ctrl-C would, so that the runner can still remove its test database."""
        events = self._read_events()
        with contextlib.suppress(ProcessLookupError):
            os.kill(self.pid or self.process.pid, signal.SIGINT)
        self._wait_for_exit(TIDYING_SECONDS / 4)
        return self._ended(how, why, events)

    def _wait_for_exit(self, seconds: float) -> None:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(seconds)

    def _ended(self, how: str, why: str, events: List[Message]) -> Message:
        with open(self._path("output"), "rb") as output:
            output.seek(max(0, output.seek(0, os.SEEK_END) - LOG_BYTES))
            log = output.read().decode(errors="replace")
        shutil.rmtree(self.folder, ignore_errors=True)
        return {"events": events, "ended": how, "why": why, "log": log, "gpu": self.uses_gpu or self.activity.gpu}

    def finish(self, surveys: bool, limit: float) -> Message:
        """Let the runner end without the tests that are left."""
        self.uses_gpu = uses_gpu("/proc/{}".format(self.pid))
        reply = self.order({"do": "finish", "surveys": surveys}, limit)
        if "ended" in reply:
            return reply
        self._wait_for_exit(TIDYING_SECONDS)
        events = reply["events"] + self._read_events()
        if any(each["event"] == "second runner" for each in events):
            raise Refusal("the test command starts more than one run of tests. Give each a [[benchmark]] of its own")
        return self._ended("finished", "", events)
