"""The built-in benchmarks. This catalogue imports no framework, so the host can read it too."""

import importlib
from typing import Any, Dict, NamedTuple, Tuple

from ..workload import Workload


class Parameter(NamedTuple):
    default: Any
    # The allowed values. Without any, the value is of type `kind`.
    choices: Tuple[Any, ...] = ()
    kind: type = int


class Builtin(NamedTuple):
    module: str
    summary: str
    parameters: Dict[str, Parameter]


MODEL = {
    "framework": Parameter("chainer", ("chainer",)),
    "device": Parameter("auto", ("auto", "cpu", "gpu")),
    "size": Parameter(None, ("full", "small")),
    "batch_size": Parameter(None),
    "cudnn": Parameter(True, (True, False)),
    "autotune": Parameter(False, (True, False)),
}

BUILTINS = {
    "resnet50": Builtin("training", "A training step of ResNet-50", MODEL),
    "lstm": Builtin("training", "A training step of a two-layer LSTM language model", MODEL),
    "mlp": Builtin("training", "A training step of three dense layers of 64", MODEL),
    "nvrtc_compile": Builtin("nvrtc", "Compiling a small kernel with NVRTC", {"arch": Parameter(None, kind=str)}),
    "python_loop": Builtin("interpreter", "Integer and dictionary work in pure Python", {}),
}


def load(benchmark: Dict[str, Any]) -> Workload:
    builtin = BUILTINS[benchmark["target"]]
    params = {key: benchmark["params"].get(key, parameter.default) for key, parameter in builtin.parameters.items()}
    module = importlib.import_module("." + builtin.module, __name__)
    workload: Workload = module.build(benchmark["target"], params)
    return workload
