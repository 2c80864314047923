"""A benchmark that is ready to be called."""

from typing import Any, Callable, Dict, NamedTuple, Optional, TypeVar

Result = TypeVar("Result")


class Workload(NamedTuple):
    call: Callable[[], Any]
    # The settings in effect, which the report shows.
    settings: Dict[str, Any]
    # How much one call processes, in what `rate_unit` counts: samples, for a model.
    items: Optional[float] = None
    # Runs untimed before every call.
    prepare: Optional[Callable[[], Any]] = None
    teardown: Optional[Callable[[], Any]] = None
    # False when calls build on each other, as training steps do, so that only the first result is comparable.
    repeatable: bool = True
    tolerance: Optional[float] = None
    # What the last call gave besides its time: `metrics`, and for a command its `outputs` and `text`.
    read: Optional[Callable[[], Dict[str, Any]]] = None
    rate_unit: str = "samples/s"
    # The call starts a process and returns the seconds that the process measured. They replace our own timing.
    self_timed: bool = False
    # Makes one call and returns the seconds of each part. Its argument is a function that waits for the device.
    split: Optional[Callable[[Callable[[], None]], Dict[str, float]]] = None
    # Turns a call's result into the value that is compared across cells.
    output: Optional[Callable[[Any], Any]] = None
    # The units of the metrics that it names itself, and whether its time is a metric too.
    metrics: Optional[Dict[str, str]] = None
    timed: bool = True
    # The number of calls in a turn, if the benchmark sets it.
    calls: Optional[int] = None
    # The work is done in other processes, so this one's memory does not count.
    launcher: bool = False
    # The clock to read instead of the wall clock, in seconds.
    timer: Optional[Callable[[], float]] = None
    # Called once, after the first call. It returns the Workload for all later calls.
    warmed: Optional[Callable[[], Any]] = None
    # Whether `prepare` is a setup that could run only once in a process.
    repeats_setup: bool = False


def when_ready(workload: Workload, action: Callable[[Workload], Result]) -> Result:
    """Get the workload ready for one call, which the action makes."""
    if workload.prepare:
        workload.prepare()
    return action(workload)
