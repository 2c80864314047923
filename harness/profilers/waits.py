"""What threads and asyncio tasks wait for, from samples that a thread of this process takes."""

import functools
import linecache
import os
import re
import sys
import threading
import time
from types import FrameType
from typing import Any, Dict, Iterable, Iterator, List, Optional, Set, Tuple

from ..owners import PYTHON, STANDARD, package_of
from . import frames
from .frames import Raw
from .interface import Profiler, Recording

Stack = Tuple[Raw, ...]
INTERVAL = 0.002
# Patterns for where a stack enters the standard library, as `file:function`, or else for its last line of source.
# Waiting for another thread or process is not here: the cause is then what that one does.
KINDS = (
    (
        "a lock",
        r"^(threading|asyncio/locks)\.py:(acquire|__a?enter__)$"
        r"|\.acquire\(|^with .*(lock|mutex|semaphore)",
    ),
    ("what is likely a lock", r"^with [^(]*:"),
    ("a sleep", r"^asyncio/tasks\.py:sleep$|\bsleep\("),
    (
        "I/O",
        r"^(socket|ssl|selectors|shutil|pathlib|(http|urllib)/\w+|asyncio/(streams|\w+_events))\.py:(?!run_|_run)"
        r"|\b(recv\w*|send(all|to|msg)?|connect|getaddrinfo|read(line|into)?|write|flush|f(data)?sync|select|poll)\(",
    ),
)


def _outwards(frame: Optional[FrameType]) -> Iterator[FrameType]:
    while frame:
        yield frame
        frame = frame.f_back


def _awaited(coroutine: Any) -> Iterator[FrameType]:
    while getattr(coroutine, "cr_frame", None):
        yield coroutine.cr_frame
        coroutine = coroutine.cr_await


def _raw(frame: FrameType) -> Raw:
    return frame.f_code.co_filename, frame.f_lineno or 0, frame.f_code.co_name


def stacks() -> Iterator[Tuple[int, Stack]]:
    """Of every other thread. An event loop that is idle gives those of its tasks."""
    for thread, frame in sys._current_frames().items():
        stack = list(_outwards(frame))
        if [each.f_code.co_name for each in stack[:2]] == ["select", "_run_once"]:
            asyncio = sys.modules["asyncio"]
            all_tasks = getattr(asyncio, "all_tasks", None) or asyncio.Task.all_tasks
            for task in all_tasks(stack[1].f_locals["self"]):
                yield id(task), tuple(map(_raw, _awaited(task._coro)))
        elif thread != threading.get_ident():
            yield thread, tuple(map(_raw, reversed(stack)))


@functools.lru_cache(maxsize=None)
def waited_for(stack: Stack) -> Optional[str]:
    outside = [depth for depth, raw in enumerate(stack) if package_of(raw[0]) != PYTHON]
    if not outside:
        return None
    # A time limit is not what is waited for.
    inside = [raw for raw in stack[outside[-1] + 1 :] if raw[2] != "wait_for"]
    if inside:
        text = "{}:{}".format(os.path.relpath(inside[0][0], STANDARD), inside[0][2])
    else:
        text = linecache.getline(*stack[outside[-1]][:2]).strip()
    return next((kind for kind, pattern in KINDS if re.search(pattern, text, re.I)), None)


def recording(weighted: Iterable[Tuple[Stack, float]]) -> Recording:
    """Each stack ends in a frame that names what is waited for."""
    known = ((stack, spent) for stack, spent in weighted if waited_for(stack))
    return frames.recording(([*stack, ("", 0, waited_for(stack) or "")], spent) for stack, spent in known)


class Waits(Profiler):
    def start(self) -> None:
        self.samples: List[Tuple[float, Dict[int, Stack]]] = []
        self.is_calling, self.is_done = False, False
        self.sampler = threading.Thread(target=self._sample, daemon=True)
        self.sampler.start()

    def resume(self) -> None:
        self.is_calling = True

    def pause(self) -> None:
        self.is_calling = False

    def _sample(self) -> None:
        while not self.is_done:
            before = time.perf_counter()
            time.sleep(INTERVAL)
            if self.is_calling:
                found = dict(stacks())
                self.samples.append((time.perf_counter() - before, found))

    def _bystanders(self) -> Set[int]:
        """The threads and tasks that stood in one place throughout, and not in the user's code."""
        first = self.samples[0][1] if self.samples else {}
        return {
            who
            for who, stack in first.items()
            if all(found.get(who) == stack for _, found in self.samples) and not frames.has_own_code(stack)
        }

    def stop(self, seconds: float) -> Recording:
        """Each that waits counts in full. So a wait that only no longer overlaps with others has not grown."""
        self.is_done = True
        self.sampler.join()
        bystanders = self._bystanders()
        return recording(
            (stack, spent) for spent, found in self.samples for who, stack in found.items() if who not in bystanders
        )
