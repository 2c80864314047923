"""Where a built-in runs. Asked for a GPU, it gets one or does not run."""

from typing import Any, Callable, Dict

from ..devices import count_gpus
from ..protocol import Skip


def placed(params: Dict[str, Any], can_use_gpu: Callable[[], bool]) -> Dict[str, Any]:
    """The parameters, with `device`, `size` and `cudnn` decided."""
    device, gpus = params["device"], params.get("gpus", 1)
    needs_gpu = "cudnn = true" if params.get("cudnn") else "gpus = {}".format(gpus) if gpus > 1 else None
    if device == "auto":
        device = "gpu" if needs_gpu or (count_gpus() and can_use_gpu()) else "cpu"
    if device != "gpu" and needs_gpu:
        raise Skip('{} needs device = "gpu"'.format(needs_gpu))
    if device == "gpu" and count_gpus() < gpus:
        raise Skip("needs {} GPUs, and has {}".format(gpus, count_gpus()) if count_gpus() else "no GPU")
    size = params.get("size") or ("small" if device == "cpu" else "full")
    return dict(params, device=device, size=size, cudnn=device == "gpu" and params.get("cudnn") is not False)
