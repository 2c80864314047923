"""Whether a process that has imported a suite can safely be forked for each of its benchmarks."""

import os
import random
import signal
from typing import Dict

from .activity import open_files, read

# jemalloc, which Arrow brings, restarts its thread in a child.
HARMLESS_THREADS = (b"jemalloc_bg_thd",)
HARMLESS_FILES = ("/dev/null", "/dev/urandom")


def has_children() -> bool:
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True


def _has_threads() -> bool:
    for thread in os.listdir("/proc/self/task"):
        try:
            with open("/proc/self/task/{}/comm".format(thread), "rb") as name:
                if int(thread) != os.getpid() and name.read().strip() not in HARMLESS_THREADS:
                    return True
        except OSError:  # it has just ended
            pass
    return False


def _has_timers() -> bool:
    if any(signal.getitimer(kind)[0] for kind in (signal.ITIMER_REAL, signal.ITIMER_VIRTUAL, signal.ITIMER_PROF)):
        return True
    return bool(read("/proc/self/timers"))


def is_safe(files_at_start: Dict[str, str]) -> bool:
    """A child has none of its parent's threads or timers, and shares its open files, locks, ports and GPUs."""
    opened = set(open_files("/proc/self").values()) - {*files_at_start.values(), *HARMLESS_FILES}
    if opened or has_children() or _has_timers():
        return False
    if _has_threads():
        # A pool that is safe to fork, as OpenBLAS's is, ends its threads when it sees a fork.
        child = fork()
        if not child:
            os._exit(0)
        os.waitpid(child, 0)
    return not _has_threads()


def fork() -> int:
    """The child goes on with the random numbers that the imports left, as a process of its own would."""
    state = random.getstate()
    pid = os.fork()
    random.setstate(state)
    return pid
