"""memray: where the memory was allocated that was in use at the peak."""

import importlib
import os
import signal
import sys
from typing import Any, Callable, List

from ..owners import PYTHON, is_harness, package_of
from . import frames
from .frames import Raw
from .interface import Profiler, Recording, Unavailable

LONGEST_CALL_SECONDS = 1.5


class Allocations(Profiler):
    is_cut, sees_small_objects = False, True

    def start(self) -> None:
        if self.tool:
            sys.path.append(self.tool)  # last, so that the cell's own packages stay as they are
        try:
            self.memray = importlib.import_module("memray")
        except ImportError as error:
            raise Unavailable("it does not load: {}".format(error)) from None
        self.path = os.path.join(self.folder, "{}.memray".format(os.getpid()))
        # Python's own allocator is traced too. Its arenas would be charged to whatever happens to open one.
        summed = self.memray.FileFormat.AGGREGATED_ALLOCATIONS
        self.tracker = self.memray.Tracker(
            self.path, native_traces=True, trace_python_allocators=self.sees_small_objects, file_format=summed
        )
        self.tracker.__enter__()

    def stop(self, seconds: float) -> Recording:
        if not self.is_cut:
            self.tracker.__exit__(None, None, None)
        with self.memray.FileReader(self.path) as reader:
            records = self._records(reader)
            return frames.recording([(_below_harness(each.hybrid_stack_trace()), each.size) for each in records])

    def _records(self, reader: Any) -> Any:
        return reader.get_high_watermark_allocation_records(merge_threads=True)


class Unfreed(Allocations):
    """What is still allocated at the end. It is quick, since it leaves small objects to `leftovers.py`."""

    sees_small_objects = False

    def _records(self, reader: Any) -> Any:
        arena = self.memray.AllocatorType.MMAP
        return [each for each in reader.get_leaked_allocation_records(merge_threads=True) if each.allocator != arena]


class FirstAllocations(Allocations):
    """Unwinding for every small object can slow a call a thousandfold. This one stops tracing a call that runs long."""

    def start(self) -> None:
        signal.signal(signal.SIGPROF, self._cut)
        super().start()

    def _cut(self, *signalled: Any) -> None:
        if not self.is_cut:
            self.is_cut = True
            self.tracker.__exit__(None, None, None)

    def call(self, work: Callable[[], Any]) -> Any:
        signal.setitimer(signal.ITIMER_PROF, LONGEST_CALL_SECONDS)
        result = work()
        signal.setitimer(signal.ITIMER_PROF, 0)
        return result

    def stop(self, seconds: float) -> Recording:
        return dict(super().stop(seconds), is_cut=self.is_cut)


def _below_harness(trace: List[List[str]]) -> List[Raw]:
    """Outermost first, and without the interpreter's own C functions."""
    stack = [(file, int(line), name) for name, file, line in reversed(trace)]
    start = max((depth for depth, raw in enumerate(stack) if is_harness(raw[0])), default=0)
    return [raw for raw in stack[start:] if frames.is_python(raw[0]) or not _is_interpreter(raw[0])]


def _is_interpreter(file: str) -> bool:
    folders = set(file.split("/")[-3:-1])
    return package_of(file) == PYTHON or bool(folders & {"Objects", "Python", "Include", "Modules"})
