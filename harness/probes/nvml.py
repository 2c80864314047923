"""What else is going on in the GPUs that this process uses."""

import ctypes
from typing import Any, List

from .driver import active_gpus, bus_id

# Hardware slowdown, software and hardware thermal slowdown, and the power brake. The power cap is not among them:
# a busy card is normally at its cap.
THROTTLES = 0x8 | 0x20 | 0x40 | 0x80


class Monitor:
    """Watches the GPUs in use. Without NVML it reports nothing."""

    def __init__(self) -> None:
        self.handles: List[Any] = []
        try:
            self.library = ctypes.CDLL("libnvidia-ml.so.1")
        except OSError:
            return
        if self.library.nvmlInit_v2():  # a status other than 0 is an error
            return
        for gpu in active_gpus():
            handle = ctypes.c_void_p()
            if not self.library.nvmlDeviceGetHandleByPciBusId_v2(bus_id(gpu), ctypes.byref(handle)):
                self.handles.append(handle)

    def _function(self, *names: str) -> Any:
        return next(getattr(self.library, name) for name in names if hasattr(self.library, name))

    def throttled(self) -> bool:
        for handle in self.handles:
            reasons = ctypes.c_ulonglong(0)
            ask = self._function("nvmlDeviceGetCurrentClocksEventReasons", "nvmlDeviceGetCurrentClocksThrottleReasons")
            if not ask(handle, ctypes.byref(reasons)) and reasons.value & THROTTLES:
                return True
        return False

    def processes(self) -> int:
        """The number of processes on the busiest GPU, ours included. Their ids would mean nothing in a container."""
        counts = [0]
        for handle in self.handles:
            count = ctypes.c_uint(0)  # with no room for the list, the call says how long it is
            ask = self._function("nvmlDeviceGetComputeRunningProcesses_v3", "nvmlDeviceGetComputeRunningProcesses")
            ask(handle, ctypes.byref(count), None)
            counts.append(count.value)
        return max(counts)
