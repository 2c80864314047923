"""Chainer 2 to 7, on NumPy, CuPy or ClPy. The last two provide its device."""

from typing import Any, Callable, List, Optional, Sequence

import chainer
import chainer.functions as F
import numpy

from ..models.layers import EPSILON, Layer, Network
from ..models.replica import Function, Replica
from ..protocol import Refusal, Skip
from . import as_array, is_installed
from .interface import Framework, Params, Settings, package_of


def gpu_settings() -> Settings:
    cudnn = bool(chainer.cuda.cudnn_enabled and chainer.config.use_cudnn != "never")
    workspace = "{} MiB".format(chainer.cuda.get_max_workspace_size() >> 20) if cudnn else None
    return {"cudnn": cudnn, "autotune": getattr(chainer.config, "autotune", False), "workspace": workspace}


def to_numpy(value: Any) -> Any:
    """A Variable wraps an array of NumPy, CuPy or ClPy."""
    return as_array(value.data) if package_of(value) == "chainer" and hasattr(value, "creator") else None


def can_use_gpu() -> bool:
    return is_installed("cupy")


def prepare(params: Params) -> Settings:
    """Refuse where Chainer would silently fall back to NumPy or its own kernels, which would make the label false."""
    if params["device"] == "cpu":
        return {}
    try:
        chainer.cuda.check_cuda_available()
    except RuntimeError as error:
        raise Refusal("Chainer cannot use CuPy: {}".format(" ".join(str(error).split()))) from None
    if params["cudnn"] and not chainer.cuda.cudnn_enabled:
        raise Refusal("Chainer cannot use cuDNN. Add a cuDNN that this CuPy supports, or set cudnn = false")
    if hasattr(chainer.global_config, "autotune"):
        chainer.global_config.autotune = params["autotune"]
    elif params["autotune"]:
        raise Skip("Chainer has no autotuner before 3.1")
    chainer.global_config.use_cudnn = "auto" if params["cudnn"] else "never"
    if params["workspace"] and params["cudnn"]:
        chainer.cuda.set_max_workspace_size(params["workspace"] * 2**20)
    return {}


class Model(Replica):
    def __init__(self, network: Network, params: Params, gpu: Optional[int]) -> None:
        self.link = chainer.Link()
        super().__init__(network, params, gpu)

    def placed(self, value: Any) -> Any:
        return value if self.gpu is None else chainer.cuda.to_gpu(value, self.gpu)

    def parameter(self, value: Any) -> Any:
        name = "w{}".format(len(self.parameters))
        self.link.add_param(name, value.shape, value.dtype, chainer.initializers.Zero(value.dtype))
        self.parameters.append(getattr(self.link, name))
        self.parameters[-1].data[...] = value
        return self.parameters[-1]

    def convolution(self, layer: Layer) -> Function:
        weights, stride, pad = self.weights(layer), layer.stride, layer.pad
        return lambda x: F.convolution_2d(x, *weights, stride=stride, pad=pad)

    def normalise(self, layer: Layer) -> Function:
        scale, shift = self.weights(layer)
        mean, variance = (self.placed(numpy.full(scale.shape, start, scale.dtype)) for start in (0, 1))
        return lambda x: F.batch_normalization(x, scale, shift, eps=EPSILON, running_mean=mean, running_var=variance)

    def relu(self, layer: Layer) -> Any:
        return F.relu

    def max_pool(self, layer: Layer) -> Function:
        # Chainer's default, cover_all=True, rounds the output's size up and does not use cuDNN.
        return lambda x: F.max_pooling_2d(x, layer.size, layer.stride, layer.pad, cover_all=False)

    def mean_pool(self, layer: Layer) -> Function:
        return lambda x: F.average_pooling_2d(x, layer.size, layer.stride, layer.pad)

    def rows(self, layer: Layer) -> Function:
        return lambda x: F.reshape(x, (-1, layer.shape[0]))

    def dense(self, layer: Layer) -> Function:
        matrix, bias = self.weights(layer)
        return lambda x: F.linear(x, matrix, bias)

    def embed(self, layer: Layer) -> Function:
        (table,) = self.weights(layer)
        return lambda x: F.embed_id(x, table)

    def lstm(self, layer: Layer) -> Function:
        gates = [self.parameter(gate) for value in self.values(layer) for gate in numpy.split(value, 4)]
        levels = [gates[start : start + 8] for start in range(0, len(gates), 8)]
        depth, matrices, biases = layer.size, levels[: layer.size], levels[layer.size :]
        zeros = self.placed(numpy.zeros((depth, self.network.batch_size, layer.shape[-1]), self.params["dtype"]))

        def run(x: Any) -> Any:
            state = chainer.Variable(zeros), chainer.Variable(zeros)
            return F.stack(F.n_step_lstm(depth, 0.0, *state, matrices, biases, F.separate(x, 1))[2], 1)

        return run

    def joined(self, parts: List[Any]) -> Any:
        return F.concat(parts, 1)

    def start(self, inputs: Any, labels: Any) -> None:
        if self.gpu is not None:
            self.link.to_gpu(self.gpu)
        self.inputs, self.labels = self.placed(inputs), self.placed(labels)
        self.loss = F.mean_squared_error if self.network.regression else F.softmax_cross_entropy
        self.optimizer = chainer.optimizers.SGD(lr=self.rate)
        self.optimizer.setup(self.link)

    def forward(self) -> Any:
        self.link.cleargrads()
        return self.loss(self.run(self.inputs), self.labels)

    def backward(self, loss: Any) -> None:
        loss.backward()

    def update(self) -> None:
        self.optimizer.update()

    def number(self, loss: Any) -> float:
        return float(chainer.cuda.to_cpu(numpy.asarray(loss.data) if self.gpu is None else loss.data))


def summing(replicas: Sequence[Replica]) -> Callable[[], None]:
    from .cupy import all_reducer

    reduce = all_reducer(len(replicas))

    def run() -> None:
        for copies in zip(*(replica.parameters for replica in replicas)):
            for copy in copies:
                if not copy.grad.flags.c_contiguous:
                    copy.grad = copy.grad.copy()
            reduce([copy.grad for copy in copies])

    return run


FRAMEWORK = Framework(
    gpu_settings=gpu_settings, to_numpy=to_numpy, can_use_gpu=can_use_gpu, prepare=prepare, model=Model, summing=summing
)
