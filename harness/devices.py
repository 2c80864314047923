"""Finding the queue that a workload has used, so that it is drained inside the timed span."""

import re
import sys
from typing import Any, Callable, NamedTuple, Optional

NO_GPU = (
    r"libcuda\.so|cudaError(InsufficientDriver|NoDevice)|CUDA_ERROR_NO_DEVICE|driver version is insufficient"
    r"|no CUDA-capable device|no NVIDIA driver|No CUDA GPUs"
)


class Stopwatch(NamedTuple):
    """Two events in the device's queue."""

    start: Callable[[], Any]
    stop: Callable[[], Any]
    seconds: Callable[[], float]


class Device(NamedTuple):
    synchronize: Callable[[], None]
    peak_memory: Optional[Callable[[], int]] = None
    stopwatch: Optional[Stopwatch] = None
    # MXNet queues its work on the CPU too.
    gpu: bool = True


def _driver() -> Any:
    from .probes import driver  # it loads ctypes, which most benchmarks can do without

    return driver


def count_gpus() -> int:
    return int(_driver().count_gpus())


def lacks_gpu(error: BaseException) -> bool:
    """Whether a framework raised this for want of a driver or a device that is indeed not there."""
    return bool(re.search(NO_GPU, str(error))) and not count_gpus()


def _cupy(cupy: Any) -> Optional[Device]:
    gpus = [cupy.cuda.Device(index) for index in _driver().active_gpus()]
    if not gpus:
        return None

    def synchronize() -> None:
        for gpu in gpus:
            gpu.synchronize()

    def peak_memory() -> int:
        """A pool keeps what it has allocated, so its size is the peak."""
        pool, total = cupy.get_default_memory_pool(), 0
        for gpu in gpus:
            with gpu:
                total += pool.total_bytes()
        return total

    stopwatch = None
    if [gpu.id for gpu in gpus] == [cupy.cuda.Device().id]:  # events time one GPU, the current one
        begin, end = cupy.cuda.Event(), cupy.cuda.Event()
        stopwatch = Stopwatch(begin.record, end.record, lambda: cupy.cuda.get_elapsed_time(begin, end) / 1000)
    return Device(synchronize, peak_memory if hasattr(cupy, "get_default_memory_pool") else None, stopwatch)


def _torch(torch: Any) -> Optional[Device]:
    if not torch.cuda.is_initialized():
        return None
    indexes = _driver().active_gpus()

    def synchronize() -> None:
        for index in indexes:
            torch.cuda.synchronize(index)

    stopwatch = None
    if indexes == [torch.cuda.current_device()]:
        first, last = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        stopwatch = Stopwatch(first.record, last.record, lambda: first.elapsed_time(last) / 1000)
    return Device(synchronize, lambda: sum(map(torch.cuda.max_memory_allocated, indexes)), stopwatch)


def _mxnet(mxnet: Any) -> Device:
    return Device(mxnet.nd.waitall, gpu=bool(_driver().active_gpus()))


def _clpy(clpy: Any) -> Device:
    # ClPy's Device.synchronize raises and its Stream.synchronize does nothing. An event's finishes the queue.
    return Device(clpy.backend.Event().synchronize)


# Module, an attribute that it has once it is whole, and its device. ClPy also answers to the name `cupy`.
FINDERS = (("clpy", "backend", _clpy), ("mxnet", "nd", _mxnet), ("torch", "cuda", _torch), ("cupy", "cuda", _cupy))


def in_use() -> Optional[Device]:
    found = [find(sys.modules[name]) for name, part, find in FINDERS if hasattr(sys.modules.get(name), part)]
    devices = [device for device in found if device]
    if len(devices) < 2:
        return devices[0] if devices else None

    def synchronize() -> None:
        for device in devices:
            device.synchronize()

    return max(devices, key=lambda device: (device.gpu, bool(device.peak_memory)))._replace(synchronize=synchronize)
