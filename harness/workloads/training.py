"""A training step, or the forward pass alone, of any built-in network, in any framework."""

import time
from typing import Any, Callable, Dict, List, Sequence

from .. import frameworks
from ..models.layers import parameter_count
from ..protocol import Refusal, Skip
from ..settings import effective
from ..workload import Workload
from . import FRAMEWORKS
from .networks import NETWORKS
from .placement import placed

# Seeded weights give the same first loss up to the rounding of different kernels.
LOSS_TOLERANCES = {"float32": 1e-3, "float16": 1e-2, "bfloat16": 5e-2}


def _installed_framework() -> str:
    for name in FRAMEWORKS:
        if frameworks.is_installed(name):
            return name
    raise Refusal("the cell has none of {}. Add one with `packages` or --with".format(", ".join(FRAMEWORKS)))


def replicas_of(name: str, params: Dict[str, Any]) -> List[Any]:
    """One copy of the model for each GPU, or one for the CPU. Call `placed` and the framework's `prepare` first."""
    model = frameworks.load(params["framework"]).model
    assert model, "a framework with `model_order` provides `model` or `timed_by_program`"
    gpus = [None] if params["device"] == "cpu" else range(params["gpus"])
    return [model(_network(name, params), params, gpu) for gpu in gpus]


def _network(name: str, params: Dict[str, Any]) -> Any:
    network = NETWORKS[name](params["size"] == "small")
    return network._replace(batch_size=params["batch_size"] or network.batch_size)


class Team:
    """Replicas on several GPUs, which sum their gradients before each updates its own copy."""

    def __init__(self, replicas: Sequence[Any], summing: Callable[[], None]) -> None:
        self.replicas, self.summing = replicas, summing

    def infer(self) -> List[Any]:
        return [replica.infer() for replica in self.replicas]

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


def _options(params: Dict[str, Any]) -> List[str]:
    """What is asked for that not every framework has."""
    flags = [name for name in ("autocast", "compile") if params.get(name)]
    return flags + [value for value in (params["dtype"], params.get("mode")) if value in ("bfloat16", "inference")]


def build(name: str, params: Dict[str, Any]) -> Workload:
    chosen = _installed_framework() if params["framework"] == "auto" else params["framework"]
    # The framework is imported as late as possible: a benchmark may be skipped first, and ClPy must come before it.
    params = placed(dict(params, framework=chosen), lambda: frameworks.load(chosen).can_use_gpu())
    network, gpus = _network(name, params), params["gpus"]
    settings: Dict[str, Any] = {"model": "{}, {:,} parameters".format(network.summary, parameter_count(network))}
    settings.update(size=params["size"], batch_size=network.batch_size, data="synthetic", dtype=params["dtype"])
    settings.update(framework=chosen, device=params["device"])
    if params["device"] == "opencl":
        settings.update(frameworks.load(frameworks.array_provider("opencl")).open_device(params))
    elif params["device"] == "gpu":
        settings["gpus"] = gpus
    framework = frameworks.load(chosen)
    lacking = [option for option in _options(params) if option not in framework.options]
    if lacking:
        raise Skip("the {} model has no {}".format(chosen, " or ".join(lacking)))
    settings.update({name: True for name in _options(params) if name != "bfloat16"})
    if framework.timed_by_program:
        return framework.timed_by_program(network, params, settings)
    own_settings = framework.prepare(params)
    replicas = replicas_of(name, params)
    settings.update(effective(params["device"] != "cpu", own_settings))
    items, tolerance = network.batch_size * gpus, LOSS_TOLERANCES[params["dtype"]]
    if params.get("mode") == "inference":
        team = Team(replicas, lambda: None)
        return Workload(team.infer, settings, items, tolerance=tolerance, output=team.number)
    model = Team(replicas, framework.summing(replicas)) if gpus > 1 else replicas[0]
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

    return Workload(step, settings, items, repeatable=False, tolerance=tolerance, split=split, output=model.number)
