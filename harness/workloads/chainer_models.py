"""The three networks of apache/mxnet pull request 14884, each with a batch of synthetic data."""

from typing import Any, Callable, Dict, NamedTuple, Optional

import chainer
import chainer.functions as F
import chainer.links as L
import numpy

Layer = Callable[[Any], Any]


class Task(NamedTuple):
    model: Any
    inputs: Any
    labels: Any
    summary: str


class Network(chainer.ChainList):  # type: ignore[misc]
    """Owns the weights of a forward function."""

    run: Layer

    def add(self, link: Any) -> Any:
        self.add_link(link)
        return link

    def __call__(self, inputs: Any) -> Any:
        return self.run(inputs)


def _floats(*shape: int) -> Any:
    return numpy.random.uniform(-1, 1, shape).astype(numpy.float32)


def _integers(limit: int, *shape: int) -> Any:
    return numpy.random.randint(0, limit, shape).astype(numpy.int32)


def _convolution(network: Network, inputs: int, outputs: int, size: int, stride: int = 1) -> Layer:
    weights = chainer.initializers.HeNormal()
    convolve = network.add(L.Convolution2D(inputs, outputs, size, stride, size // 2, nobias=True, initialW=weights))
    normalise = network.add(L.BatchNormalization(outputs))
    return lambda x: normalise(convolve(x))


def _bottleneck(network: Network, inputs: int, width: int, stride: int) -> Layer:
    narrow = _convolution(network, inputs, width, 1, stride)
    middle = _convolution(network, width, width, 3)
    widen = _convolution(network, width, 4 * width, 1)
    project = _convolution(network, inputs, 4 * width, 1, stride) if inputs != 4 * width else None
    return lambda x: F.relu(widen(F.relu(middle(F.relu(narrow(x))))) + (project(x) if project else x))


def resnet50(small: bool, batch_size: Optional[int]) -> Task:
    width, pixels, classes, batch = (2, 32, 10, 4) if small else (64, 224, 1000, 32)
    network = Network()
    stem = _convolution(network, 3, width, 7, 2)
    blocks, channels = [], width
    # All 50 layers at width 2 would still take 70 ms, nearly all of it in Python.
    depths = (1, 1, 1, 1) if small else (3, 4, 6, 3)
    for stage, count in enumerate(depths):
        for index in range(count):
            blocks.append(_bottleneck(network, channels, width << stage, 2 if stage and not index else 1))
            channels = 4 * width << stage
    classify = network.add(L.Linear(channels, classes))

    def run(x: Any) -> Any:
        x = F.max_pooling_2d(F.relu(stem(x)), 3, 2, 1, cover_all=False)
        for block in blocks:
            x = block(x)
        return classify(F.average_pooling_2d(x, x.shape[2]))

    network.run = run
    batch = batch_size or batch
    summary = "{} bottleneck blocks, width {}, {} px, {} classes".format(sum(depths), width, pixels, classes)
    return Task(network, _floats(batch, 3, pixels, pixels), _integers(classes, batch), summary)


def lstm(small: bool, batch_size: Optional[int]) -> Task:
    width, words, steps, batch = (64, 500, 8, 8) if small else (650, 10000, 35, 32)
    network = Network()
    embed = network.add(L.EmbedID(words, width))
    recur = network.add(L.NStepLSTM(2, width, width, 0.0))
    decode = network.add(L.Linear(width, words))

    def run(x: Any) -> Any:
        return decode(F.concat(recur(None, None, list(F.separate(embed(x))))[2], axis=0))

    network.run = run
    batch = batch_size or batch
    summary = "LSTM 2 x {}, vocabulary {:,}, {} words a sample".format(width, words, steps)
    return Task(network, _integers(words, batch, steps), _integers(words, batch * steps), summary)


def mlp(small: bool, batch_size: Optional[int]) -> Task:
    features = 196 if small else 784
    network = Network()
    first, second, third = (network.add(L.Linear(inputs, 64)) for inputs in (features, 64, 64))
    network.run = lambda x: third(F.relu(second(F.relu(first(x)))))
    batch = batch_size or 64
    summary = "3 dense layers of 64, {} inputs".format(features)
    return Task(network, _floats(batch, features), _integers(64, batch), summary)


MODELS: Dict[str, Callable[[bool, Optional[int]], Task]] = {"resnet50": resnet50, "lstm": lstm, "mlp": mlp}
