"""A training step of any built-in network, in any framework."""

import importlib
import importlib.util
import time
from typing import Any, Callable, Dict, List, Sequence

from ..probes import opencl
from ..protocol import Refusal, Skip
from ..settings import effective
from ..workload import Workload
from . import FRAMEWORKS
from .layers import parameter_count
from .networks import NETWORKS
from .placement import placed

# Seeded weights give the same first loss up to the rounding of different kernels.
LOSS_TOLERANCES = {"float32": 1e-3, "float16": 1e-2}


def _installed_framework() -> str:
    for name in FRAMEWORKS:
        if importlib.util.find_spec(name):
            return name
    raise Refusal("the cell has none of {}. Add one with `packages` or --with".format(", ".join(FRAMEWORKS)))


def _adapter(framework: str) -> Any:
    return importlib.import_module(".on_" + framework, __package__)


def _use_clpy(framework: str, dtype: str) -> str:
    """Importing ClPy puts it in CuPy's place, so that comes before Chainer. Returns the device's name."""
    if framework != "chainer" or dtype != "float32":
        raise Skip("ClPy serves only Chainer, in float32")
    if not importlib.util.find_spec("clpy"):
        raise Skip("ClPy is not installed in this cell")
    importlib.import_module("clpy")
    return opencl.first_device()


def replicas_of(name: str, params: Dict[str, Any]) -> List[Any]:
    """`params` are placed, and their framework is prepared."""
    gpus = [None] if params["device"] == "cpu" else range(params["gpus"])
    return [_adapter(params["framework"]).Model(_network(name, params), params, gpu) for gpu in gpus]


def _network(name: str, params: Dict[str, Any]) -> Any:
    network = NETWORKS[name](params["size"] == "small")
    return network._replace(batch_size=params["batch_size"] or network.batch_size)


class Team:
    """Replicas on several GPUs, which sum their gradients before each updates its own copy."""

    def __init__(self, replicas: Sequence[Any], summing: Callable[[], None]) -> None:
        self.replicas, self.summing = replicas, summing

    def forward(self) -> List[Any]:
        return [replica.forward() for replica in self.replicas]

    def backward(self, losses: List[Any]) -> None:
        for replica, loss in zip(self.replicas, losses):
            replica.backward(loss)
        self.summing()

    def update(self) -> None:
        for replica in self.replicas:
            replica.update()

    def number(self, losses: List[Any]) -> float:
        return float(sum(replica.number(loss) for replica, loss in zip(self.replicas, losses))) / len(losses)


def build(name: str, params: Dict[str, Any]) -> Workload:
    framework = _installed_framework() if params["framework"] == "auto" else params["framework"]
    params = placed(
        dict(params, framework=framework), lambda: framework == "caffe" or _adapter(framework).can_use_gpu()
    )
    network, gpus = _network(name, params), params["gpus"]
    settings = {"model": "{}, {:,} parameters".format(network.summary, parameter_count(network))}
    settings.update(size=params["size"], batch_size=network.batch_size, data="synthetic", dtype=params["dtype"])
    settings.update(framework=framework, device=params["device"])
    if params["device"] == "opencl":
        settings["opencl"] = _use_clpy(framework, params["dtype"])
    elif params["device"] == "gpu":
        settings["gpus"] = gpus
    adapter = _adapter(framework)
    if framework == "caffe":
        workload: Workload = adapter.build(network, params, settings)
        return workload
    own_settings = adapter.prepare(params)
    replicas = replicas_of(name, params)
    model = Team(replicas, adapter.summing(replicas)) if gpus > 1 else replicas[0]
    forward, backward, update = model.forward, model.backward, model.update

    def step() -> Any:
        loss = forward()
        backward(loss)
        update()
        return loss

    def split(wait: Callable[[], None]) -> Dict[str, float]:
        start = time.perf_counter()
        loss = forward()
        wait()
        middle = time.perf_counter()
        backward(loss)
        wait()
        end = time.perf_counter()
        update()
        wait()
        return {"forward": middle - start, "backward": end - middle}

    return Workload(
        step,
        {**settings, **effective(params["device"] != "cpu", own_settings)},
        items=network.batch_size * gpus,
        repeatable=False,
        tolerance=LOSS_TOLERANCES[params["dtype"]],
        split=split,
        output=model.number,
    )
