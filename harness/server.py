"""The process in which benchmarks run. It answers requests, and hands an open benchmark's to a `Worker`."""

import contextlib
import faulthandler
import os
import sys
import traceback
from typing import Any, Callable, Dict, List, Optional

from . import devices, forking
from .activity import open_files
from .probes import memory
from .protocol import Message, Refusal, Skip, decode, encode
from .user import loaders
from .worker import Worker
from .workload import Workload

KEEPERS_KEYS = ("timeout", "time_left", "slice", "watch", "idle_limit")


class Server:
    def __init__(self, requests: int, replies: int) -> None:
        self.requests, self.replies = os.fdopen(requests, "rb"), os.fdopen(replies, "wb")
        self.pid = os.getpid()
        self.files_at_start = open_files("/proc/self")
        self.padding: List[Any] = []
        self.preloaded = False
        self.modules_surveyed = 0
        # The bytes that this process held when it opened its first benchmark.
        self.held_at_first: Optional[int] = None
        # What has run to set benchmarks up, in a process whose benchmarks are traced.
        self.setup: Any = None

    def receive(self) -> Message:
        self.stop_tracing()
        for line in self.requests:
            pid, _, text = line.partition(b" ")
            if int(pid) == self.pid:
                return {key: value for key, value in decode(text).items() if key not in KEEPERS_KEYS}
        os._exit(0)

    def send(self, reply: Message) -> None:
        if os.getpid() != self.pid:  # the benchmark forked, and this is its child, which must not reply
            os._exit(0)
        for stream in (sys.stdout, sys.stderr):
            with contextlib.suppress(Exception):
                stream.flush()
        self.replies.write(encode(reply))
        self.replies.flush()

    def serve(self) -> None:
        while True:
            self.send(answer(self, self.receive()))

    def probe(self, libraries: List[str]) -> Message:
        from .probes import libraries as native
        from .probes import packages

        errors = native.open_all(libraries)
        seen = dict(packages.survey(), changelogs=packages.changelogs())
        return dict(seen, libraries=native.mapped(), errors=errors, gpus=devices.count_gpus())

    def discover(self, path: str, imports: Optional[str] = None, cell: Optional[str] = None) -> Message:
        return {"benchmarks": loaders.discover(path, imports, cell)}

    def prepare_tests(self, suite: Dict[str, Any], line: str) -> Message:
        from .suite.command import prepare

        return prepare(suite, line)

    def start_tests(
        self, suite: Dict[str, Any], core: Optional[int], seed: int, limit: float, waiting_limit: Optional[float]
    ) -> Message:
        from .suite.command import TestCommand

        self.tests = TestCommand(suite, core, seed)
        return self.tests.order(None, limit, waiting_limit)

    def run_tests(self, order: Message, limit: float, waiting_limit: Optional[float]) -> Message:
        return self.tests.order(order, limit, waiting_limit)

    def finish_tests(self, surveys: bool, limit: float) -> Message:
        return self.tests.finish(surveys, limit)

    def requirements(self) -> Message:
        from .probes import packages

        return {"requires": packages.requirements(), "addresses": packages.addresses()}

    def sources(self, functions: List[List[str]]) -> Message:
        from .profilers import frames

        return {"sources": [frames.source(*each) for each in functions]}

    def preload(
        self, benchmark: Dict[str, Any], seed: int, for_children: bool, for_trials: bool, traced: bool = False
    ) -> Message:
        if traced:
            from .tracing import Setup

            self.setup = self.setup or Setup()
            self.setup.start(imports=True)

        def check() -> Message:
            if traced:
                self.setup.stop()
                self.setup.start(imports=False)
            loaders.set_up_shared(benchmark)
            self.stop_tracing()
            if not for_children:
                return {"forkable": False}
            if for_trials and len(sys.modules) != self.modules_surveyed:  # every child would do this
                from . import outputs, settings  # noqa: F401
                from .probes import packages

                packages.survey()
                self.modules_surveyed = len(sys.modules)
            return {"forkable": forking.is_safe(self.files_at_start)}

        return self.after_imports(benchmark, seed, check)

    def stop_tracing(self) -> None:
        if self.setup:
            self.setup.stop()

    def after_imports(self, benchmark: Dict[str, Any], seed: int, then: Callable[[], Message]) -> Message:
        """pytest must stay inside its session, so its loader has us reply and go on serving from there."""

        def serve_from_here() -> None:
            self.send(guarded(then))
            self.serve()

        if not self.preloaded:
            self.preloaded = True
            self.padding.append(memory.shuffle_heap(seed))
        loaders.preload(benchmark, serve_from_here)
        return then()

    def leave(self) -> Message:
        loaders.leave()
        return {}

    def fork(self, seed: int) -> Message:
        """The child replies at once, and the parent when the child has ended."""
        child = forking.fork()
        if child:
            return {"status": "ended", "how": os.waitpid(child, 0)[1]}
        os.setpgid(0, 0)
        self.pid = os.getpid()
        self.padding.append(memory.shuffle_heap(seed))
        return {"pid": self.pid}

    def _left_behind(self) -> int:
        """The bytes that earlier benchmarks in this process still hold."""
        if self.held_at_first is None:
            self.held_at_first = memory.held()
            return 0
        memory.reset_peak()
        return max(0, memory.held() - self.held_at_first)

    def open(self, benchmark: Dict[str, Any], seed: int, traced: bool = False) -> Message:
        """Replies once the benchmark is set up. What it returns is the reply to `finish`, after the teardown."""
        last_reply: Message = {}
        left_behind, shared = self._left_behind(), self.setup
        setup = shared.copy() if traced else None

        def measure(workload: Workload) -> Any:
            self.stop_tracing()
            worker = Worker(workload, benchmark, left_behind, setup)
            self.send({"status": "ok"})
            while True:
                request = self.receive()
                is_last = request["do"] == "finish"
                reply = answer(worker, request)
                if is_last and reply["status"] == "ok":
                    last_reply.update(reply)
                    return worker.result
                if reply["status"] == "skipped":  # this process may go on to another benchmark
                    raise Skip(reply["reason"])
                self.send(reply)

        def run() -> Message:
            if setup:
                self.setup = setup
                setup.start(imports=False)
            try:
                loaders.run(benchmark, measure)
            finally:
                self.stop_tracing()
                self.setup = shared
            return last_reply

        return run() if self.preloaded else self.after_imports(benchmark, seed, run)


def answer(handler: Any, request: Message) -> Message:
    return guarded(lambda: getattr(handler, request.pop("do"))(**request))


def guarded(work: Callable[[], Message]) -> Message:
    try:
        return {"status": "ok", **work()}
    except Skip as skip:
        return {"status": "skipped", "reason": str(skip)}
    except Refusal as refusal:
        return {"status": "failed", "reason": str(refusal)}
    except BaseException as error:  # anything that the benchmark raises is reported, even SystemExit
        if type(error).__name__ == "SkipNotImplemented":  # asv's way to skip from within a benchmark
            return {"status": "skipped", "reason": str(error) or "it raised SkipNotImplemented"}
        if devices.lacks_gpu(error):
            return {"status": "skipped", "reason": "no GPU"}
        traceback.print_exc()
        if isinstance(error, ImportError) and str(error).startswith("No module named"):
            return {"status": "failed", "reason": "{}. Add its package with `packages` or --with".format(error)}
        lines = str(error).strip().splitlines()
        return {"status": "failed", "reason": ": ".join([type(error).__name__, *lines[:1]])[:500]}


def serve(requests: int, replies: int) -> None:
    faulthandler.enable()
    try:
        Server(requests, replies).serve()
    finally:
        os._exit(0)
