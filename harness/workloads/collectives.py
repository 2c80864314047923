"""NCCL's all-reduce through CuPy, over the GPUs of one process."""

from typing import Any, Callable, Dict, Sequence

from ..protocol import Refusal, Skip
from ..workload import Workload
from .placement import placed


def all_reducer(gpus: int) -> Callable[[Sequence[Any]], None]:
    """A function that leaves in each GPU's array the sum of them all."""
    import cupy
    from cupy.cuda import nccl

    if not hasattr(nccl, "NcclCommunicator"):
        raise Refusal("CuPy cannot load NCCL. Give the cell an `nccl` version")
    if not hasattr(nccl.NcclCommunicator, "initAll"):
        raise Skip("this CuPy is too old to drive several GPUs from one process")
    communicators = nccl.NcclCommunicator.initAll(list(range(gpus)))
    kinds = {"float32": nccl.NCCL_FLOAT32, "float16": nccl.NCCL_FLOAT16}

    def reduce(arrays: Sequence[Any]) -> None:
        nccl.groupStart()
        for communicator, array in zip(communicators, arrays):
            with array.device:
                place, kind = array.data.ptr, kinds[array.dtype.name]
                communicator.allReduce(place, place, array.size, kind, nccl.NCCL_SUM, cupy.cuda.Stream.null.ptr)
        nccl.groupEnd()

    return reduce


def bus_bytes(size: int, gpus: int) -> float:
    """What each link carries in a ring, as nccl-tests counts it. It makes different numbers of GPUs comparable."""
    return size * 2 * (gpus - 1) / gpus


def build(name: str, params: Dict[str, Any]) -> Workload:
    gpus = params["gpus"]
    if gpus < 2:
        raise Skip("an all-reduce needs two GPUs or more")
    placed(dict(params, device="gpu"), lambda: True)
    import cupy

    size, arrays = params["mebibytes"] * 2**20, []
    for index in range(gpus):
        with cupy.cuda.Device(index):
            # Zeros, since any other number would overflow after some calls.
            arrays.append(cupy.zeros(size // cupy.dtype(params["dtype"]).itemsize, params["dtype"]))
    reduce = all_reducer(gpus)
    settings = {"gpus": gpus, "buffer": "{} MiB".format(params["mebibytes"]), "dtype": params["dtype"]}
    return Workload(lambda: reduce(arrays), settings, bus_bytes(size, gpus) / 1e9, rate_unit="GB/s of bus bandwidth")
