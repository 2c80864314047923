"""One open benchmark: a method for each verb of the protocol that concerns it."""

import contextlib
import gc
import os
import time
from typing import Any, Dict, List, Optional

from . import devices, forking, queued, timing
from .frameworks.interface import Device
from .probes import memory
from .protocol import Message
from .workload import Workload, when_ready


class Worker:
    def __init__(self, workload: Workload, benchmark: Dict[str, Any], left_behind: int = 0, setup: Any = None) -> None:
        self.workload, self.benchmark, self.setup = workload, benchmark, setup
        self.cores, self.pinned = os.sched_getaffinity(0), False
        self.peak = memory.Peak(left_behind)
        self.device: Optional[Device] = None
        self.gpu: Optional[queued.GpuWatch] = None
        # A pytest test goes on with a call's result. Other results are dropped, so that they hold no memory.
        self.result: Any = None
        self.first_call = self.second_call = 0.0

    def first(self, outputs: int) -> Message:
        """Make the first call. ``outputs`` is how many of the first calls' results to describe."""
        workload = self.workload
        cost, result = timing.single_call(workload, queued.wait_for)
        read = workload.read() if workload.read else {}
        self.first_call = result if workload.self_timed else cost
        if self.benchmark.get("style") == "pytest":
            self.result = result
        if not workload.self_timed:
            self.device = devices.in_use()
        if workload.warmed:
            workload = self.workload = workload.warmed()
        if self.device and self.device.gpu:
            self.gpu = queued.GpuWatch()
            if self.benchmark.get("flush_l2"):
                workload = self.workload = self.gpu.flushing(workload)
        single = workload.read is not None or workload.self_timed
        described = []
        repeats = 2 if workload.repeatable and result is not None else 1
        for index in range(0 if single else min(outputs, repeats)):
            from .outputs import describe

            if index:
                self.second_call, result = timing.single_call(workload, queued.wait_for)
            with self.peak.ignoring():
                described.append(describe(workload.output(result) if workload.output else result))
        return {
            "first_call": self.first_call,
            "outputs": read.get("outputs", described),
            "text": read.get("text"),
            "single": single,
            "gpu": self.gpu is not None,
            "cost": cost if workload.self_timed else 0,
            "peak_memory": self.peak_memory(),
            "available_memory": memory.available(),
            "one_thread": not single and len(os.listdir("/proc/self/task")) == 1 and not forking.has_children(),
            "cores": len(self.cores),
        }

    def settle(self, seconds: float) -> Message:
        """Call for at least that long, and on until the time has stopped falling. Describes the benchmark."""
        settled = timing.settle(self.workload, self.device, self.first_call, 0, seconds)
        if self.second_call > timing.WARM_MARGIN * settled.seconds:
            settled = settled._replace(warm_calls=settled.warm_calls + 1)
        workload = self.workload
        return dict(
            settled._asdict(),
            units=workload.metrics or {},
            timed=workload.timed,
            calls=workload.calls,
            settings=workload.settings,
            items=workload.items,
            rate_unit=workload.rate_unit,
            tolerance=workload.tolerance,
            repeats_setup=workload.repeats_setup,
            sliceable=not (workload.self_timed or workload.timer or self.device),
        )

    def warm(self, calls: int, seconds: float, outputs: int) -> Message:
        """The first call, and then ``calls`` more, for at least ``seconds``."""
        reply = self.first(outputs)
        reply["warm_calls"] = 0 if reply["single"] else timing.warm_up(self.workload, self.device, calls, seconds)
        return reply

    def pin(self, cores: List[int]) -> Message:
        allowed = sorted(self.cores)
        os.sched_setaffinity(0, {allowed[core % len(allowed)] for core in cores})
        self.pinned = True
        return {}

    def run(self, calls: int, turns: int, lead: int, seconds: float, split_every: int) -> Message:
        """Turns with no pause between them, after `lead` more that are dropped. Each half ends after ``seconds``."""
        gc.collect()  # the full collection that imports make due would otherwise fall among one side's timed turns
        halves: List[List[Message]] = [[], []]
        for done, count in zip(halves, (lead, turns)):
            end = time.monotonic() + seconds
            while len(done) < count and (not done or time.monotonic() < end):
                split = not len(done) % split_every
                done.append(dict(self.turn(calls, split), resident=memory.held()))
        return {"turns": halves[1], "calls_before": calls * len(halves[0])}

    def turn(self, calls: int, split: bool = False) -> Message:
        """``split`` adds a call that is timed in parts, where the workload has any."""
        throttled = bool(self.gpu and self.gpu.throttled())
        span = timing.timed(self.workload, self.device, calls)
        reply: Message = {"seconds": span.wall, "slept": span.slept, "off_core": span.off_core, "queued": span.queued}
        reply["one_thread"] = not span.threaded and not forking.has_children()
        if self.workload.read:
            reply.update(self.workload.read())
        reply["parts"] = {name: seconds / calls for name, seconds in span.parts.items()} if self.gpu else {}
        if split:
            reply["parts"].update(self.split()["parts"])
        if self.gpu and (throttled or self.gpu.throttled()):
            reply["throttled"] = True
        return reply

    def prepare(self) -> Message:
        if self.workload.prepare:
            self.workload.prepare()
        return {}

    def call(self) -> Message:
        """One call, which the keeper stops and resumes. Its wall time means nothing, so this reports its CPU time."""
        before = time.process_time() + timing.children_cpu()
        self.workload.call()
        cpu = time.process_time() + timing.children_cpu() - before
        # The time of a child that is still running is not counted yet.
        known = self.pinned and timing.FINE_CPU_CLOCK and not forking.has_children()
        return {"cpu": cpu if known else None}

    def split(self) -> Message:
        wait = self.device.synchronize if self.device else lambda: None
        return {"parts": self.workload.split(wait) if self.workload.split else {}}

    def trace(self, calls: int) -> Message:
        """More calls, which are not timed. Only one where each must be prepared."""
        from .tracing import Recording

        def traced(ready: Workload) -> Message:
            if self.setup:
                self.setup.stop()
            with Recording(setup=self.setup) as recording:
                for _ in range(1 if ready.prepare else calls):
                    ready.call()
            return {"trace": recording.summary()}

        if self.pinned:
            os.sched_setaffinity(0, self.cores)
        # A fault of the benchmark's own shows in its rounds too. One that only tracing causes must not fail it.
        with self.peak.ignoring(), contextlib.suppress(Exception):
            return when_ready(self.workload, traced)
        return {}

    def profile(self, calls: int) -> Message:
        from . import profiling

        return profiling.report(self.workload, self.device, calls)

    def record(self, profiler: str, tool: Optional[str], calls: int, seconds: float) -> Message:
        from . import profiling

        return profiling.record(self.workload, self.device, profiler, tool, calls, seconds)

    def peak_memory(self) -> int:
        return memory.of_children() if self.workload.launcher else self.peak.with_children()

    def finish(self, loaded: bool) -> Message:
        reply: Message = {"peak_memory": self.peak_memory()}
        if self.pinned:  # this process may go on to another benchmark
            os.sched_setaffinity(0, self.cores)
        if self.gpu:
            reply.update(self.gpu.finish())
        if self.device and self.device.peak_memory:
            reply["gpu_memory"] = self.device.peak_memory()
        if loaded:
            from . import settings
            from .probes import libraries, packages

            reply["effective"] = settings.effective(self.gpu is not None)
            reply.update(packages.survey(), libraries=libraries.mapped(), mapped_memory=memory.mapped())
        return reply
