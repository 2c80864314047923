"""Timing calls, and finding the end of warm-up."""

import os
import resource
import time
from itertools import repeat
from typing import Any, Callable, List, NamedTuple, Optional, Sequence, Tuple

from .frameworks.interface import Device
from .queued import queued_turn
from .workload import Workload

BATCH_SECONDS = 0.002
# Warm-up goes on while the best of the latest batches beats the best before them by this factor.
STILL_FALLING = 0.93
WINDOW = 2
MAX_WARM_SECONDS = 3.0
WARM_MARGIN = 1.2
# For calls this long, waiting for a whole window of them would take too much time.
LONG_CALL_SECONDS = 0.5
MAX_LONG_CALLS = 5
# A call this many times slower than the rest is a real spike, and not the machine's noise.
SPIKE = 5
# A workload is threaded if other threads use more than this share of the calling thread's CPU time.
THREADED_SHARE = 0.1


class Settled(NamedTuple):
    seconds: float  # for one call, once warm
    warm_calls: int  # how many calls the warm-up took
    threaded: bool
    spike_after: int  # calls up to the first spike after warm-up, or 0 if there was none


def single_call(workload: Workload, wait: Callable[[Any], None]) -> Tuple[float, Any]:
    if workload.prepare:
        workload.prepare()
    wait(None)
    start = time.perf_counter()
    result = workload.call()
    wait(result)
    return time.perf_counter() - start, result


def turn(workload: Workload, device: Optional[Device], calls: int) -> Tuple[float, float]:
    """The wall time of some calls, and how much of it the thread spent waiting for another process to free its core.

    The second figure can be known only if the thread never slept or blocked. Otherwise it is zero.
    """
    if workload.self_timed:
        return sum(single_call(workload, lambda result: None)[1] for _ in range(calls)), 0.0
    if workload.prepare:
        workload.prepare()
    if device:
        return queued_turn(workload, device, calls)["time"], 0.0
    call, loop, clock = workload.call, repeat(None, calls), time.perf_counter
    sleeps = resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw
    cpu = time.clock_gettime(time.CLOCK_THREAD_CPUTIME_ID)
    start = clock()
    for _ in loop:
        call()
    wall = clock() - start
    cpu = time.clock_gettime(time.CLOCK_THREAD_CPUTIME_ID) - cpu
    slept = resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw != sleeps
    # Some sandboxes count CPU time in ticks of 10 ms, and would report none at all for a short turn.
    return wall, 0.0 if slept or not FINE_CPU_CLOCK else max(0.0, wall - cpu)


def _cpu_clock_is_fine() -> bool:
    readings = [time.clock_gettime(time.CLOCK_THREAD_CPUTIME_ID) for _ in range(20)]
    return len(set(readings)) > 2


FINE_CPU_CLOCK = _cpu_clock_is_fine()


def still_falling(times: Sequence[float]) -> bool:
    return len(times) <= WINDOW or min(times[-WINDOW:]) < STILL_FALLING * min(times[:-WINDOW])


def _cpu_seconds() -> Tuple[float, float]:
    """CPU time of this thread, and of every other thread and finished child."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    own = time.clock_gettime(time.CLOCK_THREAD_CPUTIME_ID)
    return own, time.process_time() - own + children.ru_utime + children.ru_stime


def _has_children() -> bool:
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True


def _is_warm(times: Sequence[float], elapsed: float, seconds: float) -> bool:
    if min(times) > LONG_CALL_SECONDS:
        # A round (`seconds` is 0) repeats the trial's number of calls. The trial needs two calls in a row to agree.
        agree = len(times) > 1 and times[-1] > STILL_FALLING * times[-2]
        return not seconds or (elapsed >= seconds and (agree or len(times) > MAX_LONG_CALLS))
    return elapsed >= seconds and (elapsed > MAX_WARM_SECONDS or not still_falling(times))


def settle(workload: Workload, device: Optional[Device], first_call: float, calls: int, seconds: float) -> Settled:
    """Call at least ``calls`` times and for ``seconds``, and on until the time has stopped falling."""
    if workload.read or workload.self_timed:  # each call starts from scratch, so there is nothing to warm up
        return Settled(first_call, 0, True, 0)
    if first_call > LONG_CALL_SECONDS and not calls and not seconds:
        return Settled(first_call, 0, False, 0)
    times: List[float] = []
    done = [0]
    cpu = [_cpu_seconds()]
    batch = 1
    start = time.perf_counter()
    while True:
        wall, waited = turn(workload, device, batch)
        times.append((wall - waited) / batch)
        done.append(done[-1] + batch)
        cpu.append(_cpu_seconds())
        if wall < BATCH_SECONDS and not workload.prepare:
            batch *= 2 if wall > BATCH_SECONDS / 20 else 10
        elif done[-1] >= calls and _is_warm(times, time.perf_counter() - start, seconds):
            break
    latest = sorted(times[-5:] if batch == 1 and min(times) < LONG_CALL_SECONDS else times[-WINDOW:])
    steady = latest[(len(latest) - 1) // 2]
    warm = next(index for index, value in enumerate(times) if value <= WARM_MARGIN * steady)
    spike = next((done[index + 1] for index in range(warm, len(times)) if times[index] > SPIKE * steady), 0)
    # Only the later half counts: BLAS threads spin for a moment after import, whether or not they are used.
    own, other = (end - middle for end, middle in zip(cpu[-1], cpu[(len(cpu) - 1) // 2]))
    return Settled(steady, done[warm], other > THREADED_SHARE * own + 0.001 or _has_children(), spike)
