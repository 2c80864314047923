"""Python stacks, from samples that a thread of this process takes. It needs no permission, and sees no native frame."""

import _thread
import collections
import contextlib
import gc
import os
import sys
import time
from typing import Any, DefaultDict, Dict, List, Set, Tuple

from . import frames, waits
from .clocks import collector_settings
from .frames import WAITING
from .interface import Profiler, Recording

INTERVAL = 0.001
# The sampler gets the interpreter's lock this soon. Later, it would mostly see the places that give the lock up.
SWITCH_INTERVAL = 0.00005
# A thread whose innermost frame is in one of these is taken to wait.
PARKED = ("/threading.py", "/selectors.py", "/queue.py", "/futures/thread.py", "/socket.py")
# The ids of a stack's code objects, innermost first.
Key = Tuple[int, ...]
# The seconds of work without the sampler's and the collector's, and the seconds with nothing to do.
Clocks = Tuple[float, float]


class Samples(Profiler):
    """Its recording has the stacks without the collector's time, what `clocks.py` gives, and the `waits`.

    It holds its own references to all that it calls, since tests replace those.
    """

    def start(self) -> None:
        self._time, self._sleep, self._pread = time.clock_gettime, time.sleep, os.pread
        self._list, self._open, self._close, self._link = os.listdir, os.open, os.close, os.readlink
        self.main, self.pid = _thread.get_ident(), os.readlink("/proc/self")
        self.codes: Dict[int, Any] = {}
        self.busy: DefaultDict[Key, float] = collections.defaultdict(float)
        self.idle: DefaultDict[Key, float] = collections.defaultdict(float)
        self.waits: DefaultDict[waits.Stack, float] = collections.defaultdict(float)
        self.places: Dict[int, Tuple[int, int]] = {}
        self.count = self.collections = self.resumed = 0
        self.collecting, self.since, self.own_cpu, self.is_done = 0.0, 0.0, 0.0, False
        path = "/proc/self/schedstat"
        self.counters = os.open(path, os.O_RDONLY) if os.path.exists(path) else None
        self.running = _thread.allocate_lock()
        self.running.acquire()
        self.is_running = False
        sys.setswitchinterval(SWITCH_INTERVAL)
        gc.callbacks.append(self._on_collection)
        _thread.start_new_thread(self._sample, ())  # `threading` would list it, and some suites check that list

    def resume(self) -> None:
        self.resumed, self.counted, self.is_running = self.resumed + 1, self._clocks(), True
        self.running.release()

    def pause(self) -> None:
        self.is_running = False
        self.running.acquire()

    def _on_collection(self, phase: str, details: Dict[str, int]) -> None:
        now = self._time(time.CLOCK_THREAD_CPUTIME_ID)
        if phase == "start":
            self.since = now
        elif self.is_running:
            self.collecting, self.collections = self.collecting + now - self.since, self.collections + 1

    def _clocks(self) -> Clocks:
        queued = int(self._pread(self.counters, 200, 0).split()[1]) / 1e9 if self.counters else 0.0
        cpu = self._time(time.CLOCK_PROCESS_CPUTIME_ID)
        return cpu - self.own_cpu - self.collecting, self._time(time.CLOCK_MONOTONIC) - queued - cpu

    def _key(self, frame: Any) -> Key:
        key = []
        while frame:
            self.codes[id(frame.f_code)] = frame.f_code
            key.append(id(frame.f_code))
            frame = frame.f_back
        return tuple(key)

    def _working(self, threads: Dict[int, Any]) -> List[Any]:
        """Those that have moved since the last sample, and are not waiting now."""
        earlier, self.places = self.places, {who: (id(each), each.f_lasti) for who, each in threads.items()}
        awake = {who: each for who, each in threads.items() if not each.f_code.co_filename.endswith(PARKED)}
        moved = [each for who, each in awake.items() if earlier.get(who) != self.places[who]]
        return moved or ([threads[self.main]] if self.main in awake else list(awake.values()) or [threads[self.main]])

    def _sample(self) -> None:
        self.own_id = self._link("/proc/thread-self").rpartition("/")[2]
        while not self.is_done:
            with self.running:  # it waits here during a pause
                pass
            self._sleep(INTERVAL)
            resumed, self.own_cpu = self.resumed, self._time(time.CLOCK_THREAD_CPUTIME_ID)
            threads, now = sys._current_frames(), self._clocks()
            del threads[_thread.get_ident()]
            if self.is_running and resumed == self.resumed and self.main in threads:
                counted = self._charge(threads, self.counted, now)
                self.counted = counted if resumed == self.resumed else self.counted
            del threads  # a frame keeps its variables alive

    def _charge(self, threads: Dict[int, Any], counted: Clocks, now: Clocks) -> Clocks:
        """Returns how far each clock is now counted. Idle time is kept for a sample that finds the process asleep."""
        worked, idled, working = now[0] - counted[0], now[1] - counted[1], self._working(threads)
        for frame in working if worked > 0 else ():
            self.busy[self._key(frame)] += worked / len(working)
        self.count += 1
        ready = self._ready() if idled > INTERVAL / 2 else {self.pid}
        if not ready:
            self.idle[self._key(threads[self.main])] += idled
            for _, stack in waits.stacks():
                self.waits[stack] += idled
        # The wait of another thread for the core is no idleness either.
        return max(now[0], counted[0]), min(now[1], counted[1]) if ready == {self.pid} else now[1]

    def _ready(self) -> Set[str]:
        """The ids of the other threads that are running, or would be if they had a core."""
        found = set()
        for thread in set(self._list("/proc/self/task")) - {self.own_id}:
            with contextlib.suppress(OSError):
                file = self._open("/proc/self/task/{}/stat".format(thread), os.O_RDONLY)
                try:
                    found |= {thread} if self._pread(file, 400, 0).rpartition(b")")[2].split()[0] == b"R" else set()
                finally:
                    self._close(file)
        return found

    def _stack(self, key: Key) -> List[frames.Raw]:
        codes = (self.codes[each] for each in reversed(key))
        return [(code.co_filename, code.co_firstlineno, code.co_name) for code in codes]

    def stop(self, seconds: float) -> Recording:
        self.is_done = True
        self.running.release()
        gc.callbacks.remove(self._on_collection)
        stacks = [(self._stack(key), spent) for key, spent in self.busy.items()]
        stacks += [([*self._stack(key), WAITING], spent) for key, spent in self.idle.items()]
        idle = sum(self.idle.values())
        return dict(
            frames.recording(stacks),
            samples=self.count,
            seconds=sum(self.busy.values()) + idle + self.collecting,
            waits=waits.recording(self.waits.items()),
            series=[],
            idle=idle,
            collecting=self.collecting,
            collections=self.collections,
            collector=collector_settings(),
        )
