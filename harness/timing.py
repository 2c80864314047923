"""Timing calls, and finding the end of warm-up."""

import resource
import time
from itertools import repeat
from typing import Any, Callable, Dict, List, NamedTuple, Optional, Sequence, Tuple

from .forking import has_children
from .frameworks.interface import Device
from .queued import queued_turn
from .workload import Workload, when_ready

BATCH_SECONDS = 0.002
# Warm-up goes on while the best of the latest batches beats the best before them by this factor.
STILL_FALLING = 0.93
WINDOW = 2
# Warm-up may take this many times the seconds that it was given.
LONGEST_WARM_UP = 4
WARM_MARGIN = 1.2
# For calls this long, waiting for a whole window of them would take too much time.
LONG_CALL_SECONDS = 0.1
MAX_LONG_CALLS = 5
# A workload is threaded if other threads use more than this share of the calling thread's CPU time.
THREADED_SHARE = 0.1


class Settled(NamedTuple):
    seconds: float  # for one call, once warm
    warm_calls: int  # how many calls the warm-up took
    threaded: bool
    waits: bool  # whether the calling thread ever sleeps or blocks
    calls_made: int = 0
    setup_seconds: float = 0.0  # untimed, before each call


class Span(NamedTuple):
    """Some timed calls, in seconds."""

    wall: float
    # How much of that the thread did not run, and how much of it the thread was ready to while its core was taken.
    off_core: float
    queued: float
    # Whether it ever slept or blocked. If not, all of `off_core` was taken from it, by a process or by the hypervisor.
    slept: bool
    # For a device with a queue: the time on the host and on the device.
    parts: Dict[str, float]
    # Whether other threads of this process worked meanwhile. Then it may have been they that held its core.
    threaded: bool = False


def single_call(workload: Workload, wait: Callable[[Any], None]) -> Tuple[float, Any]:
    return when_ready(workload, lambda ready: _single_call(ready, wait))


def _single_call(workload: Workload, wait: Callable[[Any], None]) -> Tuple[float, Any]:
    clock = workload.timer or time.perf_counter
    wait(None)
    start = clock()
    result = workload.call()
    wait(result)
    return max(0.0, clock() - start), result


def timed(workload: Workload, device: Optional[Device], calls: int) -> Span:
    if not workload.prepare:
        return _in_a_row(workload, device, calls)
    spans = [when_ready(workload, lambda ready: _in_a_row(ready, device, 1)) for _ in range(calls)]
    wall, off_core, queued, slept, _, threaded = zip(*spans)
    parts = {name: sum(span.parts.get(name, 0.0) for span in spans) for name in spans[0].parts}
    return Span(sum(wall), sum(off_core), sum(queued), any(slept), parts, any(threaded))


def _in_a_row(workload: Workload, device: Optional[Device], calls: int) -> Span:
    if workload.self_timed:
        return Span(sum(workload.call() for _ in range(calls)), 0.0, 0.0, True, {})
    if device and not workload.timer:
        parts = queued_turn(workload, device, calls)
        return Span(parts.pop("time"), 0.0, 0.0, True, parts)
    call, loop, clock = workload.call, repeat(None, calls), workload.timer or time.perf_counter
    queued = _seconds_queued()
    sleeps = _sleeps()
    cpu, others = _cpu_seconds()
    start = clock()
    for _ in loop:
        call()
    wall = max(0.0, clock() - start)
    cpu, others = (after - before for after, before in zip(_cpu_seconds(), (cpu, others)))
    slept = _sleeps() != sleeps
    if others > THREADED_SHARE * wall + 1e-4 and not workload.timer:
        return Span(wall, 0.0, 0.0, slept, {}, threaded=True)
    # Some sandboxes count CPU time in ticks of 10 ms, and would report none at all for a short turn.
    off_core = max(0.0, wall - cpu) if FINE_CPU_CLOCK and not workload.timer else 0.0
    return Span(wall, off_core, min(off_core, _seconds_queued() - queued), slept, {})


def _sleeps() -> int:
    return resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw


def _seconds_queued() -> float:
    """How long this thread has waited for a core in all. It stays at zero where the kernel does not count that."""
    try:
        with open("/proc/thread-self/schedstat", "rb", buffering=0) as counters:
            return int(counters.read(128).split()[1]) / 1e9
    except OSError:
        return 0.0


def turn(workload: Workload, device: Optional[Device], calls: int) -> Tuple[float, float]:
    """The wall time of some calls, and how much of it the thread spent waiting for its core."""
    span = timed(workload, device, calls)
    return span.wall, span.queued if span.slept else span.off_core


def _cpu_clock_is_fine() -> bool:
    readings = [time.clock_gettime(time.CLOCK_THREAD_CPUTIME_ID) for _ in range(20)]
    return len(set(readings)) > 2


FINE_CPU_CLOCK = _cpu_clock_is_fine()


def still_falling(times: Sequence[float]) -> bool:
    return len(times) <= WINDOW or min(times[-WINDOW:]) < STILL_FALLING * min(times[:-WINDOW])


def children_cpu() -> float:
    """The CPU time of the children that have ended."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _cpu_seconds() -> Tuple[float, float]:
    """CPU time of this thread, and of every other thread and finished child."""
    own = time.clock_gettime(time.CLOCK_THREAD_CPUTIME_ID)
    return own, time.process_time() - own + children_cpu()


class Batches:
    """Warm-up calls, in batches that grow until they are long enough to time."""

    def __init__(self, workload: Workload, device: Optional[Device]) -> None:
        self.workload, self.device = workload, device
        self.size, self.start = 1, time.perf_counter()
        # The least that a call has taken outside its timed span.
        self.untimed = float("inf")
        # The seconds a call in each batch, and the number of calls before each batch and after the last.
        self.times: List[float] = []
        self.done = [0]

    @property
    def elapsed(self) -> float:
        return time.perf_counter() - self.start

    def add(self, most_calls: Optional[int] = None) -> bool:
        """Make one more batch. Returns whether it was long enough."""
        calls, before = min(self.size, most_calls or self.size), self.elapsed
        wall, waited = turn(self.workload, self.device, calls)
        took = self.elapsed - before
        self.untimed = min(self.untimed, max(0.0, took - wall) / calls)
        self.times.append(max(wall - waited, 1e-9) / calls)
        self.done.append(self.done[-1] + calls)
        if took < BATCH_SECONDS:
            self.size *= 2 if took > BATCH_SECONDS / 20 else 10
        return took >= BATCH_SECONDS

    def steady(self) -> float:
        """The seconds of a call at the end."""
        many = self.size == 1 and min(self.times) < LONG_CALL_SECONDS
        latest = sorted(self.times[-5:] if many else self.times[-WINDOW:])
        return latest[(len(latest) - 1) // 2]

    def first_warm(self) -> int:
        """The first batch that was about as fast as the end."""
        limit = WARM_MARGIN * self.steady()
        return next(index for index, seconds in enumerate(self.times) if seconds <= limit)


def _is_warm(first_call: float, times: Sequence[float], elapsed: float, seconds: float) -> bool:
    if elapsed < seconds:
        return False
    if min(times) > LONG_CALL_SECONDS:
        return len(times) > MAX_LONG_CALLS or times[-1] > STILL_FALLING * [first_call, *times][-2]
    return elapsed > LONGEST_WARM_UP * seconds or not still_falling(times)


def settle(workload: Workload, device: Optional[Device], first_call: float, calls: int, seconds: float) -> Settled:
    """Call at least ``calls`` times and for ``seconds``, and on until the time has stopped falling."""
    if workload.read or workload.self_timed:  # every call starts a new process, so there is no warm-up
        return Settled(first_call, 0, True, True)
    batches, cpu = Batches(workload, device), [(*_cpu_seconds(), _sleeps())]
    while True:
        long_enough = batches.add()
        cpu.append((*_cpu_seconds(), _sleeps()))
        if long_enough and batches.done[-1] >= calls and _is_warm(first_call, batches.times, batches.elapsed, seconds):
            break
    done, steady, warm = batches.done, batches.steady(), batches.first_warm()
    # Only the later half counts: BLAS threads spin for a moment after import, whether or not they are used.
    own, other, sleeps = (end - middle for end, middle in zip(cpu[-1], cpu[(len(cpu) - 1) // 2]))
    threaded = other > THREADED_SHARE * own + 0.001 or has_children()
    untimed = batches.untimed if workload.prepare or workload.timer else 0.0
    return Settled(steady, done[warm], threaded, sleeps > 0, done[-1], untimed)


def warm_up(workload: Workload, device: Optional[Device], calls: int, seconds: float) -> int:
    """Make exactly ``calls`` calls, and more only until ``seconds`` have passed. Returns how many were needed."""
    batches = Batches(workload, device)
    while batches.done[-1] < calls or (seconds and batches.elapsed < seconds):
        batches.add(max(0, calls - batches.done[-1]))
    return batches.done[batches.first_warm()] if batches.times else 0
