"""NCCL's all-reduce through CuPy or else PyTorch, over the GPUs of one process."""

from typing import Any, Callable, Dict

from ..frameworks import is_installed
from ..protocol import Refusal, Skip
from ..workload import Workload
from .placement import placed


def bus_bytes(size: int, gpus: int) -> float:
    """What each link carries in a ring, as nccl-tests counts it. It makes different numbers of GPUs comparable."""
    return size * 2 * (gpus - 1) / gpus


# Both reduce zeros, since any other number would overflow after some calls.
def with_cupy(gpus: int, size: int, dtype: str) -> Callable[[], None]:
    import cupy

    from ..frameworks.cupy import all_reducer

    arrays = []
    for index in range(gpus):
        with cupy.cuda.Device(index):
            arrays.append(cupy.zeros(size // cupy.dtype(dtype).itemsize, dtype))
    reduce = all_reducer(gpus)
    return lambda: reduce(arrays)


def with_torch(gpus: int, size: int, dtype: str) -> Callable[[], None]:
    import torch.cuda.nccl

    buffers = [torch.zeros(size, dtype=torch.uint8, device=index).view(getattr(torch, dtype)) for index in range(gpus)]
    if not torch.cuda.nccl.is_available(buffers):
        raise Refusal("this PyTorch has no NCCL. Install another build")
    return lambda: torch.cuda.nccl.all_reduce(buffers)


def build(name: str, params: Dict[str, Any]) -> Workload:
    gpus = params["gpus"]
    if gpus < 2:
        raise Skip("an all-reduce needs two GPUs or more")
    placed(dict(params, device="gpu"), lambda: True)
    count, unit = (params["kibibytes"], "KiB") if params["kibibytes"] else (params["mebibytes"], "MiB")
    size = count * (2**10 if unit == "KiB" else 2**20)
    reducer = with_torch if is_installed("torch") and not is_installed("cupy") else with_cupy
    settings = {"gpus": gpus, "buffer": "{} {}".format(count, unit), "dtype": params["dtype"]}
    call = reducer(gpus, size, params["dtype"])
    return Workload(call, settings, bus_bytes(size, gpus) / 1e9, rate_unit="GB/s of bus bandwidth")
