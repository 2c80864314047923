"""Where a benchmark's time goes, by function and by GPU kernel."""

import math
import os
import sys
import tempfile
import threading
import time
from contextlib import ExitStack
from typing import Any, Dict, List, Optional

from . import frameworks, kernels
from .frameworks.interface import Device
from .profilers import REGISTRY, commands
from .profilers.interface import Profiler, Unavailable
from .protocol import Message
from .workload import Workload, when_ready

# A trace holds every kernel of every call, so it covers no more calls than this.
MOST_TRACED_CALLS = 200
# Turning cProfile on and off can cost a hundred times as much as a short call, so counting ends after this long.
MOST_COUNTED_SECONDS = 0.6


def record(
    workload: Workload,
    device: Optional[Device],
    name: str,
    tool: Optional[str],
    calls: int,
    seconds: float = 0.0,
    limit: float = math.inf,
) -> Message:
    """At least that many calls under one profiler, for at least that long. No call starts after `limit` seconds.

    The reply has a recording for each process, the number of `calls`, and their `seconds`. Or it has a `problem`.
    """
    try:
        with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
            profiler, recordings = REGISTRY[name](tool, folder), []
            inside_command = workload.launcher and not profiler.follows_commands
            if inside_command:
                profiler, recordings = Profiler(None, folder), stack.enter_context(commands.hooked(name, tool, folder))
            profiler.start()
            made, spent, start, elapsed = 0, 0.0, time.monotonic(), 0.0
            while (made < calls or elapsed < seconds) and elapsed < limit:
                took = when_ready(workload, lambda ready: _one_call(ready, device, profiler))
                profiler.after_call(took)
                made, spent, elapsed = made + 1, spent + took, time.monotonic() - start
            if not inside_command:
                recordings.append(profiler.stop(spent))
    except Unavailable as error:
        return {"problem": str(error)}
    if not workload.self_timed:
        spent -= sum(each.get("overhead", 0.0) for each in recordings)
    return {"recordings": recordings, "calls": made, "seconds": spent}


def _one_call(workload: Workload, device: Optional[Device], profiler: Profiler) -> float:
    start = time.perf_counter()
    result = profiler.call(workload.call)
    if device:
        profiler.call(device.synchronize)
    return float(result) if workload.self_timed else time.perf_counter() - start


def profile(workload: Workload, device: Optional[Device], calls: int) -> List[Dict[str, Any]]:
    """An entry for each function, with its seconds and calls per call of the benchmark."""
    entries: List[Dict[str, Any]] = []
    reply = record(workload, device, "cProfile", None, calls, limit=MOST_COUNTED_SECONDS)
    for recording in reply.get("recordings", ()):
        first, calls = len(entries), reply["calls"]
        for entry in recording["functions"]:
            callees = [[first + number, spent / calls] for number, spent in entry["callees"]]
            figures = {key: entry[key] / calls for key in ("calls", "own", "total")}
            entries.append(dict(entry, callees=callees, **figures))
    return entries


def cpu_dispatch() -> Dict[str, str]:
    """The instruction sets that NumPy was built for and found on this processor."""
    for name in ("numpy._core._multiarray_umath", "numpy.core._multiarray_umath"):
        known = getattr(sys.modules.get(name), "__dict__", {})
        if "__cpu_dispatch__" in known:
            found = [feature for feature in known["__cpu_dispatch__"] if known["__cpu_features__"].get(feature)]
            return {"CPU baseline": " ".join(known["__cpu_baseline__"]), "CPU dispatch": " ".join(found) or "none"}
    return {}


def gpu_work(workload: Workload, device: Device, calls: int) -> Dict[str, Any]:
    """The kernels and copies of one call, or the `problem` that kept them from being recorded."""
    # What a setup launches is no part of the benchmark, so it must run before the trace.
    calls = 1 if workload.prepare else min(calls, MOST_TRACED_CALLS)
    return when_ready(workload, lambda ready: _gpu_work(ready, device, calls))


def _gpu_work(workload: Workload, device: Device, calls: int) -> Dict[str, Any]:
    from .probes import cupti

    def run() -> None:
        for _ in range(calls):
            workload.call()
        device.synchronize()

    device.synchronize()
    try:
        traces = (framework.trace(run) for framework in frameworks.imported())
        activities = next((trace for trace in traces if trace is not None), None)
        if activities is None:
            activities = cupti.trace(run)
    except kernels.NoTrace as error:
        return {"problem": str(error)}
    return kernels.summary(activities, calls) if activities else {"problem": "the profiler saw no work on the GPU"}


def report(workload: Workload, device: Optional[Device], calls: int) -> Dict[str, Any]:
    """The reply to the verb `profile`."""
    reply = {
        "functions": profile(workload, device, calls),
        "dispatch": cpu_dispatch(),
        "native_threads": workload.launcher or len(os.listdir("/proc/self/task")) > threading.active_count(),
    }
    return dict(reply, gpu_work=gpu_work(workload, device, calls)) if device and device.gpu else reply
