"""What a GPU ran during some calls: kernels, copies, and the gaps between them."""

from collections import defaultdict
from typing import Any, Dict, List, NamedTuple, Sequence, Tuple

KERNEL, COPY = "kernel", "copy"
# The categories of the device's events in a trace of PyTorch's profiler. Its first releases had the capitalised ones.
CATEGORIES = {
    "kernel": KERNEL,
    "gpu_memcpy": COPY,
    "gpu_memset": COPY,
    "Kernel": KERNEL,
    "Memcpy": COPY,
    "Memset": COPY,
}


class NoTrace(Exception):
    """The GPU's work cannot be recorded. The message says why."""


class Activity(NamedTuple):
    kind: str
    name: str
    # In nanoseconds.
    start: int
    end: int


def from_chrome_trace(trace: Dict[str, Any]) -> List[Activity]:
    """Reads the Trace Event format, in which a complete event has the phase X and its times are microseconds."""
    found = []
    for event in trace["traceEvents"]:
        kind = CATEGORIES.get(event.get("cat"))
        if kind and event.get("ph") == "X":
            # A copy's name ends with the kinds of memory, which CUPTI's own records do not name.
            name = event["name"] if kind == KERNEL else event["name"].split(" (")[0]
            start = round(event["ts"] * 1000)
            found.append(Activity(kind, name, start, start + round(event["dur"] * 1000)))
    return found


def summary(activities: Sequence[Activity], calls: int) -> Dict[str, Any]:
    """Counts and seconds for one call. `busy` is the time in which anything ran, and `idle` the gaps in between."""
    lengths: Dict[Tuple[str, str], List[int]] = defaultdict(list)
    busy = idle = 0
    reached = min((each.start for each in activities), default=0)
    for each in sorted(activities, key=lambda each: each.start):
        lengths[each.kind, each.name].append(each.end - each.start)
        idle += max(0, each.start - reached)
        busy += max(0, each.end - max(reached, each.start))
        reached = max(reached, each.end)
    scale = 1e-9 / calls
    entries = [
        {"kind": kind, "name": name, "count": len(spans) / calls, "seconds": sum(spans) * scale}
        for (kind, name), spans in lengths.items()
    ]
    return {"entries": entries, "busy": busy * scale, "idle": idle * scale}
