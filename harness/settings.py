"""The settings that affect speed, read from the frameworks that this process has imported."""

import os
from typing import Optional

from . import frameworks
from .frameworks.interface import CONVOLUTIONS, PRODUCTS, Settings
from .probes import libraries


def _cudnn_has_tf32() -> bool:
    versions = [each["version"] or "0" for each in libraries.mapped() if each["name"] == "cudnn"]
    return any(int(version.split(".")[0]) >= 8 for version in versions)


def _on_gpu(known: Settings) -> Settings:
    found: Settings = {}
    for framework in reversed(frameworks.imported()):  # the earliest row is applied last, so it wins
        found.update(framework.gpu_settings())
    found.update(known)
    cudnn_is_off = found.get("cudnn") is False
    if cudnn_is_off:
        found.update(autotune=False, workspace=None)
    if cudnn_is_off or not _cudnn_has_tf32():
        found[CONVOLUTIONS] = False
    uses = [use for use in (CONVOLUTIONS, PRODUCTS) if found.pop(use, False)]
    found["tf32"] = " and ".join(uses) if uses and os.environ.get("NVIDIA_TF32_OVERRIDE") != "0" else "off"
    return found


def _threads() -> int:
    """The size of a framework's own thread pool, or else of BLAS's. Zero without either."""
    for framework in frameworks.imported():
        threads = framework.threads()
        if threads is not None:
            return threads
    return libraries.blas_threads()


def effective(gpu: bool, known: Optional[Settings] = None) -> Settings:
    """The settings in effect. `known` holds those that a workload passes to each operator, which cannot be read back.

    `tf32` says where TF32 is allowed. Only Ampere and later GPUs then use it. `static_runtime` is the version
    of a CUDA runtime inside a framework, and `host_libraries` were loaded in place of installed wheels' copies.
    """
    found = _on_gpu(known or {}) if gpu else {}
    runtimes = [framework.static_runtime() for framework in frameworks.imported()]
    found["static_runtime"] = next(filter(None, runtimes), None)
    shadowing = ["{name} from {path}".format(**each) for each in libraries.mapped() if each["shadows"]]
    found["host_libraries"] = ", ".join(shadowing) or None
    found["threads"] = _threads() or None
    return {key: value for key, value in found.items() if value is not None}
