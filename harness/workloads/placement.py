"""Decides where a built-in runs. One that asks for a GPU is skipped if there is none."""

from typing import Any, Callable, Dict

from ..devices import count_gpus
from ..protocol import Skip


def placed(params: Dict[str, Any], can_use_gpu: Callable[[], bool]) -> Dict[str, Any]:
    """The parameters, with `device`, `size` and `cudnn` decided."""
    device, gpus = params["device"], params.get("gpus", 1)
    needs_gpu = None  # the parameter that requires a GPU, if any does
    if params.get("cudnn"):
        needs_gpu = "cudnn = true"
    elif gpus > 1:
        needs_gpu = "gpus = {}".format(gpus)
    if device == "auto":
        device = "gpu" if needs_gpu or (count_gpus() and can_use_gpu()) else "cpu"
    if device != "gpu" and needs_gpu:
        raise Skip('{} needs device = "gpu"'.format(needs_gpu))
    if device == "gpu" and count_gpus() < gpus:
        raise Skip("needs {} GPUs, and has {}".format(gpus, count_gpus()) if count_gpus() else "no GPU")
    size = params.get("size") or ("small" if device == "cpu" else "full")
    return dict(params, device=device, size=size, cudnn=device == "gpu" and params.get("cudnn") is not False)
