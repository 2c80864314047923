"""The built-in benchmarks. This catalogue imports no framework, so the host can read it too."""

import contextlib
import importlib
from typing import Any, Dict, NamedTuple, Tuple

from .. import frameworks
from ..workload import Workload


class Parameter(NamedTuple):
    default: Any
    # The allowed values. Without any, the value is of type `kind`.
    choices: Tuple[Any, ...] = ()
    kind: type = int
    # For text: a regex that it must fit, and an example.
    form: Tuple[str, str] = (".+", "")


class Builtin(NamedTuple):
    module: str
    summary: str
    parameters: Dict[str, Parameter]


# `framework = "auto"` takes the first of these that is installed.
FRAMEWORKS = tuple(row.name for row in frameworks.with_models() if not row.is_program)

SIZE = {"size": Parameter(None, ("full", "small"))}
DTYPE = {"dtype": Parameter("float32", ("float32", "float16"))}
PLACE = {"device": Parameter("auto", ("auto", "cpu", "gpu")), **SIZE}
TUNING = {"autotune": Parameter(False, (True, False)), "workspace": Parameter(None)}
SHAPE = Parameter(None, kind=str, form=(r"([1-9]\d*) ?[x×] ?([1-9]\d*) ?[x×] ?([1-9]\d*)", "32x650x2600"))
ARRAY = {**PLACE, **DTYPE}
TENSOR = {**PLACE, "dtype": Parameter("float32", ("float32", "float16", "bfloat16"))}
STEP = {
    "mode": Parameter("train", ("train", "inference")),
    "autocast": Parameter(False, (True, False)),
    "compile": Parameter(False, (True, False)),
}
BATCH = {"batch_size": Parameter(None)}
MESSAGE = {"mebibytes": Parameter(128), "kibibytes": Parameter(None)}
MODEL = {
    "framework": Parameter("auto", ("auto", *(row.name for row in frameworks.with_models()))),
    **TENSOR,
    "device": Parameter("auto", ("auto", "cpu", "gpu", "opencl")),
    **BATCH,
    "cudnn": Parameter(None, (True, False)),
    **TUNING,
    "gpus": Parameter(1),
    **STEP,
}

MODELS = {
    "alexnet": "AlexNet",
    "overfeat": "OverFeat",
    "vgg_a": "VGG-A",
    "googlenet": "GoogLeNet",
    "googlenetbn": "GoogLeNet with batch normalisation",
    "nin": "Network in Network",
    "resnet50": "ResNet-50",
    "lstm": "a two-layer LSTM language model",
    "word2vec": "skip-gram word2vec",
    "mlp": "three dense layers of 64",
    "linear_regression": "a linear regression on two inputs",
}

BUILTINS = {
    **{name: Builtin("training", "A training step of " + model, MODEL) for name, model in MODELS.items()},
    "transformer": Builtin("transformer", "A training step of GPT-2, in PyTorch", {**TENSOR, **BATCH, **STEP}),
    "decode": Builtin("transformer", "GPT-2 decoding from a key-value cache, in PyTorch", {**TENSOR, **BATCH}),
    "compile_time": Builtin("transformer", "torch.compile on one transformer layer, with no cache", TENSOR),
    "attention": Builtin("operators", "Causal attention, in PyTorch", {**TENSOR, **STEP}),
    "conv2d": Builtin("operators", "A 2D convolution by cuDNN, in PyTorch", {**TENSOR, **STEP, **TUNING}),
    "conv3d": Builtin("operators", "A 3D convolution by cuDNN, in PyTorch", {**TENSOR, **STEP, **TUNING}),
    "gemm": Builtin("operators", "A large matrix product by cuBLAS, in PyTorch", {**TENSOR, "shape": SHAPE}),
    "fft2": Builtin("operators", "A batch of 2D transforms by cuFFT, in PyTorch", PLACE),
    "elementwise": Builtin("arrays", "Three elementwise kernels", ARRAY),
    "reduction": Builtin("arrays", "The sum of an array", ARRAY),
    "sort": Builtin("arrays", "Sorting an array", ARRAY),
    "launch_latency": Builtin("arrays", "A kernel on one element", ARRAY),
    "matmul_lstm": Builtin("arrays", "The matrix product 32 x 650 x 2600", ARRAY),
    "matmul": Builtin("arrays", "A matrix product", {**ARRAY, "shape": SHAPE}),
    "fft": Builtin("arrays", "A complex FFT", PLACE),
    "memory_pool": Builtin("arrays", "Taking and freeing large blocks", PLACE),
    "copy_to_device": Builtin("arrays", "A copy from the host to the GPU", {**SIZE, **DTYPE}),
    "copy_to_host": Builtin("arrays", "A copy from the GPU to the host", {**SIZE, **DTYPE}),
    "cudnn_convolution": Builtin("arrays", "A convolution by cuDNN, through CuPy", {**SIZE, **DTYPE, **TUNING}),
    "allreduce": Builtin(
        "collectives", "NCCL's all-reduce, through CuPy or PyTorch", {"gpus": Parameter(2), **MESSAGE, **DTYPE}
    ),
    "import_time": Builtin("arrays", "Importing CuPy, NumPy or another module", {"module": Parameter(None, kind=str)}),
    "nvrtc_compile": Builtin("nvrtc", "Compiling a small kernel with NVRTC", {"arch": Parameter(None, kind=str)}),
    "python_loop": Builtin("interpreter", "Integer and dictionary work in pure Python", {}),
}


def load(benchmark: Dict[str, Any]) -> Workload:
    builtin = BUILTINS[benchmark["target"]]
    params = {key: benchmark["params"].get(key, parameter.default) for key, parameter in builtin.parameters.items()}
    module = importlib.import_module("." + builtin.module, __name__)
    workload: Workload = module.build(benchmark["target"], params)
    return workload


def preload(benchmark: Dict[str, Any]) -> None:
    """Import a model's framework, where it is named, so that the models forked from this process share that."""
    params = benchmark["params"]
    # On OpenCL, ClPy must be imported before the framework.
    if params.get("framework") in FRAMEWORKS and params.get("device") != "opencl":
        with contextlib.suppress(Exception):  # `load` reports it, unless it has a reason to skip the benchmark
            frameworks.load(params["framework"])
