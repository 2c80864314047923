"""Timing work that a call only queues, and watching the GPU meanwhile."""

import time
from itertools import repeat
from typing import Any, Dict

from . import devices
from .frameworks.interface import Device
from .protocol import Message
from .workload import Workload


def wait_for(result: Any) -> None:
    """Wait for whatever a call has queued, on devices that may not be known yet. `result` is what it returned."""
    device = devices.in_use()
    if device:
        _drain(device, result)


def _drain(device: Device, result: Any) -> None:
    if device.wait_for:
        device.wait_for(result)
    device.synchronize()


def queued_turn(workload: Workload, device: Device, calls: int) -> Dict[str, float]:
    """Seconds until the queue is empty, until the last call returned, and between two events in the queue.

    The span between the events includes any time in which the device waited for the host.
    """
    call, loop, clock, stopwatch = workload.call, repeat(None, calls - 1), time.perf_counter, device.stopwatch
    if device.refresh:
        device.refresh()
    device.synchronize()
    if stopwatch:
        stopwatch.start()
    start = clock()
    for _ in loop:
        call()
    result = call()
    returned = clock()
    if stopwatch:
        stopwatch.stop()
    _drain(device, result)
    spans = {"time": clock() - start, "host_time": returned - start}
    return dict(spans, device_span=stopwatch.seconds()) if stopwatch else spans


class GpuWatch:
    """Made after the first call of a workload that uses a GPU."""

    def __init__(self) -> None:
        from .probes import nvml

        self.monitor = nvml.Monitor()

    def flushing(self, workload: Workload) -> Workload:
        """The workload, with the L2 cache flushed before each call."""
        from .probes import driver

        flushes = [driver.l2_flusher(gpu) for gpu in driver.used_gpus()]
        steps = [workload.prepare, *flushes] if workload.prepare else flushes
        settings = dict(workload.settings, flush_l2=True)
        return workload._replace(prepare=lambda: [step() for step in steps], settings=settings)

    def throttled(self) -> bool:
        """Asked before and after each turn."""
        self.monitor.sample()
        return self.monitor.throttled()

    def finish(self) -> Message:
        """What goes into the round's record. `gpu_state` may hold any numbers."""
        return {"gpu_processes": self.monitor.processes(), "gpu_state": self.monitor.state()}
