"""What else is going on in the GPUs that this process uses."""

import ctypes
import time
from collections import defaultdict
from typing import Any, Dict, List

from .driver import bus_id, used_gpus

# Hardware slowdown, software and hardware thermal slowdown, and the power brake. The power cap is not among them:
# a busy card is normally at its cap.
THROTTLES = 0x8 | 0x20 | 0x40 | 0x80
POWER_CAP = 0x4
# For each figure: NVML's function, its arguments after the GPU, and the factor to our unit.
READINGS = {
    "sm_clock_mhz": ("nvmlDeviceGetClockInfo", (1,), 1.0),
    "memory_clock_mhz": ("nvmlDeviceGetClockInfo", (2,), 1.0),
    "power_watts": ("nvmlDeviceGetPowerUsage", (), 0.001),
    "temperature_celsius": ("nvmlDeviceGetTemperature", (0,), 1.0),
    "busy_share": ("nvmlDeviceGetUtilizationRates", (), 0.01),
}
# The GPU idles while NVML answers, so it is asked no more often than this.
SAMPLE_SECONDS = 0.05


class Monitor:
    """Watches the GPUs in use. Without NVML it reports nothing."""

    def __init__(self) -> None:
        self.handles: List[Any] = []
        self.readings: Dict[str, List[float]] = defaultdict(list)
        self.next_sample = 0.0
        try:
            self.library = ctypes.CDLL("libnvidia-ml.so.1")
        except OSError:
            return
        if self.library.nvmlInit_v2():  # a status other than 0 is an error
            return
        for gpu in used_gpus():
            handle = ctypes.c_void_p()
            if not self.library.nvmlDeviceGetHandleByPciBusId_v2(bus_id(gpu), ctypes.byref(handle)):
                self.handles.append(handle)

    def _function(self, *names: str) -> Any:
        return next(getattr(self.library, name) for name in names if hasattr(self.library, name))

    def sample(self) -> None:
        if time.monotonic() < self.next_sample:
            return
        for handle in self.handles:
            for name, (function, arguments, factor) in READINGS.items():
                # The utilisation is two numbers, of which the first is that of kernels.
                ask, value = getattr(self.library, function, None), (ctypes.c_uint * 2)()
                if ask and not ask(handle, *arguments, ctypes.byref(value)):
                    self.readings[name].append(value[0] * factor)
        self.next_sample = time.monotonic() + SAMPLE_SECONDS

    def state(self) -> Dict[str, float]:
        """The mean of each reading so far, over the GPUs in use."""
        return {name: round(sum(values) / len(values), 3) for name, values in self.readings.items()}

    def throttled(self) -> bool:
        found = False
        for handle in self.handles:
            reasons = ctypes.c_ulonglong(0)
            ask = self._function("nvmlDeviceGetCurrentClocksEventReasons", "nvmlDeviceGetCurrentClocksThrottleReasons")
            if not ask(handle, ctypes.byref(reasons)):
                found = found or bool(reasons.value & THROTTLES)
                self.readings["throttled_share"].append(bool(reasons.value & THROTTLES))
                self.readings["power_capped_share"].append(bool(reasons.value & POWER_CAP))
        return found

    def processes(self) -> int:
        """The number of processes on the busiest GPU, ours included. Their ids would mean nothing in a container."""
        counts = [0]
        for handle in self.handles:
            count = ctypes.c_uint(0)  # with no room for the list, the call says how long it is
            ask = self._function("nvmlDeviceGetComputeRunningProcesses_v3", "nvmlDeviceGetComputeRunningProcesses")
            ask(handle, ctypes.byref(count), None)
            counts.append(count.value)
        return max(counts)
