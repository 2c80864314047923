"""What an import can leave behind in a process, to slow down code that never calls it."""

import functools
import gc
import os
import signal
import sys
import threading
from typing import Any, Dict, List

from . import identity

_audit_hooks: List[Any] = []
TIMERS = (signal.ITIMER_REAL, signal.ITIMER_VIRTUAL, signal.ITIMER_PROF)
_variables_at_start = dict(os.environ)
# These differ between any two cells, or any two tests.
PASSING_VARIABLES = ("BUMPBENCH_", "PYTEST_", "PWD", "PYTHONPATH", "TMPDIR")


def watch_hooks() -> None:
    """Python does not list its audit hooks, so they are noted as they are added."""
    add = getattr(sys, "addaudithook", None)
    if add and not hasattr(add, "__wrapped__"):

        @functools.wraps(add)
        def noting(hook: Any) -> None:
            _audit_hooks.append(hook)
            add(hook)

        sys.addaudithook = noting


def _monitors() -> List[Any]:
    monitoring = getattr(sys, "monitoring", None)
    return [monitoring.get_tool(number) for number in range(6)] if monitoring else []


def _of_module(name: str, question: str) -> Any:
    module = sys.modules.get(name)
    return repr(getattr(module, question)()).partition("flags=")[0] if module else None


def describe() -> Dict[str, str]:
    tiny = sys.float_info.min
    changed = set(os.environ.items()) - set(_variables_at_start.items())
    variables = [(name, identity.without_place(value)) for name, value in changed]
    facts = {
        "threads": (threading.active_count(), sys.getswitchinterval(), len(os.listdir("/proc/self/task"))),
        "collector": (gc.isenabled(), gc.get_threshold(), gc.get_debug(), len(gc.callbacks)),
        "hooks": (bool(sys.gettrace()), bool(sys.getprofile()), len(_audit_hooks), _monitors()),
        "importing": len(sys.meta_path),
        "tracemalloc": _of_module("_tracemalloc", "is_tracing") == "True",
        "timers": [signal.getitimer(kind)[1] for kind in TIMERS],
        "arithmetic": (tiny / 2 == 0, 1 + tiny, _of_module("decimal", "getcontext")),
        "priority": (os.nice(0), len(os.sched_getaffinity(0))),
        "variables": sorted(each for each in variables if not each[0].startswith(PASSING_VARIABLES)),
    }
    return {name: identity.digest(fact) for name, fact in facts.items()}
