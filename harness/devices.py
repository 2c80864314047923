"""Finds the devices that a workload has used, so that timing can wait for their queued work."""

import re
from typing import Any, Optional

from . import frameworks
from .frameworks.interface import Device
from .probes import driver

NO_GPU = (
    r"libcuda\.so|cudaError(InsufficientDriver|NoDevice)|CUDA_ERROR_NO_DEVICE|driver version is insufficient"
    r"|no CUDA-capable device|no NVIDIA driver|No CUDA GPUs"
)


def count_gpus() -> int:
    return driver.count_gpus()


def lacks_gpu(error: BaseException) -> bool:
    """Whether the error complains of a missing driver or GPU, and there really is none."""
    return bool(re.search(NO_GPU, str(error))) and not count_gpus()


def in_use() -> Optional[Device]:
    """One device that waits for every imported framework and for NVIDIA's driver, or None if nothing has a queue."""
    found = [framework.device() for framework in frameworks.imported()]
    devices = [device for device in found if device]
    if driver.contexts():  # last, because a framework may still have work to hand to the driver
        devices.append(Device(driver.synchronize))
    if len(devices) < 2:
        return devices[0] if devices else None

    def synchronize() -> None:
        for device in devices:
            device.synchronize()

    def wait_for(result: Any) -> None:
        for device in devices:
            if device.wait_for:
                device.wait_for(result)

    def refresh() -> None:
        for device in devices:
            if device.refresh:
                device.refresh()

    # Memory and device time come from one of them: a GPU if there is one, and preferably one that reports memory.
    main = max(devices, key=lambda device: (device.gpu, bool(device.peak_memory)))
    return main._replace(synchronize=synchronize, wait_for=wait_for, refresh=refresh)
