"""Asks NVIDIA's driver directly, because frameworks silently fall back to the CPU when it is missing."""

import ctypes
from typing import Any, Callable, List

from ..protocol import Refusal

L2_CACHE_SIZE = 38  # of CUdevice_attribute


def _driver() -> Any:
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return None
    return None if driver.cuInit(0) else driver


def count_gpus() -> int:
    driver, count = _driver(), ctypes.c_int(0)
    return count.value if driver and not driver.cuDeviceGetCount(ctypes.byref(count)) else 0


def active_gpus() -> List[int]:
    """The GPUs on which this process has a context. Synchronising any other would create one."""
    driver = _driver()
    active = []
    for index in range(count_gpus()):
        flags, state = ctypes.c_uint(0), ctypes.c_int(0)
        if not driver.cuDevicePrimaryCtxGetState(index, ctypes.byref(flags), ctypes.byref(state)) and state.value:
            active.append(index)
    return active


def bus_id(gpu: int) -> bytes:
    """The GPU's PCI address. It identifies the GPU to NVML, which numbers GPUs differently from CUDA."""
    text = ctypes.create_string_buffer(32)
    _driver().cuDeviceGetPCIBusId(text, len(text), gpu)
    return text.value


def l2_flusher(gpu: int) -> Callable[[], None]:
    """A function that overwrites twice the size of the L2 cache, in memory outside any framework's pool."""
    driver, context, size, block = _driver(), ctypes.c_void_p(), ctypes.c_int(0), ctypes.c_uint64(0)

    def check(status: int) -> None:
        if status:
            raise Refusal("the L2 cache could not be flushed: CUDA error {}. Leave out flush_l2".format(status))

    def in_context(function: Any, *arguments: Any) -> None:
        check(driver.cuCtxPushCurrent_v2(context))
        check(function(*arguments) or driver.cuCtxSynchronize())
        check(driver.cuCtxPopCurrent_v2(ctypes.byref(ctypes.c_void_p())))

    check(driver.cuDeviceGetAttribute(ctypes.byref(size), L2_CACHE_SIZE, gpu))
    check(driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), gpu))
    length = ctypes.c_size_t(2 * size.value)
    in_context(driver.cuMemAlloc_v2, ctypes.byref(block), length)
    return lambda: in_context(driver.cuMemsetD8_v2, block, 0, length)
