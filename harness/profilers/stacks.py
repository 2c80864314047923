"""py-spy, which samples the Python and native frames of every Python thread, in child processes too."""

import contextlib
import json
import os
import re
import signal
import subprocess
from typing import Any, Callable, Dict, Iterator, List, Tuple

from ..owners import is_harness
from . import frames
from .frames import WAITING, Raw
from .interface import Profiler, Recording, Unavailable

# Unwinding native frames is slow, and at a higher rate py-spy falls behind.
SAMPLES_A_SECOND = 100
PR_SET_PTRACER, ANY_PROCESS = 0x59616D61, -1
WAITS = re.compile(
    r"_*(futex\w*|sem_\w*wait\w*|pthread_(cond_\w*wait|\w*join\w*)|(clock_)?nanosleep|p?select|p?poll|epoll_p?wait"
    r"|wait(4|pid|id)|read|recv\w*|accept4?|syscall|PyThread_acquire_lock\w*|lock_PyThread_acquire_lock)"
)


def _allow_tracing() -> None:
    """Most distributions let only a process's ancestors trace it, unless it gives leave."""
    with contextlib.suppress(ImportError):
        import ctypes

        ctypes.CDLL(None).prctl(PR_SET_PTRACER, ctypes.c_long(ANY_PROCESS), 0, 0, 0)


def _with_waiting(stack: List[Raw]) -> List[Raw]:
    """All the ways of waiting become one frame."""
    for depth, (file, _, name) in enumerate(stack):
        if not frames.is_python(file) and WAITS.fullmatch(name):
            return [*stack[:depth], WAITING]
    return stack


def _is_aside(ours: Raw) -> bool:
    """Whether a frame of the harness starts or stops the profiler, or waits for a test's turn."""
    return os.path.dirname(ours[0]) == os.path.dirname(__file__) or ours[2].endswith("_await_turn")


class Stacks(Profiler):
    def start(self) -> None:
        if not self.tool:
            raise Unavailable("it is not installed")
        _allow_tracing()
        self.path, self.is_whole = os.path.join(self.folder, "{}.speedscope".format(os.getpid())), False
        self.earlier_threads = set(map(int, os.listdir("/proc/self/task")))
        command = [self.tool, "record", "--pid", str(os.getpid()), "--rate", str(SAMPLES_A_SECOND)]
        command += ["--native", "--idle", "--subprocesses", "--full-filenames", "--format", "speedscope"]
        try:
            self.process = subprocess.Popen(
                [*command, "--output", self.path],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
            )
        except OSError as error:
            raise Unavailable("it does not start: {}".format(error.strerror)) from None
        assert self.process.stdout
        said = b""
        for line in self.process.stdout:
            if b"Sampling process" in line:
                return
            said += line
        self.process.communicate()
        raise Unavailable(" ".join(said.decode(errors="replace").split())[:200] or "it ended at once")

    def call(self, work: Callable[[], Any]) -> Any:
        """Its frame marks the samples that count."""
        return work()

    def resume(self) -> None:
        self.is_whole = True

    def stop(self, seconds: float) -> Recording:
        self.process.send_signal(signal.SIGINT)
        self.process.communicate()
        try:
            with open(self.path, encoding="utf-8") as file:
                samples = list(self._samples(json.load(file)))
        except (OSError, ValueError):
            raise Unavailable("it wrote no profile") from None
        count = sum(is_caller for _, is_caller in samples)
        return dict(frames.recording((stack, seconds / max(1, count)) for stack, _ in samples), samples=count)

    def _samples(self, document: Dict[str, Any]) -> Iterator[Tuple[List[Raw], bool]]:
        """Each stack that counts, and whether it is of the thread that calls the benchmark."""
        raws = [(each.get("file") or "", each.get("line") or 0, each["name"]) for each in document["shared"]["frames"]]
        for profile in document["profiles"]:
            found = re.search(r"Thread (\d+)", profile["name"])
            thread = int(found.group(1)) if found else 0
            # An idle thread that was there before the calls stands in one place all the time.
            places = {tuple(n for n in each if frames.is_python(raws[n][0])) for each in profile["samples"]}
            is_busy = thread not in self.earlier_threads or len(places) > 1
            for numbers in profile["samples"]:
                stack = _with_waiting([raws[n] for n in numbers if not raws[n][2].startswith("process ")])
                ours = [depth for depth, raw in enumerate(stack) if is_harness(raw[0])]
                calls = [depth for depth in ours if stack[depth][0] == __file__ and stack[depth][2].endswith("call")]
                if thread == os.getpid():
                    if not any(_is_aside(stack[depth]) for depth in ours) if self.is_whole else calls:
                        yield stack[calls[-1] if calls else 0 :], True
                elif stack and (stack[-1] != WAITING or (is_busy and frames.has_own_code(stack))):
                    yield stack[calls[-1] if calls else 0 :], False
