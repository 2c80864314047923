"""A network as data, which every framework's model reads."""

from typing import Any, Iterator, List, NamedTuple, Sequence, Tuple

Shape = Tuple[int, ...]

# For batch normalisation. It is above the smallest value that cuDNN accepts.
EPSILON = 2e-5


class Weight(NamedTuple):
    shape: Shape
    # Its values are uniform within `spread` of `centre`.
    spread: float
    centre: float = 0.0


class Layer(NamedTuple):
    op: str  # the name of the Replica method that builds it
    shape: Shape  # of its output, for one sample
    weights: Sequence[Weight] = ()
    size: int = 0
    stride: int = 1
    pad: int = 0
    # For `add` and `concat`: lists of layers that all read this layer's input.
    branches: Sequence[Any] = ()


def product(shape: Shape) -> int:
    return shape[0] * product(shape[1:]) if shape else 1


def _scaled(shape: Shape) -> Weight:
    """He's initialisation, which keeps the signal's size through a ReLU."""
    return Weight(shape, (6 / product(shape[1:])) ** 0.5)


class Stack:
    """Layers in a row, each sized from the one before."""

    def __init__(self, *shape: int) -> None:
        self.input_shape = self.shape = shape
        self.layers: List[Layer] = []

    def _then(self, layer: Layer) -> "Stack":
        self.layers.append(layer)
        self.shape = layer.shape
        return self

    def _window(self, op: str, channels: int, size: int, stride: int, pad: int, *weights: Weight) -> "Stack":
        pixels = (self.shape[1] + 2 * pad - size) // stride + 1
        return self._then(Layer(op, (channels, pixels, pixels), weights, size, stride, pad))

    def convolution(self, channels: int, size: int, stride: int = 1, pad: int = -1, bias: bool = True) -> "Stack":
        weights = [_scaled((channels, self.shape[0], size, size))]
        if bias:
            weights.append(Weight((channels,), 0.01))
        return self._window("convolution", channels, size, stride, size // 2 if pad < 0 else pad, *weights)

    def normalise(self) -> "Stack":
        return self._then(Layer("normalise", self.shape, [Weight(self.shape[:1], 0.1, 1), Weight(self.shape[:1], 0.1)]))

    def relu(self) -> "Stack":
        return self._then(Layer("relu", self.shape))

    def max_pool(self, size: int, stride: int, pad: int = 0) -> "Stack":
        return self._window("max_pool", self.shape[0], size, stride, pad)

    def mean_pool(self, size: int, stride: int = 1, pad: int = 0) -> "Stack":
        """The padding counts in the mean."""
        return self._window("mean_pool", self.shape[0], size, stride, pad)

    def rows(self, width: int = 0) -> "Stack":
        """Flatten to one row for each sample or, given the `width` of a word, one row for each word."""
        return self._then(Layer("rows", (width or product(self.shape),)))

    def dense(self, width: int) -> "Stack":
        return self._then(Layer("dense", (width,), [_scaled((width, self.shape[0])), Weight((width,), 0.01)]))

    def embed(self, words: int, width: int) -> "Stack":
        return self._then(Layer("embed", (*self.shape, width), [Weight((words, width), 1)]))

    def lstm(self, depth: int) -> "Stack":
        """Each level has an input and a hidden matrix; the biases follow them all. Gates are in cuDNN's order."""
        width = self.shape[-1]
        weights = [Weight(shape, width**-0.5) for shape in ((4 * width, width), (4 * width,)) for _ in range(2 * depth)]
        return self._then(Layer("lstm", self.shape, weights, depth))

    def branch(self) -> "Stack":
        return Stack(*self.shape)

    def add(self, *branches: "Stack") -> "Stack":
        return self._then(Layer("add", branches[0].shape, branches=[branch.layers for branch in branches]))

    def concat(self, *branches: "Stack") -> "Stack":
        shape = (sum(branch.shape[0] for branch in branches), *branches[0].shape[1:])
        return self._then(Layer("concat", shape, branches=[branch.layers for branch in branches]))


class Network(NamedTuple):
    stack: Stack
    batch_size: int
    summary: str
    # Inputs are words of this vocabulary, each with a label. Otherwise they are floats.
    words: int = 0
    # The loss is the mean squared error. Otherwise it is the cross-entropy of a softmax.
    regression: bool = False


def all_weights(layers: Sequence[Layer]) -> Iterator[Weight]:
    for layer in layers:
        yield from layer.weights
        for branch in layer.branches:
            yield from all_weights(branch)


def parameter_count(network: Network) -> int:
    return sum(product(weight.shape) for weight in all_weights(network.stack.layers))
