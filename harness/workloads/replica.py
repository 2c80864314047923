"""What the frameworks' adapters have in common: seeded weights and data, and the walk over a network's layers.

An adapter is a module `on_<framework>` with `prepare(params)`, which applies the settings or refuses, a subclass of
Replica named `Model` with a method for each kind of layer, and `summing(replicas)` for several GPUs.
"""

from typing import Any, Callable, Dict, List, Optional, Sequence, Tuple

import numpy

from .layers import Layer, Network, Weight, product

Function = Callable[[Any], Any]

LEARNING_RATE = 0.001
# Drawing all of VGG's weights would take seconds in every round. A prime period keeps the rows apart.
PERIOD = 65537


def seeded_batch(network: Network, dtype: str, seed: int) -> Tuple[Any, Any]:
    chance = numpy.random.RandomState(seed)
    shape = (network.batch_size, *network.stack.input_shape)
    if network.words:
        words = chance.randint(0, network.words, shape).astype("int32")
        return words, chance.randint(0, network.words, words.size).astype("int32")
    inputs = _uniform(chance, Weight(shape, 1), dtype)
    if network.regression:
        return inputs, (inputs[:, :1] + 2 * inputs[:, 1:]).astype(dtype)
    return inputs, chance.randint(0, network.stack.shape[0], network.batch_size).astype("int32")


def _uniform(chance: Any, weight: Weight, dtype: str) -> Any:
    count = min(product(weight.shape), PERIOD)
    values = chance.uniform(weight.centre - weight.spread, weight.centre + weight.spread, count)
    return numpy.resize(values.astype(dtype), weight.shape)


class Replica:
    """One copy of a network with its batch, on the CPU or on the GPU of that number."""

    def __init__(self, network: Network, params: Dict[str, Any], gpu: Optional[int]) -> None:
        self.network, self.params, self.gpu = network, params, gpu
        self.chance = numpy.random.RandomState(0)
        # Gradients are summed over the replicas.
        self.rate = LEARNING_RATE / params["gpus"]
        # In the order of the description, so that end to end they are the same numbers in every framework.
        self.parameters: List[Any] = []
        self.run = self.chain(network.stack.layers)
        self.start(*seeded_batch(network, params["dtype"], 1 + (gpu or 0)))

    def values(self, layer: Layer) -> List[Any]:
        return [_uniform(self.chance, weight, self.params["dtype"]) for weight in layer.weights]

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
        """Side by side, along the channels."""
        raise NotImplementedError

    def start(self, inputs: Any, labels: Any) -> None:
        """Take the batch, and set up the optimiser."""
        raise NotImplementedError

    def forward(self) -> Any:
        """The loss."""
        raise NotImplementedError

    def backward(self, loss: Any) -> None:
        raise NotImplementedError

    def update(self) -> None:
        raise NotImplementedError

    def number(self, loss: Any) -> float:
        raise NotImplementedError
