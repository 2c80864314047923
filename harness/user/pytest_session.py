"""One pytest session: it collects an entry's benchmarks, and runs any one of them on request."""

import contextlib
import functools
import gc
import os
import re
import shutil
import sys
import tempfile
import time
from typing import Any, Callable, Dict, Generator, Iterator, List, Optional

import pytest
from _pytest.skipping import evaluate_skip_marks, evaluate_xfail_marks

from ..protocol import Refusal, Skip
from ..workload import Workload
from . import lazy, pytest_options
from .pytest_files import FIXTURES
from .pytest_fixture import BenchmarkFixture, stand_in_for_plugins
from .pytest_imports import InstalledFirst, keep_rewritten_modules
from .pytest_reports import EXPECTED_FAILURE, file_of, why_failed, why_skipped

Measure = Callable[[Workload], Any]
Wrapper = Generator[None, Any, None]
# From pytest 7 on, fixtures of a class, a module or the session can be set up apart from a test.
KEEPS_FIXTURES = hasattr(pytest, "version_tuple")


def _takes_fixture(item: Any) -> bool:
    return any(name in FIXTURES for name in getattr(item, "fixturenames", ()))


def _is_benchmark(item: Any) -> bool:
    return _takes_fixture(item) or any(map(item.get_closest_marker, ("benchmark", "codspeed_benchmark")))


def _get_shared_fixtures(item: Any) -> None:
    for name in item.fixturenames:
        definitions = item._fixtureinfo.name2fixturedefs.get(name)
        if definitions and definitions[-1].scope != "function":
            item._request.getfixturevalue(name)


def _entry(name: str, item: Any) -> Dict[str, Any]:
    """A test that its marks skip needs no process to find that out."""
    entry = {"name": name, "address": [name]}
    with contextlib.suppress(Exception, pytest.fail.Exception):  # running the test reports a faulty mark
        skip = evaluate_skip_marks(item)
        if skip:
            entry.update(status="skipped", error=skip.reason or "pytest skipped it")
    return entry


class Test:
    """A plugin for the run of one test."""

    def __init__(self, item: Any, measure: Measure) -> None:
        self.item, self._measure = item, measure
        self.measured = False
        self.problems: List[BaseException] = []

    def _first_call(self, call: Callable[[], Any]) -> Any:
        """The worker makes the calls, so pytest does not see a skip or an expected failure in them."""
        try:
            return call()
        except pytest.skip.Exception as skipped:
            raise Skip(skipped.msg or "pytest skipped it") from None
        except (Exception, pytest.fail.Exception) as error:
            expected = evaluate_xfail_marks(self.item)
            if isinstance(error, pytest.xfail.Exception) or (expected and self._expects(expected.raises, error)):
                raise Skip(EXPECTED_FAILURE) from None
            raise

    @staticmethod
    def _expects(raises: Any, error: BaseException) -> bool:
        return not isinstance(raises, (type, tuple)) or isinstance(error, raises)

    def measure(self, workload: Workload) -> Any:
        self.measured = True
        marker = self.item.get_closest_marker("benchmark")
        options = marker.kwargs if marker else {}
        timer, warmed = workload.timer or options.get("timer"), workload.warmed
        timer = None if timer is time.perf_counter else timer
        if timer:
            workload.settings["timer"] = getattr(timer, "__name__", type(timer).__name__)
        if options.get("disable_gc"):
            gc.disable()
        assert warmed
        first_call = functools.partial(self._first_call, workload.call)
        return self._measure(
            workload._replace(call=first_call, timer=timer, warmed=lambda: warmed()._replace(timer=timer))
        )

    def _measure_whole(self, call: Callable[[], Any]) -> None:
        self.measure(lazy.finishing(Workload(call, {})))

    @pytest.hookimpl(tryfirst=True)
    def pytest_pyfunc_call(self, pyfuncitem: Any) -> Optional[bool]:
        """With only the marker, the test's function is the call."""
        if self.measured or _takes_fixture(pyfuncitem):
            return None
        values = {name: pyfuncitem.funcargs[name] for name in pyfuncitem._fixtureinfo.argnames}
        self._measure_whole(functools.partial(pyfuncitem.obj, **values))
        return True

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, call: Any) -> Wrapper:
        outcome = yield
        report = outcome.get_result()
        error = call.excinfo.value if call.excinfo else None
        if isinstance(error, (Skip, Refusal)):
            self.problems.append(error)
        elif report.skipped:
            self.problems.append(Skip(why_skipped(report)))
        elif report.failed:
            print(report.longrepr, file=sys.stderr)
            self.problems.append(Refusal(why_failed(report)))

    def run(self) -> None:
        item = self.item
        # unittest and anyio call the test's function themselves.
        called_by_others = type(item).__name__ == "TestCaseFunction" or "anyio_backend" in item.fixturenames
        if called_by_others and not _takes_fixture(item):
            item.runtest = functools.partial(self._measure_whole, item.runtest)
        item.config.pluginmanager.register(self)
        collects = gc.isenabled()
        try:
            # With its parent as the next item, only the test's own fixtures are torn down.
            item.ihook.pytest_runtest_protocol(item=item, nextitem=item.parent if KEEPS_FIXTURES else None)
        finally:
            item.config.pluginmanager.unregister(self)
            vars(item).pop("runtest", None)
            if collects:
                gc.enable()
        if self.problems:
            raise self.problems[0]
        if not self.measured:
            raise Skip("it never calls its benchmark fixture")


class Session:
    """A plugin that takes the place of both benchmarking plugins, and of pytest's loop over the tests."""

    def __init__(self, target: str, files: List[str], checkouts: List[str]) -> None:
        self.target, self.paths = target, files
        self.imports = InstalledFirst(checkouts, files)
        self.collected: Dict[str, Any] = {}
        self.selected: List[str] = []
        self.problems: List[Dict[str, Any]] = []
        self.error: Optional[BaseException] = None
        self.test: Optional[Test] = None
        self.has_collected = False
        # pytest's record of what is set up.
        self.nodes: Any = None

    def start(self, when_collected: Callable[[], Any]) -> None:
        self.when_collected = when_collected
        self.temporary = os.environ["PYTEST_DEBUG_TEMPROOT"] = tempfile.mkdtemp()  # the parent of `tmp_path`
        self.started_in = os.getpid()
        stand_in_for_plugins()
        keep_rewritten_modules()
        self.imports.install()
        arguments = pytest_options.arguments(self.paths)
        if self.imports.lies_in_installed_package:  # the mode `importlib` would load the package by its path
            arguments.append("--import-mode=prepend")
        options = pytest_options.Options(self.paths)
        status = pytest.main(arguments, plugins=[options, self])
        if self.error:
            raise self.error
        if not self.has_collected:
            raise Refusal("pytest ended with status {} before it had collected the tests".format(int(status)))

    def _module_name(self, file: str) -> str:
        inside = os.path.relpath(file, self.target)
        return "" if inside == "." or inside.startswith("..") else re.sub(r"\.py$", "", inside).replace(os.sep, ".")

    def _name(self, item: Any) -> str:
        classes = [node.name for node in item.listchain() if isinstance(node, pytest.Class)]
        return ".".join(filter(None, (self._module_name(file_of(item)), *classes, item.name)))

    @pytest.hookimpl(hookwrapper=True)
    def pytest_cmdline_parse(self) -> Wrapper:
        """pytest would only print what is wrong in the options, a plugin or a conftest.py."""
        outcome = yield
        if outcome.excinfo:
            self.error = outcome.excinfo[1].__cause__ or outcome.excinfo[1]

    @pytest.hookimpl(tryfirst=True)
    def pytest_load_initial_conftests(self) -> None:
        self.imports.install()  # again, to come before pytest's own finder

    def pytest_internalerror(self, excinfo: Any) -> None:
        self.error = excinfo.value

    def pytest_itemcollected(self, item: Any) -> None:
        self.collected[self._name(item)] = item

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: Any) -> Wrapper:
        outcome = yield
        report = outcome.get_result()
        if not report.passed:
            status, why = ("skipped", why_skipped) if report.skipped else ("failed", why_failed)
            name = self._name(collector) if isinstance(collector, pytest.Class) else None
            name = name or self._module_name(file_of(collector))
            self.problems.append({"name": name, "status": status, "error": why(report), "log": str(report.longrepr)})

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection(self, session: Any) -> Wrapper:
        outcome = yield
        if outcome.excinfo and not self.problems:
            self.error = outcome.excinfo[1]
            return
        chosen = self.chosen(session.items)
        self.collected.update((self._name(item), item) for item in chosen)
        self.selected = list(map(self._name, chosen))
        outcome.force_result(True)

    def chosen(self, items: List[Any]) -> List[Any]:
        """Options such as `-m "not benchmark"` keep benchmarks out of ordinary test runs, but here they are wanted."""
        return list(filter(_is_benchmark, items)) or list(filter(_is_benchmark, self.collected.values()))

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self) -> bool:
        self.has_collected = True
        try:
            self.imports.check()
            self.when_collected()
        except BaseException as error:  # pytest would only print it
            self.error = error
        return True

    @pytest.fixture
    def codspeed_benchmark(self, request: Any) -> Iterator[BenchmarkFixture]:
        assert self.test
        fixture = BenchmarkFixture(request.node, self.test.measure)
        yield fixture
        fixture.unweave()

    @pytest.fixture
    def benchmark(self, codspeed_benchmark: BenchmarkFixture) -> BenchmarkFixture:
        return codspeed_benchmark

    @pytest.fixture
    def benchmark_weave(self, benchmark: BenchmarkFixture) -> Any:
        return benchmark.weave

    def entries(self) -> List[Dict[str, Any]]:
        for problem in self.problems:
            if not problem["name"]:  # nothing can be collected
                print(problem["log"], file=sys.stderr)
                raise (Skip if problem["status"] == "skipped" else Refusal)(problem["error"])
        return [*(_entry(name, self.collected[name]) for name in self.selected), *self.problems]

    def set_up_shared(self, name: str) -> None:
        """Set up the fixtures that the test shares with others, so that forked children need not each do that."""
        item = self.collected.get(name)
        # pytest remembers a fixture's error, and raises it again when the test runs.
        with contextlib.suppress(Exception, pytest.skip.Exception, pytest.fail.Exception):
            if not KEEPS_FIXTURES or item is None:
                return
            self.nodes = item.session._setupstate
            self.nodes.teardown_exact(item.parent)
            if evaluate_skip_marks(item):
                return
            # The test is set up and torn down, with its own steps replaced.
            item._initrequest()
            item.setup, item.teardown = functools.partial(_get_shared_fixtures, item), lambda: None
            try:
                self.nodes.setup(item)
            finally:
                self.nodes.teardown_exact(item.parent)
                del item.setup, item.teardown
                item._initrequest()

    def leave(self) -> None:
        if self.nodes:
            self.nodes.teardown_exact(None)
        if os.getpid() == self.started_in:  # after a forked child, the next one still needs the folder
            shutil.rmtree(self.temporary, ignore_errors=True)

    def run(self, name: str, measure: Measure) -> None:
        if name not in self.collected:
            raise Refusal("pytest did not collect it again. Its name must be the same in every process")
        self.test = Test(self.collected[name], measure)
        self.test.run()
