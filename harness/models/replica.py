"""What the frameworks' models have in common: seeded weights and data, and the walk over a network's layers.

A framework's model is a subclass of Replica, with a method for each kind of layer. NumPy is imported late here,
because frameworks' files import this module into users' processes, which may not have NumPy.
"""

from typing import Any, Callable, Dict, List, Optional, Sequence, Tuple

from .layers import Layer, Network, Weight, product

Function = Callable[[Any], Any]

LEARNING_RATE = 0.001
# Weights repeat after this many values, since drawing all of VGG's would take seconds in every round.
# It is prime, so that the rows of a matrix still differ.
PERIOD = 65537


def _random_state(seed: int) -> Any:
    import numpy

    return numpy.random.RandomState(seed)


def seeded_batch(network: Network, dtype: str, seed: int) -> Tuple[Any, Any]:
    generator = _random_state(seed)
    shape = (network.batch_size, *network.stack.input_shape)
    if network.words:
        words = generator.randint(0, network.words, shape).astype("int32")
        return words, generator.randint(0, network.words, words.size).astype("int32")
    inputs = _uniform(generator, Weight(shape, 1), dtype)
    if network.regression:
        return inputs, (inputs[:, :1] + 2 * inputs[:, 1:]).astype(dtype)
    return inputs, generator.randint(0, network.stack.shape[0], network.batch_size).astype("int32")


def _uniform(generator: Any, weight: Weight, dtype: str) -> Any:
    import numpy

    count = min(product(weight.shape), PERIOD)
    values = generator.uniform(weight.centre - weight.spread, weight.centre + weight.spread, count)
    return numpy.resize(values.astype(dtype), weight.shape)


class Replica:
    """One copy of a network with its batch, on the CPU or on the GPU of that number."""

    def __init__(self, network: Network, params: Dict[str, Any], gpu: Optional[int]) -> None:
        self.network, self.params, self.gpu = network, params, gpu
        self.generator = _random_state(0)
        # The type of the weights and the data. NumPy has no bfloat16, so the framework converts to that.
        self.dtype = "float32" if params.get("autocast") else params["dtype"]
        self.numpy_dtype = "float32" if self.dtype == "bfloat16" else self.dtype
        # Gradients are summed over the replicas.
        self.rate = LEARNING_RATE / params["gpus"]
        # Kept in the order of the layers, so that every framework has the same sequence of numbers.
        self.parameters: List[Any] = []
        self.run = self.chain(network.stack.layers)
        self.start(*seeded_batch(network, self.numpy_dtype, 1 + (gpu or 0)))

    def values(self, layer: Layer) -> List[Any]:
        return [_uniform(self.generator, weight, self.numpy_dtype) for weight in layer.weights]

    def weights(self, layer: Layer) -> List[Any]:
        return [self.parameter(value) for value in self.values(layer)]

    def chain(self, layers: Sequence[Layer]) -> Function:
        functions = [getattr(self, layer.op)(layer) for layer in layers]

        def run(x: Any) -> Any:
            for function in functions:
                x = function(x)
            return x

        return run

    def add(self, layer: Layer) -> Function:
        main, shortcut = map(self.chain, layer.branches)
        return lambda x: main(x) + shortcut(x)

    def concat(self, layer: Layer) -> Function:
        branches = [self.chain(branch) for branch in layer.branches]
        return lambda x: self.joined([branch(x) for branch in branches])

    def parameter(self, value: Any) -> Any:
        """Make a trained tensor of a NumPy array, and add it to `parameters`."""
        raise NotImplementedError

    def joined(self, parts: List[Any]) -> Any:
        """Concatenate the parts along the channel axis."""
        raise NotImplementedError

    def start(self, inputs: Any, labels: Any) -> None:
        """Take the batch, and set up the optimiser."""
        raise NotImplementedError

    def forward(self) -> Any:
        """Run the network on the batch, and return the loss."""
        raise NotImplementedError

    def infer(self) -> Any:
        """As `forward`, but nothing is kept for a backward pass."""
        raise NotImplementedError

    def backward(self, loss: Any) -> None:
        raise NotImplementedError

    def update(self) -> None:
        raise NotImplementedError

    def number(self, loss: Any) -> float:
        """The loss as a Python float."""
        raise NotImplementedError
