"""CuPy, with its bindings to cuDNN and NCCL."""

import importlib
import os
from typing import Any, Callable, List, Optional, Sequence

import cupy

from ..probes.driver import active_gpus
from ..protocol import Refusal, Skip
from .interface import CONVOLUTIONS, PRODUCTS, Device, Framework, Settings, Stopwatch, package_of


def _is_rocm() -> bool:
    return bool(getattr(getattr(cupy.cuda, "runtime", None), "is_hip", False))


def _used_gpus() -> List[int]:
    if not _is_rocm():
        return active_gpus()
    # On ROCm there is no NVIDIA driver to say which GPUs are in use, so all are waited for.
    return list(range(cupy.cuda.runtime.getDeviceCount())) if cupy.cuda.is_available() else []


def static_runtime() -> Optional[str]:
    """CuPy 13 and later carry a runtime of their own."""
    if _is_rocm() or not hasattr(cupy.cuda, "get_local_runtime_version"):
        return None
    try:
        number = cupy.cuda.runtime.runtimeGetVersion()
    except cupy.cuda.runtime.CUDARuntimeError:  # that of CUDA 11 needs a driver to answer
        return None
    return "{}.{}".format(number // 1000, number % 1000 // 10)


def device() -> Optional[Device]:
    gpus = [cupy.cuda.Device(index) for index in _used_gpus()]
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


def gpu_settings() -> Settings:
    # CuPy leaves cuDNN in its default mode, which allows TF32.
    return {CONVOLUTIONS: True, PRODUCTS: os.environ.get("CUPY_TF32", "0") != "0"}


def to_numpy(value: Any) -> Any:
    return value.get() if package_of(value) == "cupy" and hasattr(value, "get") else None


def use_memory_pool() -> None:
    if not hasattr(cupy, "get_default_memory_pool"):  # CuPy 1 relied on Chainer to set up the pool
        cupy.cuda.set_allocator(cupy.cuda.MemoryPool().malloc)


def load_cudnn() -> Any:
    for name in ("cupyx.cudnn", "cupy.cudnn"):  # the module moved in CuPy 12
        try:
            cudnn = importlib.import_module(name)
        except ImportError as error:
            if "libcudnn" in str(error):
                raise Refusal("CuPy cannot load cuDNN: {}. Give the cell a `cudnn` version".format(error)) from None
            continue
        if hasattr(cudnn, "convolution_forward"):
            return cudnn
    raise Skip("this CuPy has no cuDNN convolution; CuPy 5 to 13 have")


def all_reducer(gpus: int) -> Callable[[Sequence[Any]], None]:
    """A function that leaves in each GPU's array the sum of them all."""
    from cupy.cuda import nccl

    if not hasattr(nccl, "NcclCommunicator"):
        raise Refusal("CuPy cannot load NCCL. Give the cell an `nccl` version")
    if not hasattr(nccl.NcclCommunicator, "initAll"):
        raise Skip("this CuPy is too old to drive several GPUs from one process")
    communicators = nccl.NcclCommunicator.initAll(list(range(gpus)))
    kinds = {"float32": nccl.NCCL_FLOAT32, "float16": nccl.NCCL_FLOAT16}

    def reduce(arrays: Sequence[Any]) -> None:
        nccl.groupStart()
        for communicator, array in zip(communicators, arrays):
            with array.device:
                pointer, kind = array.data.ptr, kinds[array.dtype.name]
                communicator.allReduce(pointer, pointer, array.size, kind, nccl.NCCL_SUM, cupy.cuda.Stream.null.ptr)
        nccl.groupEnd()

    return reduce


FRAMEWORK = Framework(
    device=device,
    gpu_settings=gpu_settings,
    to_numpy=to_numpy,
    array_module=cupy,
    use_memory_pool=use_memory_pool,
    static_runtime=static_runtime,
)
