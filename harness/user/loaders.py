"""What the worker calls to find, import and run a benchmark of any kind."""

import importlib
import sys
from typing import Any, Callable, Dict, List, Optional

from ..workload import Workload

Benchmark = Dict[str, Any]


def _add_imports(folder: Optional[str]) -> None:
    if folder and folder not in sys.path:
        sys.path.append(folder)


def discover(path: str, imports: Optional[str] = None) -> List[Dict[str, Any]]:
    """Each entry has the benchmark's ``name``, its ``style``, and either its ``address`` or an ``error``."""
    from . import asv_discovery

    _add_imports(imports)
    return [dict(entry, style="asv") for entry in asv_discovery.discover(path)]


def preload(benchmark: Benchmark, serve: Callable[[], Any]) -> None:
    """Import what forked children can share. pytest stays in its session: it calls ``serve``, which never returns."""
    _add_imports(benchmark.get("imports"))
    if benchmark["kind"] == "builtin":
        workloads = importlib.import_module("..workloads", __package__)
        if hasattr(workloads, "preload"):
            workloads.preload(benchmark)
    elif benchmark["kind"] == "file":
        from . import asv_functions  # noqa: F401
        from .importing import import_benchmarks

        import_benchmarks(benchmark["target"], benchmark["address"][0])


def run(benchmark: Benchmark, measure: Callable[[Workload], Any]) -> None:
    """Set the benchmark up, hand it to ``measure``, and tear it down."""
    if benchmark["kind"] == "builtin":
        from ..workloads import load
    elif benchmark["kind"] == "command":
        from .command import load
    else:
        from .asv_functions import load
    workload = load(benchmark)
    measure(workload)
    if workload.teardown:
        workload.teardown()
