"""The clocks and the memory through a run of calls, which this does not slow down."""

import contextlib
import gc
import mmap
import time
from array import array
from typing import Dict

from .interface import Profiler, Recording

POINTS, BATCH_SECONDS = 20, 0.005


def _anonymous_bytes() -> int:
    with open("/proc/self/statm", "rb") as sizes:
        resident, shared = map(int, sizes.read().split()[1:3])
    return (resident - shared) * mmap.PAGESIZE


def _queued() -> float:
    """The seconds for which this thread was ready to run while its core was taken, where the kernel counts them."""
    with contextlib.suppress(OSError), open("/proc/thread-self/schedstat", "rb") as counters:
        return int(counters.read().split()[1]) / 1e9
    return 0.0


def _idle() -> float:
    """A clock that runs while the process has nothing to do."""
    return time.perf_counter() - time.process_time() - _queued()


def collector_settings() -> Dict[str, str]:
    return {
        "state": "on" if gc.isenabled() else "off",
        "thresholds": "/".join(map(str, gc.get_threshold())),
        "frozen objects": "some" if getattr(gc, "get_freeze_count", int)() else "none",
    }


class Clocks(Profiler):
    """Its recording has a `series` of calls so far, seconds a call and bytes, and totals over all the calls."""

    def start(self) -> None:
        self.calls, self.batch, self.queued, self.began = 0, 0.0, _queued(), time.perf_counter()
        self.marks = array("d", [0, 0, 0])  # calls, seconds and bytes, in turn
        self.is_calling, self.collecting, self.collections, self.since = False, 0.0, 0, 0.0
        gc.callbacks.append(self._on_collection)
        self.idle = _idle()

    def _on_collection(self, phase: str, details: Dict[str, int]) -> None:
        if phase == "start":
            self.since = time.perf_counter()
        elif self.is_calling:
            self.collecting += time.perf_counter() - self.since
            self.collections += 1

    def resume(self) -> None:
        self.is_calling = True

    def pause(self) -> None:
        self.is_calling = False

    def after_call(self, seconds: float) -> None:
        self.calls, self.batch = self.calls + 1, self.batch + seconds
        if self.batch >= BATCH_SECONDS:
            queued, now = _queued(), time.perf_counter()
            own = self.batch * max(0.0, 1 - (queued - self.queued) / (now - self.began))
            self.marks.extend((self.calls, self.marks[-2] + own, _anonymous_bytes()))
            self.batch, self.queued, self.began = 0.0, queued, now

    def stop(self, seconds: float) -> Recording:
        idle = _idle() - self.idle
        gc.callbacks.remove(self._on_collection)
        marks = list(zip(self.marks[::3], self.marks[1::3], self.marks[2::3]))
        kept = [marks[place] for place in sorted({(len(marks) - 1) * n // POINTS for n in range(POINTS + 1)})]
        return {
            "series": [(b[0], (b[1] - a[1]) / (b[0] - a[0]), b[2]) for a, b in zip(kept, kept[1:])],
            "idle": idle,
            "collecting": self.collecting,
            "collections": self.collections,
            "collector": collector_settings(),
        }
