"""Finds the devices that a workload has used, so that timing can wait for their queued work."""

import re
from typing import Optional

from . import frameworks
from .frameworks.interface import Device

NO_GPU = (
    r"libcuda\.so|cudaError(InsufficientDriver|NoDevice)|CUDA_ERROR_NO_DEVICE|driver version is insufficient"
    r"|no CUDA-capable device|no NVIDIA driver|No CUDA GPUs"
)


def count_gpus() -> int:
    from .probes import driver  # imported late: it loads ctypes, which most benchmarks do not need

    return driver.count_gpus()


def lacks_gpu(error: BaseException) -> bool:
    """Whether the error complains of a missing driver or GPU, and there really is none."""
    return bool(re.search(NO_GPU, str(error))) and not count_gpus()


def in_use() -> Optional[Device]:
    """One device that waits for every imported framework, or None if none has queued work."""
    found = [framework.device() for framework in frameworks.imported()]
    devices = [device for device in found if device]
    if len(devices) < 2:
        return devices[0] if devices else None

    def synchronize() -> None:
        for device in devices:
            device.synchronize()

    # Memory and device time come from one of them: a GPU if there is one, and preferably one that reports memory.
    main = max(devices, key=lambda device: (device.gpu, bool(device.peak_memory)))
    return main._replace(synchronize=synchronize)
