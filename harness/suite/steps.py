"""Inside the test runner: timing each test, and waiting between two tests for the next turn."""

import functools
import gc
import json
import os
import sys
import threading
import warnings
from typing import Any, Callable, Dict, List, Optional, Sequence, Set, Tuple

from ..protocol import Message, error_in
from .clock import Clock, Reading
from .databases import Counts
from .importlib_bootstrap import Imports

CLAIMED = "BUMPBENCH_TESTS"
LEAST_SECONDS = 1e-5
# A test is repeated in this many batches, to see whether its time or memory grows.
BATCHES, FEWEST_BATCHES = 24, 14


class Steps:
    """A runner's adapter calls `claim`, `begin`, `passed` or `did_not_pass` after each test, and `end`.

    Tests go by their place in the list that `begin` is given.
    """

    def __init__(self, settings: Dict[str, Any], imports: Imports) -> None:
        self.settings, self.imports, self.clock, self.counts = settings, imports, Clock(), Counts()
        self.guard: Any = None
        self._read, self._write, self._getpid = os.read, os.write, os.getpid
        self._dumps, self._loads = json.dumps, json.loads
        self.pid: Optional[int] = None
        self.is_running = False
        # The tests that are still to run, and for how many seconds each is first repeated.
        self.wanted: Set[int] = set()
        self.repeat_seconds = 0.0
        # The test that runs twice, and is timed the second time.
        self.warmed: Optional[int] = None
        self._tests_in_turn, self._turn_ends = 0, 0.0
        self._finishing: Optional[Message] = None

    def _open(self, name: str, flags: int) -> int:
        return os.open(os.path.join(self.settings["folder"], name), flags)

    def claim(self) -> bool:
        """Whether the runner that is starting is the one to time. One that a test starts is not."""
        if self.is_running or self.pid not in (None, os.getpid()):
            return False
        self._events = self._open("events", os.O_WRONLY | os.O_APPEND)
        try:
            os.close(self._open("claim", os.O_CREAT | os.O_EXCL))
        except FileExistsError:
            self.send("second runner")
            return False
        self.pid, self.is_running = os.getpid(), True
        os.environ[CLAIMED] = self.settings["folder"]
        self._orders, self._waiting = self._open("orders", os.O_RDONLY), self._open("waiting", os.O_WRONLY)
        self.clock.open()
        self.send("claimed", pid=self.pid, is_own_python=os.path.samefile(sys.prefix, self.settings["prefix"]))
        return True

    def send(self, event: str, **facts: Any) -> None:
        line = (self._dumps(dict(facts, event=event)) + "\n").encode()
        while line:
            line = line[self._write(self._events, line) :]

    def relative(self, file: str) -> str:
        return os.path.relpath(os.path.realpath(file), os.path.realpath(self.settings["checkouts"][0]))

    def begin(self, tests: Sequence[Tuple[str, str]], unloaded: Dict[str, Tuple[str, str]]) -> None:
        """`tests` are files and names. `unloaded` has the outcome and the reason of each file that gave no tests."""
        seconds = self.clock.read().since(Reading(self.settings["spawned"], 0.0))
        sys.settrace(None)  # `coverage run` would be most of what is timed
        threading.settrace(None)  # type: ignore[arg-type,unused-ignore]
        relative = functools.lru_cache(maxsize=None)(self.relative)
        self.send(
            "listed",
            seconds=seconds,
            tests=[(relative(file), name) for file, name in tests],
            unloaded={relative(file): why for file, why in unloaded.items()},
        )
        self.wanted = set(range(len(tests)))
        self._at_start = self._retained()
        self.imports.around = functools.partial(self.clock.setting_aside, "imports")
        self._await_turn()
        self.start_test()

    def _retained(self) -> Tuple[int, int]:
        gc.collect()
        return sys.getallocatedblocks(), self.clock.held()

    def _await_turn(self) -> None:
        self._write(self._waiting, b".")
        line = b""
        while not line.endswith(b"\n"):
            line += self._read(self._orders, 1 << 16) or os._exit(0)
        order = self._loads(line.decode())
        if order["do"] == "finish":
            self._finishing = order
            self.wanted.clear()
        else:
            self.wanted.difference_update(order["drop"])
            self.repeat_seconds, self.warmed = order["repeat_seconds"], order["warmed"]
            self._tests_in_turn, self._turn_ends = order["tests"], self.clock.now() + order["seconds"]

    def start_test(self) -> None:
        self.counts.reset()
        self.clock.aside.update(imports=0.0, shared=0.0)
        self._held, self._start = self.clock.held(), self.clock.read()

    def passed(self, test: int) -> None:
        if self._getpid() == self.pid:
            now, aside = self.clock.read(), self.clock.aside
            seconds = now.since(self._start)
            own = max(seconds - sum(aside.values()), LEAST_SECONDS)
            # Two sides that run at once could wait for each other's locks on a server.
            computing = 0.0 if self.counts.has_connected else (now.main - self._start.main) / seconds
            facts = {"grown": self.clock.held() - self._held, "computing": computing}
            self._go_on(test, outcome="passed", seconds=own, **facts, **aside, **self.counts.summary())

    def did_not_pass(self, test: int, outcome: str, why: str, log: str = "", fixtures: float = 0.0) -> None:
        """`fixtures` is what its set-up and teardown took, which other tests may share."""
        if self._getpid() == self.pid:
            self._go_on(test, outcome=outcome, why=why[:500], log=log[-4000:], shared=fixtures)

    def _go_on(self, test: int, **facts: Any) -> None:
        self.send("test", test=test, **facts)
        self.wanted.discard(test)
        self._tests_in_turn -= 1
        if self.wanted and (self._tests_in_turn <= 0 or self.clock.now() >= self._turn_ends):
            self._await_turn()
        self.start_test()

    def repeat(self, test: int, run: Callable[[], bool]) -> None:
        """Run a test again and again while it passes. After each batch, note its time and the bytes held."""
        series: List[Tuple[int, float, int]] = []
        calls, size, began = 0, 1, self.clock.read()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # pytest would keep each one
            while len(series) < (BATCHES if self.clock.read().since(began) < self.repeat_seconds else FEWEST_BATCHES):
                start = self.clock.read()
                if not all(run() for _ in range(size)):
                    return
                seconds, calls = self.clock.read().since(start) / size, calls + size
                if calls <= 2:  # the first fills the caches, and the second gives the pace
                    size = max(1, int(self.repeat_seconds / BATCHES / seconds)) if calls == 2 else 1
                    continue
                gc.collect()  # old garbage that waits for a full collection is no leak
                series.append((calls, seconds, self.clock.held()))
        self.send("repeated", test=test, series=series)

    def _closed(self, close: Callable[[], None]) -> Message:
        start, why, log = self.clock.read(), "", ""
        try:
            close()
        except BaseException:  # pytest's own failures are no Exception
            import traceback

            log = traceback.format_exc()[-4000:]
            why = error_in(log)
        return {"seconds": round(self.clock.read().since(start), 7), "why": why, "log": log}

    def end(self, was_interrupted: bool = False, close: Optional[Callable[[], None]] = None) -> None:
        """`close` tears down what all tests share. It waits for the other side, which may use the same database."""
        if self._getpid() != self.pid:
            return
        self.imports.around = None
        if not was_interrupted:
            self.send("done")
            while self._finishing is None:
                self._await_turn()
            closing = close and self._closed(close)
            from .summary import summary

            blocks, held = (after - before for before, after in zip(self._at_start, self._retained()))
            facts = summary(self, self._finishing["surveys"])
            self.send("summary", blocks=blocks, held=held, closing=closing, **facts)
            self._write(self._waiting, b".")
        self.is_running = False
        os.environ.pop(CLAIMED, None)
