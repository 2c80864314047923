"""MXNet 1.x, through NDArray and autograd."""

import os
from typing import Any, Callable, Dict, List, Sequence

import mxnet
import numpy
from mxnet import nd

from ..models.layers import EPSILON, Layer
from ..models.replica import Function, Replica
from ..probes.driver import active_gpus
from ..protocol import Refusal, Skip
from .interface import CONVOLUTIONS, Device, Framework, Params, Settings

DEFAULT_WORKSPACE = 1024


def device() -> Device:
    """MXNet queues its work on the CPU too, so there is always something to wait for."""
    return Device(nd.waitall, gpu=bool(active_gpus()))


def gpu_settings() -> Settings:
    return {"autotune": os.environ.get("MXNET_CUDNN_AUTOTUNE_DEFAULT") != "0", CONVOLUTIONS: True}


def can_use_gpu() -> bool:
    return bool(mxnet.context.num_gpus())


def _built_with(feature: str) -> bool:
    """MXNet before 1.5 cannot list its features, but all of its GPU wheels had cuDNN and NCCL."""
    return not hasattr(mxnet, "runtime") or bool(mxnet.runtime.Features().is_enabled(feature))


def prepare(params: Params) -> Settings:
    if params["device"] == "cpu":
        if params["dtype"] == "float16":
            raise Skip("MXNet has no float16 on the CPU")
        return {}
    if not can_use_gpu():
        raise Refusal("this MXNet cannot use the GPU. Give the cell a `cuda` version, which picks its wheel")
    if params["cudnn"] and not _built_with("CUDNN"):
        raise Refusal("this MXNet has no cuDNN. Install another build, or set cudnn = false")
    # These are passed to each operator, so they cannot be read back from MXNet.
    workspace = "{} MiB".format(params["workspace"] or DEFAULT_WORKSPACE)
    return {"cudnn": params["cudnn"], "autotune": params["autotune"], "workspace": workspace}


class Model(Replica):
    def placed(self, value: Any) -> Any:
        return nd.array(value, mxnet.cpu() if self.gpu is None else mxnet.gpu(self.gpu), value.dtype)

    def parameter(self, value: Any) -> Any:
        self.parameters.append(self.placed(value))
        self.parameters[-1].attach_grad()
        return self.parameters[-1]

    def window(self, layer: Layer) -> Dict[str, Any]:
        """MXNet parses every option at every call, so options at their default are left out."""
        options: Dict[str, Any] = {"kernel": (layer.size, layer.size), "stride": (layer.stride, layer.stride)}
        if layer.pad:
            options["pad"] = (layer.pad, layer.pad)
        if self.gpu is not None and not self.params["cudnn"]:
            options["cudnn_off"] = True
        return options

    def convolution(self, layer: Layer) -> Function:
        weights = self.weights(layer)
        options = dict(self.window(layer), num_filter=layer.shape[0])
        if len(weights) == 1:
            options["no_bias"] = True
        if self.params["cudnn"]:
            options["cudnn_tune"] = "limited_workspace" if self.params["autotune"] else "off"
        if self.params["workspace"]:
            options["workspace"] = self.params["workspace"]
        return lambda x: nd.Convolution(x, *weights, **options)

    def normalise(self, layer: Layer) -> Function:
        scale, shift = (self.parameter(value.astype("float32")) for value in self.values(layer))
        mean, variance, off = nd.zeros_like(scale), nd.ones_like(scale), not self.params["cudnn"]
        return lambda x: nd.BatchNorm(x, scale, shift, mean, variance, eps=EPSILON, fix_gamma=False, cudnn_off=off)

    def relu(self, layer: Layer) -> Function:
        return lambda x: nd.Activation(x, act_type="relu")

    def max_pool(self, layer: Layer) -> Function:
        options = self.window(layer)
        return lambda x: nd.Pooling(x, pool_type="max", **options)

    def mean_pool(self, layer: Layer) -> Function:
        options = self.window(layer)
        return lambda x: nd.Pooling(x, pool_type="avg", **options)

    def rows(self, layer: Layer) -> Function:
        return lambda x: nd.reshape(x, shape=(-1, layer.shape[0]))

    def dense(self, layer: Layer) -> Function:
        (matrix, bias), width = self.weights(layer), layer.shape[0]
        return lambda x: nd.FullyConnected(x, matrix, bias, num_hidden=width)

    def embed(self, layer: Layer) -> Function:
        (table,) = self.weights(layer)
        words, width = table.shape
        return lambda x: nd.Embedding(x, table, input_dim=words, output_dim=width, dtype=self.params["dtype"])

    def lstm(self, layer: Layer) -> Function:
        if self.gpu is not None and not self.params["cudnn"]:
            raise Skip("MXNet's LSTM cannot run on a GPU without cuDNN")
        packed = self.parameter(numpy.concatenate([value.ravel() for value in self.values(layer)]))
        width, depth = layer.shape[-1], layer.size
        zeros = self.placed(numpy.zeros((depth, self.network.batch_size, width), self.params["dtype"]))
        options = {"state_size": width, "num_layers": depth, "mode": "lstm"}
        return lambda x: nd.RNN(x.swapaxes(0, 1), packed, zeros, zeros, **options).swapaxes(0, 1)

    def joined(self, parts: List[Any]) -> Any:
        return nd.concat(*parts, dim=1)

    def start(self, inputs: Any, labels: Any) -> None:
        self.inputs, self.labels = self.placed(inputs), self.placed(labels)

    def forward(self) -> Any:
        with mxnet.autograd.record():
            outputs = self.run(self.inputs)
            if self.network.regression:
                return nd.mean(nd.square(outputs - self.labels))
            return -nd.mean(nd.pick(nd.log_softmax(outputs), self.labels))

    def backward(self, loss: Any) -> None:
        loss.backward()

    def update(self) -> None:
        for parameter in self.parameters:
            nd.sgd_update(parameter, parameter.grad, lr=self.rate, out=parameter)

    def number(self, loss: Any) -> float:
        return float(loss.asscalar())


def summing(replicas: Sequence[Replica]) -> Callable[[], None]:
    if not _built_with("NCCL"):
        raise Refusal("this MXNet has no NCCL. Install another build, or set gpus = 1")
    store = mxnet.kvstore.create("nccl")
    gradients = [[copy.grad for copy in copies] for copies in zip(*(replica.parameters for replica in replicas))]
    keys = list(range(len(gradients)))
    store.init(keys, [copies[0] for copies in gradients])

    def run() -> None:
        store.push(keys, gradients)
        store.pull(keys, gradients)

    return run


FRAMEWORK = Framework(
    device=device, gpu_settings=gpu_settings, can_use_gpu=can_use_gpu, prepare=prepare, model=Model, summing=summing
)
