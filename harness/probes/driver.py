"""Asks NVIDIA's driver directly, because frameworks silently fall back to the CPU when it is missing.

Only `count_gpus` starts the driver. A process that has started it cannot fork, so the rest only looks.
"""

import ctypes
import functools
import os
from typing import Any, Callable, Dict, List, Optional

from ..protocol import Refusal

L2_CACHE_SIZE = 38  # of CUdevice_attribute
LIBRARY = "libcuda.so.1"

_opened: List[Any] = []


def _loaded(mode: int = os.RTLD_NOLOAD) -> Any:
    """The driver's library. By default, only if something in this process has loaded it."""
    if not _opened:
        try:
            _opened.append(ctypes.CDLL(LIBRARY, mode=mode))
        except OSError:
            return None
    return _opened[0]


def _count(driver: Any) -> int:
    """Zero until the driver has been started."""
    count = ctypes.c_int(0)
    return count.value if driver and not driver.cuDeviceGetCount(ctypes.byref(count)) else 0


def count_gpus() -> int:
    driver = _loaded(os.RTLD_LOCAL)
    return _count(driver) if driver and not driver.cuInit(0) else 0


def active_gpus() -> List[int]:
    """The GPUs on which this process has the primary context. Synchronising any other would create one."""
    driver = _loaded(os.RTLD_LOCAL)
    active = []
    for index in range(_count(driver)):
        flags, state = ctypes.c_uint(0), ctypes.c_int(0)
        if not driver.cuDevicePrimaryCtxGetState(index, ctypes.byref(flags), ctypes.byref(state)) and state.value:
            active.append(index)
    return active


@functools.lru_cache(maxsize=None)
def _primary_context(gpu: int) -> Optional[int]:
    context = ctypes.c_void_p()
    _loaded().cuDevicePrimaryCtxRetain(ctypes.byref(context), gpu)
    return context.value


def _current_context() -> Optional[int]:
    context, ask = ctypes.c_void_p(), getattr(_loaded(), "cuCtxGetCurrent", None)
    return context.value if ask and not ask(ctypes.byref(context)) else None


def contexts() -> Dict[Optional[int], int]:
    """Each context in use, with its GPU: the primary ones, and one of this thread's own, as PyCUDA makes."""
    driver = _loaded()
    if not _count(driver):
        return {}
    found = {_primary_context(gpu): gpu for gpu in active_gpus()}
    current = _current_context()
    if current and current not in found:
        version, gpu = ctypes.c_uint(0), ctypes.c_int(0)
        driver.cuCtxGetApiVersion(ctypes.c_void_p(current), ctypes.byref(version))  # a destroyed one has none
        if version.value and not driver.cuCtxGetDevice(ctypes.byref(gpu)):
            found[current] = gpu.value
    return found


def _in_context(context: Optional[int], action: Callable[[], int]) -> int:
    """Returns CUDA's status."""
    if context == _current_context():
        return action()
    driver = _loaded()
    status: int = driver.cuCtxPushCurrent_v2(ctypes.c_void_p(context))
    if not status:
        status = action()
        driver.cuCtxPopCurrent_v2(ctypes.byref(ctypes.c_void_p()))
    return status


def synchronize() -> None:
    """Wait for every stream of every context, whatever launched the work."""
    for context, gpu in contexts().items():
        status = _in_context(context, _loaded().cuCtxSynchronize)
        if status:
            raise Refusal("the work queued on GPU {} failed with CUDA error {}".format(gpu, status))


def bus_id(gpu: int) -> bytes:
    """The GPU's PCI address. It identifies the GPU to NVML, which numbers GPUs differently from CUDA."""
    text = ctypes.create_string_buffer(32)
    _loaded().cuDeviceGetPCIBusId(text, len(text), gpu)
    return text.value


def l2_flusher(gpu: int) -> Callable[[], None]:
    """A function that overwrites twice the size of the L2 cache, in memory outside any framework's pool."""
    driver, size, block = _loaded(), ctypes.c_int(0), ctypes.c_uint64(0)
    context = next(context for context, index in contexts().items() if index == gpu)

    def run(function: Any, *arguments: Any) -> None:
        status = _in_context(context, lambda: function(*arguments) or driver.cuCtxSynchronize())
        if status:
            raise Refusal("the L2 cache could not be flushed: CUDA error {}. Leave out flush_l2".format(status))

    run(driver.cuDeviceGetAttribute, ctypes.byref(size), L2_CACHE_SIZE, gpu)
    length = ctypes.c_size_t(2 * size.value)
    run(driver.cuMemAlloc_v2, ctypes.byref(block), length)
    return lambda: run(driver.cuMemsetD8_v2, block, 0, length)


def used_gpus() -> List[int]:
    return sorted(set(contexts().values()))
