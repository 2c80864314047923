"""The switches that decide speed, as the loaded frameworks really have them."""

import os
import sys
from typing import Any, Dict

from . import libraries


def _chainer(chainer: Any) -> Dict[str, Any]:
    cudnn = bool(chainer.cuda.cudnn_enabled and chainer.config.use_cudnn != "never")
    found: Dict[str, Any] = {"cudnn": cudnn, "autotune": cudnn and getattr(chainer.config, "autotune", False)}
    if cudnn:
        found["workspace"] = "{} MiB".format(chainer.cuda.get_max_workspace_size() >> 20)
    return found


def _torch(torch: Any) -> Dict[str, Any]:
    backend, cap = torch.backends.cudnn, os.environ.get("CUDNN_CONV_WSCAP_DBG")
    cudnn = bool(backend.enabled and backend.is_available())
    users = {"convolutions": backend, "matrix products": getattr(torch.backends.cuda, "matmul", None)}
    try:
        tf32 = " and ".join(name for name, owner in users.items() if getattr(owner, "allow_tf32", False)) or "off"
    except RuntimeError:  # the benchmark set `fp32_precision`, and PyTorch then refuses the older question
        tf32 = "by fp32_precision"
    workspace = "{} MiB".format(cap) if cap else "unlimited"
    return {"cudnn": cudnn, "autotune": cudnn and backend.benchmark, "tf32": tf32, "workspace": workspace}


def _mxnet(mxnet: Any) -> Dict[str, Any]:
    tf32 = "convolutions" if os.environ.get("MXNET_CUDA_ALLOW_TENSOR_CORE") != "0" else "off"
    return {"autotune": os.environ.get("MXNET_CUDNN_AUTOTUNE_DEFAULT") != "0", "tf32": tf32}


def _cupy(cupy: Any) -> Dict[str, Any]:
    return {"tf32": "matrix products" if os.environ.get("CUPY_TF32", "0") != "0" else "off"}


def effective(gpu: bool) -> Dict[str, Any]:
    """`tf32` is what the framework allows; cards before Ampere have none."""
    found: Dict[str, Any] = {}
    for name, read in (("cupy", _cupy), ("chainer", _chainer), ("mxnet", _mxnet), ("torch", _torch)) if gpu else ():
        if hasattr(sys.modules.get(name), "ndarray" if name in ("cupy", "mxnet") else "cuda"):
            found.update(read(sys.modules[name]))
    if "tf32" in found and os.environ.get("NVIDIA_TF32_OVERRIDE") == "0":
        found["tf32"] = "off"
    torch = sys.modules.get("torch")
    threads = torch.get_num_threads() if torch and hasattr(torch, "get_num_threads") else libraries.blas_threads()
    return dict(found, threads=threads) if threads else found
