"""What a tree of processes is doing, read from /proc."""

import contextlib
import os
import signal
from typing import Dict, Iterator, List, Set

GPU_DEVICES = ("/dev/nvidia", "/dev/kfd", "/dev/dri/render")
# Looking for a GPU reads more files, so only one look in this many does it.
LOOKS_TO_A_GPU_CHECK = 25


def read(path: str) -> bytes:
    """Nothing if the process has gone."""
    try:
        with open(path, "rb", buffering=0) as file:
            return file.readall()
    except OSError:
        return b""


def _listed(folder: str) -> List[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []


def _threads_below(thread: str) -> Iterator[str]:
    """The /proc folder of every thread of every descendant."""
    for child in read(thread + "/children").decode().split():
        for number in _listed("/proc/{}/task".format(child)):
            below = "/proc/{}/task/{}".format(child, number)
            yield below
            yield from _threads_below(below)


def open_files(process: str) -> Dict[str, str]:
    """By descriptor, what the process in this /proc folder has open."""
    found = {}
    for descriptor in _listed(process + "/fd"):
        with contextlib.suppress(OSError):
            found[descriptor] = os.readlink("{}/fd/{}".format(process, descriptor))
    return found


def uses_gpu(process: str) -> bool:
    opened = any(path.startswith(GPU_DEVICES) for path in open_files(process).values())
    return opened or b"/libcuda.so" in read(process + "/maps")


def describe_end(status: int) -> str:
    if not os.WIFSIGNALED(status):
        return "the process exited with status {}".format(os.WEXITSTATUS(status))
    name = signal.Signals(os.WTERMSIG(status)).name
    return "the process was killed by {}{}".format(name, ", probably for lack of memory" if name == "SIGKILL" else "")


class Activity:
    """Repeated looks at the descendants of this process.

    A thread that is ready to run counts as running, so the counts do not depend on how busy the machine is.
    """

    def __init__(self) -> None:
        self.looks = self.idle = self.running = 0
        self.gpu = False
        # Their process groups: a child such as `timeout` makes one of its own.
        self.groups: Set[int] = set()

    def running_threads(self) -> int:
        # One thread may hand over to another while we read, so an idle tree is read twice.
        return self._count() or self._count()

    def _count(self) -> int:
        running = 0
        for thread in self._threads():
            fields = read(thread + "/stat").rpartition(b")")[2].split(None, 3)
            if fields:
                running += fields[0] == b"R"
                self.groups.add(int(fields[2]))
        return running

    def _threads(self) -> Iterator[str]:
        return _threads_below("/proc/{0}/task/{0}".format(os.getpid()))

    def add(self, running: int, find_gpu: bool) -> None:
        self.looks, self.idle, self.running = self.looks + 1, self.idle + (not running), self.running + running
        if find_gpu and not self.gpu and self.looks % LOOKS_TO_A_GPU_CHECK == 5:
            self.gpu = any(map(uses_gpu, {thread.partition("/task")[0] for thread in self._threads()}))

    def summary(self) -> Dict[str, int]:
        return {"looks": self.looks, "idle": self.idle, "running": self.running, "gpu": self.gpu}
