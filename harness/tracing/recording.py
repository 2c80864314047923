"""One call under the profiler, with its threads and child processes."""

import atexit
import collections
import contextlib
import gc
import glob
import json
import os
import tempfile
import threading
import time
import types
from typing import Any, DefaultDict, Dict, List, Optional, Set

from .. import children, forking, timing
from ..counting import IS_PER_THREAD, Counter
from ..owners import OWN, PYTHON
from . import identity, native, state
from .setup import Setup
from .values import Values

# The recording that is under way, for the children that are forked meanwhile.
_active: List["Recording"] = []
# Less CPU time than this is the error of reading two clocks one after the other.
IDLE_SECONDS = 1e-4


class Tally:
    """Calls by package and function, and seconds by package."""

    def __init__(self) -> None:
        self.calls: DefaultDict[str, Any] = collections.defaultdict(collections.Counter)
        self.seconds: DefaultDict[str, float] = collections.defaultdict(float)
        self.functions: Set[types.CodeType] = set()

    def add_entries(self, entries: List[Any]) -> None:
        for entry in (each for each in entries if not isinstance(each.code, str)):
            owner = identity.owner(entry.code.co_filename)
            if owner != identity.OURS:
                self.functions.add(entry.code)
                self.add(owner, {identity.function(entry.code): entry.callcount}, entry.inlinetime)
                # Of a function in C there is only a description. It counts for its caller.
                for call in (each for each in entry.calls or () if isinstance(each.code, str)):
                    self.add(owner, {identity.without_place(call.code): call.callcount}, call.inlinetime)

    def add(self, owner: str, calls: Dict[str, int], seconds: float) -> None:
        self.calls[owner].update(calls)
        self.seconds[owner] += seconds


def _others_cpu() -> float:
    return time.process_time() - time.clock_gettime(time.CLOCK_THREAD_CPUTIME_ID)


def _full_collections() -> int:
    return int(gc.get_stats()[-1]["collections"])


class Recording:
    """Put one call in its `with` block, and then ask for the `summary`.

    Without a `setup`, that only tells which packages ran and how much.
    """

    def __init__(self, setup: Optional[Setup] = None) -> None:
        self.setup = setup
        self.counter, self.tally = Counter(builtins=True, threads=True), Tally()
        self.libraries: List[str] = []
        self.has_children = self.unseen = False

    def __enter__(self) -> "Recording":
        self._stack = contextlib.ExitStack()
        self.folder = self._stack.enter_context(tempfile.TemporaryDirectory())
        self._stack.enter_context(children.starting_with(self.folder, "tracing.recording", self.folder))
        self._had_threads = IS_PER_THREAD and threading.active_count() > 1
        self._children_cpu, self._others_cpu = timing.children_cpu(), _others_cpu()
        self._collections = _full_collections()
        native.forget()
        self._start()
        return self

    def _start(self) -> None:
        _active.append(self)
        self.counter.start()

    def _stop(self) -> None:
        self.counter.stop()
        self.libraries = native.used()
        _active.remove(self)
        self.tally.add_entries(self.counter.entries())
        for path in self.libraries:
            self.tally.add(identity.owner(path), {identity.library(path): 1}, 0.0)

    def __exit__(self, *error: Any) -> None:
        self._stop()
        self._collections = _full_collections() - self._collections
        with self._stack:
            reports = glob.glob(os.path.join(glob.escape(self.folder), "*.json"))
            for path in reports:
                with open(path, encoding="utf-8") as file:
                    for owner, (calls, seconds) in json.load(file).items():
                        self.tally.add(owner, calls, seconds)
        are_alive = forking.has_children()
        self.has_children = are_alive or timing.children_cpu() != self._children_cpu
        # A thread or a process that was there before cannot be joined by a profiler. Nor can another program.
        threads_worked = self._had_threads and _others_cpu() - self._others_cpu > IDLE_SECONDS
        self.unseen = threads_worked or are_alive or (self.has_children and not reports) or self.counter.displaced

    def report_to_parent(self) -> None:
        if self in _active:
            with contextlib.suppress(Exception):  # the parent may have finished, and removed the folder
                self._stop()
                path, tally = os.path.join(self.folder, str(os.getpid())), self.tally
                with open(path, "w", encoding="utf-8") as file:
                    json.dump({owner: [calls, tally.seconds[owner]] for owner, calls in tally.calls.items()}, file)
                os.rename(path, path + ".json")

    def summary(self) -> Dict[str, Any]:
        """study/store/traces.py says what each part means."""
        packages: DefaultDict[str, Dict[str, Any]] = collections.defaultdict(dict)
        for owner, calls in self.tally.calls.items():
            code, seconds = identity.digest(sorted(calls.items())), round(self.tally.seconds[owner], 7)
            packages[owner] = {"code": code, "calls": sum(calls.values()), "seconds": seconds}
        for owner in map(identity.owner, self.libraries):
            packages[owner]["native"] = True
        found = {"packages": packages, "children": self.has_children, "unseen": self.unseen}
        if not self.setup or self.setup.displaced:
            return found
        for file in {code.co_filename for code in self.tally.functions}:
            if identity.owner(file) not in (PYTHON, OWN):
                packages[identity.owner(file)].setdefault("files", []).append(os.path.basename(file))
        made: DefaultDict[str, Set[str]] = collections.defaultdict(set)
        for function in self.setup.functions:
            if identity.owner(function.co_filename) != PYTHON:
                made[identity.owner(function.co_filename)].add(identity.function(function))
        for path in self.setup.libraries:
            made[identity.owner(path)].add(identity.library(path))
        for owner, functions in made.items():
            packages[owner]["setup"] = identity.digest(sorted(functions))
        for owner in list(packages):
            packages[owner]["data"] = identity.data_files(owner)
        ran = self.tally.functions | self.setup.functions
        ran = {code for code in ran if identity.owner(code.co_filename) != PYTHON}
        for (owner, kind), digest in Values(ran).digests().items():
            packages[owner][kind] = digest
        return dict(found, state=state.describe(), objects=len(gc.get_objects()) if self._collections else 0)


def in_child(folder: str) -> None:
    recording = Recording()
    recording.folder = folder
    atexit.register(recording.report_to_parent)
    recording._start()


def _in_forked_child() -> None:
    """Such a child usually ends with `os._exit`, which runs no handlers."""
    if _active:
        recording, leave = _active[-1], os._exit
        recording.counter.clear()

        def reporting(status: int) -> Any:
            recording.report_to_parent()
            leave(status)

        vars(os)["_exit"] = reporting


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_in_forked_child)
