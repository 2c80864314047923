"""The switches that decide speed, as the loaded frameworks really have them."""

import os
import sys
from typing import Any, Dict, Optional

from .probes import libraries

# Each reader also says whether its framework allows TF32 for these.
CONVOLUTIONS, PRODUCTS = "convolutions", "matrix products"


def _cupy(cupy: Any) -> Dict[str, Any]:
    # It leaves cuDNN in its default mode, which allows TF32.
    return {CONVOLUTIONS: True, PRODUCTS: os.environ.get("CUPY_TF32", "0") != "0"}


def _chainer(chainer: Any) -> Dict[str, Any]:
    cudnn = bool(chainer.cuda.cudnn_enabled and chainer.config.use_cudnn != "never")
    workspace = "{} MiB".format(chainer.cuda.get_max_workspace_size() >> 20) if cudnn else None
    return {"cudnn": cudnn, "autotune": getattr(chainer.config, "autotune", False), "workspace": workspace}


def _mxnet(mxnet: Any) -> Dict[str, Any]:
    return {"autotune": os.environ.get("MXNET_CUDNN_AUTOTUNE_DEFAULT") != "0", CONVOLUTIONS: True}


def _torch(torch: Any) -> Dict[str, Any]:
    backend, cap = torch.backends.cudnn, os.environ.get("CUDNN_CONV_WSCAP_DBG")
    found = {"cudnn": bool(backend.enabled and backend.is_available()), "autotune": backend.benchmark}
    for use, owner in ((CONVOLUTIONS, backend), (PRODUCTS, getattr(torch.backends.cuda, "matmul", None))):
        try:
            found[use] = getattr(owner, "allow_tf32", False)
        except RuntimeError:  # the benchmark set `fp32_precision`, and PyTorch then refuses the older question
            found[use] = getattr(owner, "conv", owner).fp32_precision == "tf32"  # type: ignore[union-attr]
    return dict(found, workspace="{} MiB".format(cap) if cap else "unlimited")


def _on_gpu(known: Dict[str, Any]) -> Dict[str, Any]:
    found: Dict[str, Any] = {}
    for name, read in (("cupy", _cupy), ("chainer", _chainer), ("mxnet", _mxnet), ("torch", _torch)):
        if hasattr(sys.modules.get(name), "ndarray" if name in ("cupy", "mxnet") else "cuda"):
            found.update(read(sys.modules[name]))
    found.update(known)
    versions = [each["version"] or "0" for each in libraries.mapped() if each["name"] == "cudnn"]
    if found.get("cudnn") is False:
        found.update(autotune=False, workspace=None)
    if found.get("cudnn") is False or not any(int(version.split(".")[0]) >= 8 for version in versions):
        found[CONVOLUTIONS] = False
    uses = [use for use in (CONVOLUTIONS, PRODUCTS) if found.pop(use, False)]
    found["tf32"] = " and ".join(uses) if uses and os.environ.get("NVIDIA_TF32_OVERRIDE") != "0" else "off"
    return found


def effective(gpu: bool, known: Optional[Dict[str, Any]] = None) -> Dict[str, Any]:
    """`known` is what a workload sets operator by operator. `tf32` is what is allowed; it needs Ampere or later."""
    found = _on_gpu(known or {}) if gpu else {}
    torch = sys.modules.get("torch")
    threads = torch.get_num_threads() if torch and hasattr(torch, "get_num_threads") else libraries.blas_threads()
    return {key: value for key, value in dict(found, threads=threads or None).items() if value is not None}
