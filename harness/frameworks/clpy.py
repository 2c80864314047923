"""ClPy, a port of CuPy to OpenCL. Importing it also makes `import cupy` give ClPy."""

import importlib
from typing import Any

from ..probes import opencl
from ..protocol import Skip
from . import is_installed
from .interface import Device, Framework, Params, Settings, package_of


def device() -> Device:
    # ClPy's Device.synchronize raises and its Stream.synchronize does nothing. Event.synchronize drains the queue.
    return Device(importlib.import_module("clpy").backend.Event().synchronize)


def to_numpy(value: Any) -> Any:
    return value.get() if package_of(value) in ("clpy", "cupy") and hasattr(value, "get") else None


def open_device(params: Params) -> Settings:
    if params["framework"] != "chainer" or params["dtype"] != "float32":
        raise Skip("ClPy serves only Chainer, in float32")
    if not is_installed("clpy"):
        raise Skip("ClPy is not installed in this cell")
    importlib.import_module("clpy")  # before Chainer is imported, so that Chainer takes it for CuPy
    return {"opencl": opencl.first_device()}


FRAMEWORK = Framework(device=device, to_numpy=to_numpy, open_device=open_device)
