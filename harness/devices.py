"""Finding the GPU that a workload has used, so that its queue is drained inside the timed span."""

import re
import sys
from typing import Any, Callable, List, NamedTuple, Optional

NO_GPU = (
    r"libcuda\.so|cudaError(InsufficientDriver|NoDevice)|CUDA_ERROR_NO_DEVICE|driver version is insufficient"
    r"|no CUDA-capable device|no NVIDIA driver|No CUDA GPUs"
)


class Device(NamedTuple):
    synchronize: Callable[[], None]
    peak_memory: Optional[Callable[[], int]]


def _driver() -> Any:
    import ctypes

    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return None
    return None if driver.cuInit(0) else driver


def count_gpus() -> int:
    """Ask the driver itself: frameworks hide its absence behind a fallback."""
    import ctypes

    driver, count = _driver(), ctypes.c_int(0)
    return count.value if driver and not driver.cuDeviceGetCount(ctypes.byref(count)) else 0


def lacks_gpu(error: BaseException) -> bool:
    """Whether a framework raised this for want of a driver or a device that is indeed not there."""
    return bool(re.search(NO_GPU, str(error))) and not count_gpus()


def _active_gpus() -> List[int]:
    """The GPUs on which this process has a context. Synchronising any other would create one."""
    import ctypes

    driver = _driver()
    active = []
    for index in range(count_gpus()):
        flags, state = ctypes.c_uint(0), ctypes.c_int(0)
        if not driver.cuDevicePrimaryCtxGetState(index, ctypes.byref(flags), ctypes.byref(state)) and state.value:
            active.append(index)
    return active


def _cupy(cupy: Any) -> Optional[Device]:
    gpus = [cupy.cuda.Device(index) for index in _active_gpus()]
    if not gpus:
        return None

    def synchronize() -> None:
        for gpu in gpus:
            gpu.synchronize()

    # The pool keeps what it has allocated, so its size is the peak. CuPy 1 has no default pool.
    pool = getattr(cupy, "get_default_memory_pool", None)
    return Device(synchronize, (lambda: int(pool().total_bytes())) if pool else None)


def _torch(torch: Any) -> Optional[Device]:
    if not torch.cuda.is_initialized():
        return None
    gpus = _active_gpus()

    def synchronize() -> None:
        for gpu in gpus:
            torch.cuda.synchronize(gpu)

    return Device(synchronize, lambda: sum(torch.cuda.max_memory_allocated(gpu) for gpu in gpus))


def in_use() -> Optional[Device]:
    for name, find in (("torch", _torch), ("cupy", _cupy)):
        module = sys.modules.get(name)
        device = find(module) if hasattr(module, "cuda") else None
        if device:
            return device
    return None
