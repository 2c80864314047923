"""Profiling the Python processes of a command, or of a `timeraw_` benchmark, from their first import on."""

import atexit
import glob
import json
import os
import time
from contextlib import contextmanager
from typing import Iterator, List, Optional

from ..children import starting_with
from . import REGISTRY
from .interface import Recording, Unavailable

DONE = "BUMPBENCH_PROFILED"


@contextmanager
def hooked(name: str, tool: Optional[str], folder: str) -> Iterator[List[Recording]]:
    """Python processes that start within the block profile themselves. The list is filled when the block ends."""
    recordings: List[Recording] = []
    with starting_with(folder, "profilers.commands", name, tool, folder):
        yield recordings
    for path in glob.glob(os.path.join(glob.escape(folder), "*.json")):
        with open(path, encoding="utf-8") as file:
            recordings.append(json.load(file))
    problems = [each["problem"] for each in recordings if "problem" in each]
    if problems or not recordings:
        raise Unavailable(problems[0] if problems else "no Python process of the command ended in the usual way")


def in_child(name: str, tool: Optional[str], folder: str) -> None:
    if os.environ.get(DONE):
        return
    profiler, pid, began = REGISTRY[name](tool, folder), os.getpid(), time.perf_counter()
    if not profiler.passed_on:
        os.environ[DONE] = "1"

    def write(recording: Recording) -> None:
        path = os.path.join(folder, str(pid))
        with open(path, "w", encoding="utf-8") as file:
            json.dump(recording, file)
        os.rename(path, path + ".json")

    def finish() -> None:
        if os.getpid() == pid:  # not in a forked child
            profiler.pause()
            seconds = time.perf_counter() - started
            try:
                recording = profiler.stop(seconds)
                write(dict(recording, overhead=time.perf_counter() - began - seconds))
            except Unavailable as error:
                write({"problem": str(error)})

    try:
        profiler.start()
    except Unavailable as error:
        write({"problem": str(error)})
        return
    atexit.register(finish)
    started = time.perf_counter()
    profiler.resume()
