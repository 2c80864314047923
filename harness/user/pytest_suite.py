"""A project's ordinary tests: listing them, running one to see what it does, and making a workload of one."""

import builtins
import collections
import contextlib
import functools
import os
import sys
import time
import zlib
from typing import Any, Callable, Dict, Iterator, List, Optional

import pytest

from ..protocol import FAILS_SOMETIMES, Message, Refusal
from ..tracing import Recording, Setup, identity
from ..workload import Workload
from . import lazy
from .pytest_calls import Action, Run, Runner
from .pytest_fixture import BenchmarkFixture
from .pytest_session import KEEPS_FIXTURES, Measure, Session, file_of, why_failed

# While a test is timed, a run that fails is made again, up to this many times in all.
ATTEMPTS = 4
# A fixture may replace what timing needs: the module's clock with one that stands still, or `open` with a mock.
CLOCK, OPEN = [time.perf_counter], [open]
# By file: the names of the test functions to collect, or none for all.
Wanted = Dict[str, List[str]]


def _call_once(workload: Workload) -> Any:
    if workload.prepare:
        workload.prepare()
    return lazy.awaited(workload.call())


class Watched:
    """An action that notes what a test's call takes, and which code it runs."""

    def __init__(self, traced: bool) -> None:
        self.traced = traced
        self.facts: Message = {}
        self.setup = Setup() if traced else None

    def before_fixtures(self) -> None:
        if self.setup:
            self.setup.start(imports=True)

    def after_fixtures(self) -> None:
        if self.setup:
            self.setup.stop()
            self.facts["setup"] = sorted({identity.owner(code.co_filename) for code in self.setup.functions})

    @contextlib.contextmanager
    def _tracing(self) -> Iterator[None]:
        """A fixture may have mocked what tracing needs. Then there is no trace, and the test still runs."""
        recording = None
        with contextlib.suppress(Exception):
            recording = Recording(values=False).__enter__() if self.traced else None
        try:
            yield
        finally:
            with contextlib.suppress(Exception):
                if recording:
                    recording.__exit__()
                    self.facts["trace"] = recording.summary()

    def __call__(self, call: Callable[[], None]) -> None:
        self.after_fixtures()
        has_clock = time.perf_counter is CLOCK[0] and builtins.open is OPEN[0]
        with self._tracing():
            modules, start = len(sys.modules), CLOCK[0]()
            call()
            self.facts.update(seconds=CLOCK[0]() - start, imports=len(sys.modules) > modules, can_be_timed=has_clock)


class Suite(Session):
    """`paths` are what pytest is told to collect, and `files` are all that may hold tests."""

    wants_benchmarks = False

    def __init__(self, target: str, files: List[str], checkouts: List[str], wanted: Optional[Wanted]) -> None:
        super().__init__(target, files, checkouts)
        self.folder = checkouts[0]
        self.wanted = {os.path.join(self.folder, file): names for file, names in (wanted or {}).items()}
        self.paths = list(self.wanted) or [target]
        self.runner = Runner()
        self.plugins.append(self.runner)
        self.runs: Any = collections.Counter()

    def pytest_configure(self, config: Any) -> None:
        if config.getini("python_files") == ["test_*.py", "*_test.py"]:
            config.addinivalue_line("python_files", "test*.py")  # as unittest finds them

    @pytest.hookimpl(tryfirst=True)
    def pytest_pycollect_makeitem(self, collector: Any, name: str) -> Optional[List[Any]]:
        """Most of a collection's time goes into the cases of tests that are not timed."""
        names = self.wanted.get(file_of(collector))
        return [] if names and name.startswith("test") and name not in names else None

    def chosen(self, items: List[Any]) -> List[Any]:
        return items

    @pytest.fixture
    def codspeed_benchmark(self, request: Any) -> BenchmarkFixture:
        """Among ordinary tests, a benchmark makes one call."""
        return BenchmarkFixture(request.node, _call_once)

    @pytest.fixture
    def worker_id(self) -> str:
        """As pytest-xdist, which is not loaded, gives it without workers."""
        return "master"

    def _address(self, name: str) -> List[Any]:
        item = self.collected[name]
        function = getattr(item, "originalname", None) or item.name
        return [name, {"file": os.path.relpath(file_of(item), self.folder), "function": function}]

    def entries(self) -> List[Dict[str, Any]]:
        return [
            dict(each, address=self._address(each["name"])) if "address" in each else each for each in super().entries()
        ]

    def _item(self, name: str) -> Any:
        if name not in self.collected:
            raise Refusal(FAILS_SOMETIMES + "pytest did not collect it again under the same name")
        return self.collected[name]

    def _run(self, name: str, action: Action) -> Run:
        item = self._item(name)
        if KEEPS_FIXTURES:
            self.nodes = item.session._setupstate
            with contextlib.suppress(Exception, pytest.fail.Exception):  # that is a fault of an earlier test
                self.nodes.teardown_exact(item.parent)
        run = self.runner.run = Run(item, action)
        self.runs[name] += 1
        run.start(zlib.crc32(name.encode("utf-8", "replace")) ^ self.runs[name])
        return run

    def _run_as(self, name: str, action: Action, whole: bool) -> Run:
        """`whole` gives the action the test together with its fixtures."""
        if not whole:
            return self._run(name, action)
        runs: List[Run] = []
        result = action(lambda: runs.append(self._run(name, lambda call: call())))
        runs[-1].result = result
        return runs[-1]

    def run_those_before(self, name: str) -> None:
        """Run the tests that come before it in its file."""
        file = file_of(self._item(name))
        for other in self.selected[: self.selected.index(name)]:
            if file_of(self.collected[other]) == file:
                self._run(other, lambda call: call())

    def watch(self, name: str, traced: bool, in_order: bool, whole: bool) -> Message:
        """One run. study/measure/suite/runners.py says what the reply's parts mean."""
        start = CLOCK[0]()
        if in_order:
            self.run_those_before(name)
        watched, before = Watched(traced), CLOCK[0]()
        watched.before_fixtures()
        run = self._run_as(name, watched, whole)
        watched.after_fixtures()  # in case they failed
        facts = dict(watched.facts, before_seconds=before - start, total_seconds=CLOCK[0]() - before)
        failed = next((report for report in run.reports if report.failed), None)
        if failed:
            return dict(facts, outcome="failed", why=why_failed(failed), log=str(failed.longrepr)[-4000:])
        return dict(facts, outcome="passed" if _passed(run) else "skipped")

    def _around(self, name: str, action: Action, whole: bool) -> Any:
        for _ in range(ATTEMPTS):
            run = self._run_as(name, action, whole)
            if _passed(run):
                return run.result
        reasons = [why_failed(report) for report in run.reports if report.failed]
        raise Refusal(FAILS_SOMETIMES + (reasons[0] if reasons else "pytest skipped it"))

    def _seconds_in_child(self, name: str, whole: bool) -> float:
        """The test's first run in a process."""
        for _ in range(ATTEMPTS):
            self.runs[name] += 1
            reading, writing = os.pipe()
            child = os.fork()
            if not child:
                try:
                    facts = self.watch(name, traced=False, in_order=False, whole=whole)
                    if facts["outcome"] == "passed":
                        os.write(writing, repr(facts["seconds"]).encode())
                finally:
                    os._exit(0)
            os.close(writing)
            os.waitpid(child, 0)
            os.set_blocking(reading, False)  # a process that the test left behind may hold the pipe open
            with os.fdopen(reading, "rb") as pipe:
                figure = pipe.read()
            if figure:
                return float(figure)
        raise Refusal(FAILS_SOMETIMES + "it failed in a new process")

    def time(self, name: str, how: Dict[str, Any], measure: Measure) -> None:
        if how.get("in_order"):
            self.run_those_before(name)
        whole = bool(how.get("whole"))
        settings = {"fixtures": "included"} if whole else {}
        if how.get("once"):
            settings["process"] = "new for each call"
            measure(Workload(lambda: self._seconds_in_child(name, whole), settings, self_timed=True, repeatable=False))
        else:
            around = functools.partial(self._around, name, whole=whole)
            measure(Workload(lambda: None, settings, around=around, repeatable=False))


def _passed(run: Run) -> bool:
    return run.is_called and all(report.passed for report in run.reports)
