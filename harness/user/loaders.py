"""What the worker calls to find, import and run a benchmark of any kind."""

import importlib.util
import os
import sys
from typing import Any, Callable, Dict, List, Optional

from ..protocol import Refusal
from ..workload import Workload
from . import pytest_files
from .scratch import Place, passing_cell

Benchmark = Dict[str, Any]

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


def _pytest_session(cell: Optional[str], path: str, imports: Optional[str]) -> Any:
    if not importlib.util.find_spec("pytest"):
        raise Refusal("these are pytest's tests, and the cell has no pytest. Add it with `packages` or --with")
    from .pytest_session import Session

    folder = pytest_files.project_folder(path)
    place = _enter(cell, folder, path, imports)
    session = Session(place.path(path), list(map(place.path, pytest_files.test_files(path))), [place.folder, folder])
    # As with `python -m pytest`, a project that is not installed is imported from its checkout.
    sys.path += [place.folder, os.path.join(place.folder, "src")]
    return session


def discover(path: str, imports: Optional[str] = None, cell: Optional[str] = None) -> List[Dict[str, Any]]:
    """Each entry has the benchmark's ``name``, its ``style``, and either its ``address`` or an ``error``."""
    from . import asv_discovery

    if not cell:
        with passing_cell() as passing:
            return discover(path, imports, passing)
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
    elif benchmark.get("style") == "pytest":
        if not _sessions:
            _sessions.append(_pytest_session(benchmark.get("cell"), benchmark["target"], benchmark.get("imports")))
            try:
                _sessions[0].start(serve)
            finally:
                _sessions.clear()
    elif benchmark["kind"] == "file":
        from . import asv_functions  # noqa: F401
        from .importing import import_benchmarks

        import_benchmarks(_in_scratch(benchmark)["target"], benchmark["address"][0])


def set_up_shared(benchmark: Benchmark) -> None:
    if benchmark.get("style") == "pytest":
        _sessions[0].set_up_shared(benchmark["address"][0])


def leave() -> None:
    """Tear down what benchmarks have shared."""
    for session in _sessions:
        session.leave()


def _load(benchmark: Benchmark) -> Workload:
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
    workload = _load(benchmark)
    measure(workload)
    if workload.teardown:
        workload.teardown()
