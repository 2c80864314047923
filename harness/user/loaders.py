"""What the worker calls to find, import and run a benchmark of any kind."""

import importlib.util
import json
import os
import subprocess
import sys
from typing import Any, Callable, Dict, List, Optional

from ..children import HARNESS
from ..protocol import COLLECTING, Message, Refusal
from ..workload import Workload
from . import pytest_files
from .scratch import Place, passing_cell

Benchmark = Dict[str, Any]

# The styles of benchmarks that run inside a pytest session: pytest-benchmark's, and ordinary tests.
IN_SESSION = ("pytest", "test")
# It times how long pytest takes to start, to import some tests and to collect them.
COLLECTION = {"name": COLLECTING, "address": ["", {}], "style": "collection"}

# The pytest session that this process is inside, if any.
_sessions: List[Any] = []


def _enter(cell: Optional[str], folder: str, path: str, imports: Optional[str]) -> Place:
    place = Place(cell, folder, path, imports)
    place.enter()
    if imports and place.path(imports) not in sys.path:
        sys.path.append(place.path(imports))
    return place


def _asv_target(cell: Optional[str], path: str, imports: Optional[str]) -> str:
    return _enter(cell, os.path.dirname(path), path, imports).path(path)


def _pytest_session(
    cell: Optional[str], path: str, imports: Optional[str], tests: Optional[Dict[str, Any]] = None
) -> Any:
    """`tests` is for ordinary tests, and may say which are `wanted`."""
    if not importlib.util.find_spec("pytest"):
        raise Refusal("these are pytest's tests, and the cell has no pytest. Add it with `packages` or --with")
    from .pytest_session import Session

    folder = pytest_files.project_folder(path)
    files = pytest_files.test_files(path) if tests is None else pytest_files.ordinary_test_files(path)
    place = _enter(cell, folder, path, imports)
    where = place.path(path), list(map(place.path, files)), [place.folder, folder]
    if tests is None:
        session = Session(*where)
    else:
        from .pytest_suite import Suite

        session = Suite(*where, tests.get("wanted"))
    # As with `python -m pytest`, a project that is not installed is imported from its checkout.
    sys.path += [place.folder, os.path.join(place.folder, "src")]
    return session


def _session_of(benchmark: Benchmark) -> Any:
    tests = None if benchmark["style"] == "pytest" else benchmark["address"][1]
    return _pytest_session(benchmark.get("cell"), benchmark["target"], benchmark.get("imports"), tests)


def discover(
    path: str, imports: Optional[str] = None, cell: Optional[str] = None, tests: bool = False
) -> List[Dict[str, Any]]:
    """Each entry has the benchmark's ``name``, its ``style``, and either its ``address`` or an ``error``."""
    from . import asv_discovery

    if not cell:
        with passing_cell() as passing:
            return discover(path, imports, passing, tests)
    if tests:
        suite = _pytest_session(cell, path, imports, {})
        suite.start(lambda: None)
        entries = [dict(entry, style="test") for entry in suite.entries()]
        return entries and [*entries, COLLECTION]
    if not pytest_files.test_files(path):
        return [dict(entry, style="asv") for entry in asv_discovery.discover(_asv_target(cell, path, imports))]
    session = _pytest_session(cell, path, imports)
    session.start(lambda: None)
    found = [dict(entry, style="pytest") for entry in session.entries()]
    return found + [
        dict(entry, style="asv") for entry in asv_discovery.discover(session.target, pytest_files.may_hold_asv)
    ]


def _in_scratch(benchmark: Benchmark) -> Benchmark:
    return dict(benchmark, target=_asv_target(benchmark.get("cell"), benchmark["target"], benchmark.get("imports")))


def preload(benchmark: Benchmark, serve: Callable[[], Any]) -> None:
    """Import what forked children can share. pytest stays in its session: it calls ``serve``, which never returns."""
    if benchmark["kind"] == "builtin":
        from .. import workloads

        workloads.preload(benchmark)
    elif benchmark.get("style") in IN_SESSION:
        if not _sessions:
            _sessions.append(_session_of(benchmark))
            try:
                _sessions[0].start(serve)
            finally:
                _sessions.clear()
    elif benchmark["kind"] == "file" and benchmark.get("style") != "collection":
        from . import asv_functions  # noqa: F401
        from .importing import import_benchmarks

        import_benchmarks(_in_scratch(benchmark)["target"], benchmark["address"][0])


def set_up_shared(benchmark: Benchmark) -> None:
    if benchmark.get("style") in IN_SESSION:
        _sessions[0].set_up_shared(benchmark["address"][0])


def watch_test(name: str, traced: bool, in_order: bool, whole: bool) -> Message:
    reply: Message = _sessions[0].watch(name, traced, in_order, whole)
    return reply


def leave() -> None:
    """Tear down what benchmarks have shared."""
    for session in _sessions:
        session.leave()


def _collection(benchmark: Benchmark) -> Workload:
    """Each call is a new process that runs `main`."""
    command = [sys.executable, os.path.join(HARNESS, "launch.py"), "-m", "user.loaders", json.dumps(benchmark)]

    def call() -> None:
        if subprocess.call(command):
            raise Refusal("pytest could not collect the tests")

    return Workload(call, {}, read=dict, repeatable=False, launcher=True)


def main(benchmark: str) -> None:
    suite = _session_of(json.loads(benchmark))
    suite.start(lambda: None)
    suite.leave()
    sys.exit(any(problem["status"] == "failed" for problem in suite.problems) and not suite.selected)


def _load(benchmark: Benchmark) -> Workload:
    if benchmark.get("style") == "collection":
        return _collection(benchmark)
    if benchmark["kind"] == "builtin":
        from .. import workloads

        return workloads.load(benchmark)
    if benchmark["kind"] == "command":
        from . import command

        return command.load(benchmark)
    from . import asv_functions

    return asv_functions.load(_in_scratch(benchmark))


def run(benchmark: Benchmark, measure: Callable[[Workload], Any]) -> None:
    """Set the benchmark up, hand it to ``measure``, and tear it down."""
    if benchmark.get("style") == "pytest":
        _sessions[0].run(benchmark["address"][0], measure)
        return
    if benchmark.get("style") == "test":
        _sessions[0].time(*benchmark["address"], measure)
        return
    workload = _load(benchmark)
    measure(workload)
    if workload.teardown:
        workload.teardown()
