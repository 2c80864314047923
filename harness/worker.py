"""The process that runs one benchmark: a method for each verb of the protocol."""

import contextlib
import faulthandler
import os
import sys
import traceback
from typing import Any, Dict, List, Optional

from . import devices, queued, timing
from .frameworks.interface import Device
from .probes import memory
from .protocol import Message, Refusal, Skip, decode, encode
from .workload import Workload


class Worker:
    workload: Workload

    def __init__(self) -> None:
        self.padding: List[Any] = []
        self.pinned = False
        self.peak = memory.Peak()
        self.device: Optional[Device] = None
        self.monitor: Any = None
        self.flush_l2 = False

    def probe(self, libraries: List[str]) -> Message:
        from .probes import libraries as native
        from .probes import packages

        errors = native.open_all(libraries)
        return dict(packages.survey(), libraries=native.mapped(), errors=errors, gpus=devices.count_gpus())

    def discover(self, path: str, imports: Optional[str] = None) -> Message:
        from .user import asv_discovery

        if imports:
            sys.path.append(imports)
        return {"benchmarks": asv_discovery.discover(path)}

    def requirements(self) -> Message:
        from .probes import packages

        return {"requires": packages.requirements()}

    def open(self, benchmark: Dict[str, Any], seed: int) -> Message:
        self.padding = memory.shuffle_heap(seed)
        if benchmark["kind"] == "builtin":
            from .workloads import load
        elif benchmark["kind"] == "command":
            from .user.command import load
        else:
            from .user.asv_functions import load
        if benchmark.get("imports"):
            sys.path.append(benchmark["imports"])
        self.workload = load(benchmark)
        self.flush_l2 = benchmark.get("flush_l2", False)
        return {}

    def warm(self, calls: int, seconds: float, outputs: int) -> Message:
        """``outputs`` is how many of the first calls' results to describe."""
        workload = self.workload
        described = []
        second_call = 0.0
        first_call, result = timing.single_call(workload, queued.wait_for)
        cost, read = first_call, workload.read() if workload.read else {}
        if workload.read:
            outputs = 0
        if workload.self_timed:
            first_call, result, outputs = result, None, 0
        else:
            self.device = devices.in_use()
        if self.device and self.device.gpu:
            self.monitor = queued.GpuWatch()
            workload = self.workload = self.monitor.flushing(workload) if self.flush_l2 else workload
        for index in range(min(outputs, 2 if workload.repeatable else 1)):
            from .outputs import describe

            if index:
                second_call, result = timing.single_call(workload, queued.wait_for)
            with self.peak.ignoring():
                described.append(describe(workload.output(result) if workload.output else result))
        del result
        settled = timing.settle(workload, self.device, first_call, calls, seconds)
        if second_call > timing.WARM_MARGIN * settled.seconds:
            settled = settled._replace(warm_calls=settled.warm_calls + 1)
        return dict(
            settled._asdict(),
            first_call=first_call,
            outputs=read.pop("outputs", described),
            text=read.get("text"),
            units=workload.metrics or {},
            timed=workload.timed,
            calls=workload.calls,
            settings=workload.settings,
            items=workload.items,
            rate_unit=workload.rate_unit,
            tolerance=workload.tolerance,
            single=workload.prepare is not None or workload.read is not None or workload.self_timed,
            gpu=bool(self.device and self.device.gpu),
            cost=cost if workload.self_timed else 0,
        )

    def pin(self, cores: List[int]) -> Message:
        allowed = sorted(os.sched_getaffinity(0))
        os.sched_setaffinity(0, {allowed[core % len(allowed)] for core in cores})
        self.pinned = True
        return {}

    def turn(self, calls: int, split: bool = False) -> Message:
        """``split`` adds a call that is timed in parts, where the workload has any."""
        workload, device = self.workload, self.device
        throttled = bool(self.monitor and self.monitor.throttled())
        parts, waited = {}, 0.0
        if device and device.gpu:
            if workload.prepare:
                workload.prepare()
            spans = queued.queued_turn(workload, device, calls)
            seconds = spans.pop("time")
            parts = {name: span / calls for name, span in spans.items()}
        else:
            seconds, waited = timing.turn(workload, device, calls)
        reply: Message = {"seconds": seconds, "waited": waited if self.pinned else 0.0}
        if workload.read:
            reply.update(workload.read())
        if split and workload.split:
            parts.update(workload.split(device.synchronize if device else lambda: None))
        if self.monitor and (throttled or self.monitor.throttled()):
            reply["throttled"] = True
        return dict(reply, parts=parts) if parts else reply

    def profile(self, calls: int) -> Message:
        from . import profiling

        return {"functions": profiling.profile(self.workload, self.device, calls), "dispatch": profiling.cpu_dispatch()}

    def finish(self, loaded: bool) -> Message:
        reply: Message = {"peak_memory": memory.of_children() + (0 if self.workload.launcher else self.peak.read())}
        if self.monitor:
            reply.update(self.monitor.finish())
        if self.device and self.device.peak_memory:
            reply["gpu_memory"] = self.device.peak_memory()
        if loaded:
            from . import settings
            from .probes import libraries, packages

            reply["effective"] = settings.effective(self.monitor is not None)
            reply.update(packages.survey(), libraries=libraries.mapped(), available_memory=memory.available())
        if self.workload.teardown:
            self.workload.teardown()
        return reply


def answer(worker: Worker, request: Message) -> Message:
    request.pop("timeout", None)
    try:
        return {"status": "ok", **getattr(worker, request.pop("do"))(**request)}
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
    pid = os.getpid()
    faulthandler.enable()
    worker = Worker()
    try:
        with os.fdopen(replies, "wb") as pipe:
            for line in os.fdopen(requests, "rb"):
                reply = answer(worker, decode(line))
                if os.getpid() != pid:  # the benchmark forked, and this is its child, which must not reply
                    os._exit(0)
                for stream in (sys.stdout, sys.stderr):
                    with contextlib.suppress(Exception):
                        stream.flush()
                pipe.write(encode(reply))
                pipe.flush()
    finally:
        os._exit(0)
