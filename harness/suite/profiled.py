"""A run of the tests under a profiler, in place of a timed one."""

import contextlib
import threading
import time
import warnings
from typing import Any, Callable, Dict, Iterator, Optional, Sequence, Set, Tuple

from ..profilers import REGISTRY
from ..profilers.interface import Recording, Unavailable
from .importlib_bootstrap import Imports
from .steps import Steps

WARMING_RUNS, STEADY_SECONDS = 2, 2.0


class ProfiledSteps(Steps):
    """The summary gains a `recording`. `settings["profile"]` names the `profiler`, its `tool`, and the `part`:

    start    until the first test, and the imports during the tests, as the clock counts start-up
    tests    the named `tests` without those imports, each run `runs` times
    repeats  up to that many runs of one test, once it is warm
    """

    def __init__(self, settings: Dict[str, Any], imports: Imports) -> None:
        super().__init__(settings, imports)
        self.asked: Dict[str, Any] = settings["profile"]
        self.chosen: Set[int] = set()
        self.profiler = REGISTRY[self.asked["profiler"]](self.asked["tool"], settings["folder"])
        self._recording: Recording = {}
        self._thread, self._now = threading.get_ident(), time.clock_gettime
        self._has_started = self._is_on = self._is_importing = False
        self._seconds = self._since = 0.0
        self._turn(self.asked["part"] == "start")

    def _turn(self, on: bool) -> None:
        if on == self._is_on or self._recording or self.pid not in (None, self._getpid()):
            return
        if not on:
            self.profiler.pause()
            self._is_on, self._seconds = False, self._seconds + self._now(time.CLOCK_MONOTONIC) - self._since
            return
        try:
            if not self._has_started:
                self.profiler.start()
        except Unavailable as error:
            self._recording = {"problem": str(error)}
            return
        self._has_started, self._is_on, self._since = True, True, self._now(time.CLOCK_MONOTONIC)
        self.profiler.resume()

    def _stop(self) -> None:
        self._turn(False)
        try:
            if self._has_started and not self._recording:
                self._recording = dict({"seconds": self._seconds}, **self.profiler.stop(self._seconds))
        except Unavailable as error:
            self._recording = {"problem": str(error)}

    @contextlib.contextmanager
    def _importing(self) -> Iterator[None]:
        if self._is_importing or threading.get_ident() != self._thread or self.asked["part"] == "repeats":
            yield
            return
        self._is_importing, was_on = True, self._is_on
        self._turn(self.asked["part"] == "start")
        try:
            yield
        finally:
            self._turn(was_on)
            self._is_importing = False

    def begin(self, tests: Sequence[Tuple[str, str]], unloaded: Dict[str, Tuple[str, str]]) -> None:
        self._turn(False)
        names, files = set(self.asked["tests"]), {file: self.relative(file) for file in {file for file, _ in tests}}
        for place, (file, name) in enumerate(tests):
            if names & {"{}::{}".format(files[file], each) for each in (name, name.partition("[")[0])}:
                self.chosen.add(place)
        super().begin(tests, unloaded)
        self.imports.around = self._importing

    def start_test(self) -> None:
        super().start_test()
        self._turn(self.asked["part"] == "tests" and min(self.wanted, default=-1) in self.chosen)

    def _go_on(self, test: int, **facts: Any) -> None:
        self._turn(False)
        super()._go_on(test, **facts)

    def repeat(self, test: int, run: Callable[[], bool]) -> None:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # pytest would keep each one
            if test in self.chosen and self.asked["part"] == "tests":
                self._turn(True)
                all(run() for _ in range(self.asked["runs"] - 1))
            elif test in self.chosen and all(run() for _ in range(WARMING_RUNS)):
                self._steadily(run)

    def _steadily(self, run: Callable[[], bool]) -> None:
        """A profiler of memory can slow a test a hundredfold, so the runs are limited by time too."""
        self._turn(True)
        runs, passes, end = 0, self._is_on, self._now(time.CLOCK_MONOTONIC) + STEADY_SECONDS
        while passes and runs < self.asked["runs"] and (not runs or self._now(time.CLOCK_MONOTONIC) < end):
            runs, passes = runs + 1, self.profiler.call(run)
        self._stop()
        self._recording["runs"] = runs

    def send(self, event: str, **facts: Any) -> None:
        super().send(event, **(dict(facts, recording=self._recording) if event == "summary" else facts))

    def end(self, was_interrupted: bool = False, close: Optional[Callable[[], None]] = None) -> None:
        self.imports.around = None
        if self._getpid() == self.pid:
            self._stop()
        super().end(was_interrupted, close)
