"""The clock of the tests' process. It holds its own references to all that it calls, since tests replace those."""

import contextlib
import gc
import os
import resource
import time
from typing import Any, Dict, Iterator, NamedTuple


class Reading(NamedTuple):
    # Wall time without the main thread's wait for the core, and the CPU time of all threads and finished children.
    wall: float
    cpu: float
    # The part of that which is the main thread's.
    main: float = 0.0

    def since(self, start: "Reading") -> float:
        """The main thread may have waited for the process's own threads, so the CPU time is a floor."""
        return max(self.wall - start.wall, self.cpu - start.cpu)


class Clock:
    def __init__(self) -> None:
        self._time, self._pread, self._usage = time.clock_gettime, os.pread, resource.getrusage
        self._page = resource.getpagesize()
        self._files: Dict[str, int] = {}
        # Seconds by kind that count for the suite, but not against the test in which they happen to fall.
        self.aside = {"imports": 0.0, "shared": 0.0}
        self._is_aside, self._collecting_since = False, 0.0

    def open(self) -> None:
        for name in ("schedstat", "statm"):
            with contextlib.suppress(OSError):
                self._files[name] = os.open("/proc/self/" + name, os.O_RDONLY)
        gc.callbacks.append(self._collector)

    def _field(self, file: str, place: int) -> int:
        return int(self._pread(self._files[file], 200, 0).split()[place]) if file in self._files else 0

    def now(self) -> float:
        return self._time(time.CLOCK_MONOTONIC)

    def _cpu(self) -> float:
        return self._time(time.CLOCK_PROCESS_CPUTIME_ID)

    def children_seconds(self) -> float:
        usage = self._usage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    def read(self) -> Reading:
        while True:  # again, if the core was taken away in between
            queued, now = self._field("schedstat", 1), self.now()
            if self._field("schedstat", 1) == queued:
                cpu = self._cpu() + self.children_seconds()
                return Reading(now - queued / 1e9, cpu, self._time(time.CLOCK_THREAD_CPUTIME_ID))

    def held(self) -> int:
        """The resident bytes without mapped files."""
        return (self._field("statm", 1) - self._field("statm", 2)) * self._page

    @contextlib.contextmanager
    def setting_aside(self, kind: str) -> Iterator[None]:
        if self._is_aside:
            yield
            return
        self._is_aside, start = True, self.read()
        try:
            yield
        finally:
            self._is_aside = False
            self.aside[kind] += self.read().since(start)

    def _collector(self, phase: str, _: Any) -> None:
        if phase == "start":
            self._collecting_since = self._cpu()
        elif not self._is_aside:
            self.aside["shared"] += self._cpu() - self._collecting_since
