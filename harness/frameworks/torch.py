"""PyTorch."""

import json
import os
import tempfile
from typing import Any, Callable, List, Optional, Sequence

import torch

from ..kernels import Activity, from_chrome_trace
from ..models.layers import EPSILON, Layer
from ..models.replica import Function, Replica
from ..probes.driver import active_gpus
from ..protocol import Refusal, Skip
from .interface import CONVOLUTIONS, PRODUCTS, Device, Framework, Params, Settings, Stopwatch

LARGEST_FILLED, FOLDED_LENGTH = 2**22, 65521


def _used_gpus() -> List[int]:
    if not getattr(torch.version, "hip", None):
        return active_gpus()
    # On ROCm there is no NVIDIA driver to ask.
    holding_memory = {index for index in range(torch.cuda.device_count()) if torch.cuda.memory_reserved(index)}
    return sorted(holding_memory | {torch.cuda.current_device()})


def device() -> Optional[Device]:
    if not torch.cuda.is_initialized():
        return None
    indexes = _used_gpus()
    if not indexes:
        return None

    def synchronize() -> None:
        for index in indexes:
            torch.cuda.synchronize(index)

    stopwatch = None
    if indexes == [torch.cuda.current_device()]:
        first, last = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        stopwatch = Stopwatch(first.record, last.record, lambda: first.elapsed_time(last) / 1000)
    return Device(synchronize, lambda: sum(map(torch.cuda.max_memory_allocated, indexes)), stopwatch)


def _allows_tf32(backend: Any) -> Any:
    try:
        return getattr(backend, "allow_tf32", False)
    except RuntimeError:  # PyTorch refuses to read `allow_tf32` once the benchmark has set the newer `fp32_precision`
        return getattr(backend, "conv", backend).fp32_precision == "tf32"


def gpu_settings() -> Settings:
    if not torch.cuda.is_initialized():  # another framework is using the GPU
        return {}
    cudnn, workspace = torch.backends.cudnn, os.environ.get("CUDNN_CONV_WSCAP_DBG")
    return {
        "cudnn": bool(cudnn.enabled and cudnn.is_available()),
        "autotune": cudnn.benchmark,
        CONVOLUTIONS: _allows_tf32(cudnn),
        PRODUCTS: _allows_tf32(getattr(torch.backends.cuda, "matmul", None)),
        "workspace": "{} MiB".format(workspace) if workspace else "unlimited",
    }


def threads() -> Optional[int]:
    return int(torch.get_num_threads()) if hasattr(torch, "get_num_threads") else None


def _convertible(tensor: Any) -> Any:
    """In a type that NumPy has."""
    kind = str(tensor.dtype)
    if getattr(tensor, "is_quantized", False):
        return tensor.dequantize()
    if "complex32" in kind:
        return tensor.to(torch.complex64)
    if "bfloat" in kind or "float8" in kind:
        return tensor.float()
    return tensor.view(torch.uint8) if "float4" in kind or "bits" in kind else tensor


def _dense(tensor: Any) -> Any:
    """A sparse tensor that is too large to fill in is folded: each value is added at its position modulo a prime."""
    if tensor.numel() <= LARGEST_FILLED or getattr(tensor, "is_mkldnn", False):
        return tensor.to_dense()
    entries = (tensor if tensor.is_sparse else tensor.to_sparse_coo()).coalesce()
    values, places = entries.values(), torch.zeros_like(entries.indices()[0])
    for indexes, size in zip(entries.indices(), entries.shape):
        places = (places * size + indexes) % FOLDED_LENGTH
    return values.new_zeros((FOLDED_LENGTH, *values.shape[1:])).index_add_(0, places, values)


def to_numpy(value: Any) -> Any:
    if not isinstance(value, torch.Tensor):
        return None
    tensor = value.detach().cpu()
    if getattr(tensor, "is_nested", False):
        tensor = torch.cat([each.reshape(-1) for each in tensor.unbind()])
    tensor = _convertible(tensor)
    if tensor.layout != torch.strided:
        tensor = _dense(tensor)
    return (tensor.resolve_conj().resolve_neg() if hasattr(tensor, "resolve_conj") else tensor).numpy()


def trace(run: Callable[[], None]) -> Optional[List[Activity]]:
    """Its profiler sees every kernel in the process, on ROCm too."""
    if not torch.cuda.is_initialized() or not hasattr(torch, "profiler"):
        return None
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profiler:
        run()
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "trace.json")
        profiler.export_chrome_trace(path)
        with open(path, encoding="utf-8", errors="replace") as file:
            return from_chrome_trace(json.load(file))


def wrapped(function: Callable[..., Any], params: Params) -> Callable[..., Any]:
    """The function under autocast and the compiler, where the parameters ask for them."""
    if params.get("compile"):
        if not hasattr(torch, "compile"):
            raise Skip("PyTorch has no compiler before 2.0")
        function = torch.compile(function)
    if params.get("autocast"):
        if params["dtype"] == "float32":
            raise Skip('autocast needs dtype = "float16" or "bfloat16"')
        place = "cpu" if params["device"] == "cpu" else "cuda"
        function = torch.autocast(place, getattr(torch, params["dtype"]))(function)
    return function


def can_use_gpu() -> bool:
    return bool(torch.version.cuda)


def prepare(params: Params) -> Settings:
    if params["device"] == "cpu":
        return {}
    if not torch.cuda.is_available():
        raise Refusal("PyTorch {} cannot use the GPU. Install a build for this driver's CUDA".format(torch.__version__))
    torch.cuda.init()
    if params["dtype"] == "bfloat16" and torch.cuda.get_device_capability() < (8, 0):
        raise Skip("bfloat16 needs compute capability 8.0")
    if params["cudnn"] and not torch.backends.cudnn.is_available():
        raise Refusal("this PyTorch has no cuDNN. Install another build, or set cudnn = false")
    torch.backends.cudnn.enabled, torch.backends.cudnn.benchmark = params["cudnn"], params["autotune"]
    if params["workspace"]:  # PyTorch has no setting of its own, and cuDNN reads this one
        os.environ["CUDNN_CONV_WSCAP_DBG"] = str(params["workspace"])
    return {}


class Model(Replica):
    def placed(self, value: Any, dtype: Optional[str] = None) -> Any:
        tensor = torch.from_numpy(value).to("cpu" if self.gpu is None else "cuda:{}".format(self.gpu))
        return tensor.to(getattr(torch, dtype or self.dtype)) if value.dtype.kind == "f" else tensor

    def parameter(self, value: Any, dtype: Optional[str] = None) -> Any:
        self.parameters.append(torch.nn.Parameter(self.placed(value, dtype)))
        return self.parameters[-1]

    def convolution(self, layer: Layer) -> Function:
        weights, stride, pad = self.weights(layer), layer.stride, layer.pad
        return lambda x: torch.nn.functional.conv2d(x, *weights, stride=stride, padding=pad)

    def normalise(self, layer: Layer) -> Function:
        # cuDNN needs these in float32 whatever the data's type. Otherwise PyTorch would not use cuDNN here.
        scale, shift = (self.parameter(value, "float32") for value in self.values(layer))
        mean, variance = torch.zeros_like(scale), torch.ones_like(scale)
        training = self.params.get("mode") != "inference"
        return lambda x: torch.nn.functional.batch_norm(x, mean, variance, scale, shift, training, 0.1, EPSILON)

    def relu(self, layer: Layer) -> Any:
        return torch.nn.functional.relu

    def max_pool(self, layer: Layer) -> Function:
        return lambda x: torch.nn.functional.max_pool2d(x, layer.size, layer.stride, layer.pad)

    def mean_pool(self, layer: Layer) -> Function:
        return lambda x: torch.nn.functional.avg_pool2d(x, layer.size, layer.stride, layer.pad)

    def rows(self, layer: Layer) -> Function:
        return lambda x: x.reshape(-1, layer.shape[0])

    def dense(self, layer: Layer) -> Function:
        matrix, bias = self.weights(layer)
        return lambda x: torch.nn.functional.linear(x, matrix, bias)

    def embed(self, layer: Layer) -> Function:
        (table,) = self.weights(layer)
        return lambda x: torch.nn.functional.embedding(x, table)

    def lstm(self, layer: Layer) -> Function:
        width, depth = layer.shape[-1], layer.size
        values = [self.placed(value) for value in self.values(layer)]
        module = torch.nn.LSTM(width, width, depth, batch_first=True).to(values[0].device, values[0].dtype)
        names = [
            "{}_{}_l{}".format(kind, operand, level)
            for kind in ("weight", "bias")
            for level in range(depth)
            for operand in ("ih", "hh")
        ]
        module.load_state_dict(dict(zip(names, values)))
        self.parameters += [getattr(module, name) for name in names]
        return lambda x: module(x)[0]

    def joined(self, parts: List[Any]) -> Any:
        return torch.cat(parts, 1)

    def start(self, inputs: Any, labels: Any) -> None:
        self.inputs, self.labels = (
            self.placed(each.astype("int64") if each.dtype.kind == "i" else each) for each in (inputs, labels)
        )
        self.loss = torch.nn.functional.mse_loss if self.network.regression else torch.nn.functional.cross_entropy
        self.optimizer = torch.optim.SGD(self.parameters, lr=self.rate)
        self.batch_loss = wrapped(lambda: self.loss(self.run(self.inputs), self.labels), self.params)

    def infer(self) -> Any:
        with torch.no_grad():
            return self.batch_loss()

    def forward(self) -> Any:
        self.optimizer.zero_grad()
        return self.batch_loss()

    def backward(self, loss: Any) -> None:
        loss.backward()

    def update(self) -> None:
        self.optimizer.step()

    def number(self, loss: Any) -> float:
        return float(loss.item())


def summing(replicas: Sequence[Replica]) -> Callable[[], None]:
    import torch.cuda.nccl

    if not torch.cuda.nccl.is_available([replica.parameters[0].data for replica in replicas]):
        raise Refusal("this PyTorch has no NCCL. Install another build, or set gpus = 1")

    def run() -> None:
        for copies in zip(*(replica.parameters for replica in replicas)):
            torch.cuda.nccl.all_reduce([copy.grad for copy in copies])

    return run


FRAMEWORK = Framework(
    device=device,
    gpu_settings=gpu_settings,
    threads=threads,
    to_numpy=to_numpy,
    can_use_gpu=can_use_gpu,
    prepare=prepare,
    model=Model,
    summing=summing,
    trace=trace,
    options=("autocast", "bfloat16", "compile", "inference"),
)
