"""The frameworks that the harness knows. Each has one file in this folder and one row in `REGISTRY`.

This module imports none of them. A framework's file is imported only once the benchmark has imported that framework,
or when a built-in asks for it. `interface.py` says what such a file may provide.
"""

import importlib
import importlib.util
import sys
from typing import Any, List, NamedTuple, Optional

from .interface import Framework


class Registration(NamedTuple):
    """What must be known about a framework without importing its file."""

    # The name of its file here, and of the module that users import.
    name: str
    # An attribute that the module has once it is fully imported. Without one, only built-ins use the file.
    marker: Optional[str] = None
    # Set if it trains the built-in models. `framework = "auto"` takes the installed one with the lowest number.
    model_order: Optional[int] = None
    # It is a program and not a Python module, so `auto` never takes it.
    is_program: bool = False
    # The value of a built-in's `device` parameter for which it provides the arrays.
    arrays_on: Optional[str] = None


# Where two imported frameworks report the same setting, or equally good devices, the earlier row wins.
REGISTRY = (
    Registration("torch", marker="cuda", model_order=2),
    Registration("mxnet", marker="nd", model_order=3),
    Registration("chainer", marker="cuda", model_order=1),
    Registration("caffe", model_order=4, is_program=True),
    Registration("jax", marker="numpy", model_order=5),
    Registration("tensorflow", marker="test"),
    Registration("clpy", marker="backend", arrays_on="opencl"),
    Registration("cupy", marker="cuda", arrays_on="gpu"),
    Registration("numpy", arrays_on="cpu"),
)


def load(name: str) -> Framework:
    """Import a framework's file, which may import the framework too."""
    framework: Framework = importlib.import_module("." + name, __name__).FRAMEWORK
    return framework


def imported() -> List[Framework]:
    """The frameworks that this process has already imported."""
    return [load(row.name) for row in REGISTRY if row.marker and hasattr(sys.modules.get(row.name), row.marker)]


def is_installed(name: str) -> bool:
    return importlib.util.find_spec(name) is not None


def with_models() -> List[Registration]:
    """The frameworks that train the built-in models, in order of preference."""
    return sorted((row for row in REGISTRY if row.model_order), key=lambda row: row.model_order or 0)


def array_provider(device: str) -> str:
    """The name of the framework that provides arrays on this device."""
    return next(row.name for row in REGISTRY if row.arrays_on == device)


def as_array(value: Any) -> Any:
    """The value as a NumPy array on the host, or None if it is not an array."""
    for framework in imported():
        found = framework.to_numpy(value)
        if found is not None:
            return found
    # Many libraries follow one of these two conventions, MXNet the first.
    if hasattr(value, "asnumpy"):
        return value.asnumpy()
    return value.__array__() if hasattr(type(value), "__array__") else None
