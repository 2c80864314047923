"""Where a benchmark's time goes, by function and by GPU kernel."""

import cProfile
import os
import sys
from typing import Any, Dict, List, Optional

from . import frameworks, kernels
from .frameworks.interface import Device
from .workload import Workload

HERE = os.path.dirname(os.path.abspath(__file__))
# A trace holds every kernel of every call, so it covers no more calls than this.
MOST_TRACED_CALLS = 200


def _place(code: Any) -> List[str]:
    """Its module, qualified name and plain name. For a C function, both names are the profiler's description."""
    if isinstance(code, str):
        return ["", code, code]
    path = os.path.abspath(code.co_filename) if os.path.exists(code.co_filename) else code.co_filename
    roots = [os.path.join(os.path.abspath(entry), "") for entry in (*sys.path, os.path.dirname(HERE))]
    root = max((root for root in roots if path.startswith(root)), key=len, default="")
    module = os.path.splitext(path[len(root) :] if root else os.path.basename(path))[0].replace(os.sep, ".")
    return [module.replace(".__init__", ""), getattr(code, "co_qualname", code.co_name), code.co_name]


def profile(workload: Workload, device: Optional[Device], calls: int) -> List[Dict[str, Any]]:
    """An entry for each function, with its seconds and calls per call of the benchmark."""
    profiler = cProfile.Profile()
    for _ in range(calls):
        if workload.prepare:
            workload.prepare()
        profiler.enable()
        workload.call()
        profiler.disable()
        if device:  # the report takes the device's time from the timed rounds
            device.synchronize()
    entries = [entry for entry in profiler.getstats() if "_lsprof" not in str(entry.code)]
    numbers = {entry.code: number for number, entry in enumerate(entries)}
    return [
        {
            "place": _place(entry.code),
            "calls": entry.callcount / calls,
            "own": entry.inlinetime / calls,
            "total": entry.totaltime / calls,
            "callees": [[numbers[sub.code], sub.totaltime / calls] for sub in entry.calls or () if sub.code in numbers],
        }
        for entry in entries
    ]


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
    from .probes import cupti

    if workload.prepare:  # what it launches is no part of the benchmark, so it must run before the trace
        workload.prepare()
        calls = 1
    calls = min(calls, MOST_TRACED_CALLS)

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
    reply = {"functions": profile(workload, device, calls), "dispatch": cpu_dispatch()}
    return dict(reply, gpu_work=gpu_work(workload, device, calls)) if device and device.gpu else reply
