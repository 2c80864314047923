"""A benchmark that is ready to be called."""

from typing import Any, Callable, Dict, NamedTuple, Optional


class Workload(NamedTuple):
    call: Callable[[], Any]
    # What the report states about it, as it really runs.
    settings: Dict[str, Any]
    # Samples a call, for a model; or whatever else `rate_unit` counts.
    items: Optional[float] = None
    # Runs untimed before every call; a turn is then a single call.
    prepare: Optional[Callable[[], Any]] = None
    teardown: Optional[Callable[[], Any]] = None
    # False when calls build on each other, as training steps do, so that only the first result is comparable.
    repeatable: bool = True
    tolerance: Optional[float] = None
    # What the last call gave besides its time: `metrics`, and for a command its `outputs` and `text`.
    read: Optional[Callable[[], Dict[str, Any]]] = None
    rate_unit: str = "samples/s"
    # The call starts a process and returns the seconds that this measured, which stand for its own.
    self_timed: bool = False
    # One more call, in parts. It is given a function that waits for the device, and returns each part's seconds.
    split: Optional[Callable[[Callable[[], None]], Dict[str, float]]] = None
    # From a call's result to what is compared across cells.
    output: Optional[Callable[[Any], Any]] = None
    # The units of the metrics that it names itself, and whether its time is a metric too.
    metrics: Optional[Dict[str, str]] = None
    timed: bool = True
    # Calls a turn, where the benchmark fixes that.
    calls: Optional[int] = None
    # The work is done in other processes, so this one's memory does not count.
    launcher: bool = False
