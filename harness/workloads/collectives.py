"""NCCL's all-reduce through CuPy, over the GPUs of one process."""

from typing import Any, Dict

from ..protocol import Skip
from ..workload import Workload
from .placement import placed


def bus_bytes(size: int, gpus: int) -> float:
    """What each link carries in a ring, as nccl-tests counts it. It makes different numbers of GPUs comparable."""
    return size * 2 * (gpus - 1) / gpus


def build(name: str, params: Dict[str, Any]) -> Workload:
    gpus = params["gpus"]
    if gpus < 2:
        raise Skip("an all-reduce needs two GPUs or more")
    placed(dict(params, device="gpu"), lambda: True)
    import cupy

    from ..frameworks.cupy import all_reducer

    size, arrays = params["mebibytes"] * 2**20, []
    for index in range(gpus):
        with cupy.cuda.Device(index):
            # Zeros, since any other number would overflow after some calls.
            arrays.append(cupy.zeros(size // cupy.dtype(params["dtype"]).itemsize, params["dtype"]))
    reduce = all_reducer(gpus)
    settings = {"gpus": gpus, "buffer": "{} MiB".format(params["mebibytes"]), "dtype": params["dtype"]}
    return Workload(lambda: reduce(arrays), settings, bus_bytes(size, gpus) / 1e9, rate_unit="GB/s of bus bandwidth")
