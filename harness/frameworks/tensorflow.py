"""TensorFlow 2, in users' benchmarks."""

import os
from typing import List, Optional

import tensorflow
from tensorflow.python.eager import context

from .interface import CONVOLUTIONS, PRODUCTS, Device, Framework, Settings


def _is_started() -> bool:
    """Every public way to ask would start it."""
    return bool(getattr(context.context_safe(), "_initialized", False))


def _gpus() -> List[str]:
    return [each.name for each in tensorflow.config.list_logical_devices("GPU")] if _is_started() else []


def device() -> Optional[Device]:
    """On the CPU there is a queue only if the benchmark has asked for asynchronous execution."""
    gpus = _gpus()
    if not _is_started() or not tensorflow.executing_eagerly() or not (gpus or context.is_async()):
        return None
    # Releases before 2.12 can only wait until everything is launched. The driver then waits for the GPU.
    synchronize = getattr(getattr(tensorflow.test, "experimental", None), "sync_devices", context.async_wait)

    def peak_memory() -> int:
        return sum(tensorflow.config.experimental.get_memory_info(gpu)["peak"] for gpu in gpus)

    reports_memory = gpus and hasattr(tensorflow.config.experimental, "get_memory_info")
    return Device(synchronize, peak_memory if reports_memory else None, gpu=bool(gpus))


def gpu_settings() -> Settings:
    if not _gpus():
        return {}
    tf32 = getattr(tensorflow.config.experimental, "tensor_float_32_execution_enabled", bool)()
    return {"autotune": os.environ.get("TF_CUDNN_USE_AUTOTUNE") != "0", CONVOLUTIONS: tf32, PRODUCTS: tf32}


FRAMEWORK = Framework(device=device, gpu_settings=gpu_settings)
