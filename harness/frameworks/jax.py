"""JAX, which returns before its work is done on every device, the CPU too."""

import functools
import os
from typing import Any, Callable, List, Optional

import jax
import numpy
from jax import lax
from jax import numpy as jnp

from ..models.layers import EPSILON, Layer
from ..models.replica import Function, Replica
from ..protocol import Refusal, Skip
from .interface import CONVOLUTIONS, PRODUCTS, Device, Framework, Params, Settings

# Searching a longer result for arrays would take measurable time. The fence still waits for what computes them.
LONGEST_RESULT = 1000


def _started_devices() -> List[Any]:
    """Every public way to ask would start the backends."""
    backends = dict(jax._src.xla_bridge._backends) if hasattr(jax._src, "xla_bridge") else jax.lib.xla_bridge._backends
    return [each for backend in backends.values() for each in backend.local_devices()]


@functools.lru_cache(maxsize=None)
def _fence(place: Any) -> Callable[[], Any]:
    """A device runs its computations in order, so a tiny one ends after all earlier ones, also discarded ones."""
    step, token = jax.jit(lambda x: x + 1), jax.device_put(numpy.int32(0), place)
    return lambda: step(token).block_until_ready()


def _wait_for(result: Any) -> None:
    """Transfers are not ordered with computations, so the arrays in a result are waited for as well."""
    if isinstance(result, (list, tuple, dict)) and len(result) > LONGEST_RESULT:
        return
    try:
        leaves = jax.tree_util.tree_leaves(result)
    except (TypeError, ValueError):  # a dictionary whose keys cannot be sorted
        return
    for leaf in leaves:
        if hasattr(leaf, "block_until_ready") and not leaf.is_deleted():
            leaf.block_until_ready()


def _used_devices(started: List[Any]) -> List[Any]:
    """Those that a computation was compiled for. A fence on any other would cost time, and claim a card's memory."""
    clients = {place.client for place in started}
    used = {place for client in clients for each in client.live_executables() for place in each.local_devices()}
    return [place for place in started if place in used]


def _holding_arrays(started: List[Any]) -> List[Any]:
    """A call may only transfer."""
    clients = {place.client for place in started}
    arrays = (each for client in clients for each in getattr(client, "live_arrays", list)())
    used = {place for each in arrays for place in each.sharding.device_set}
    return [place for place in started if place in used]


def device() -> Optional[Device]:
    started = _started_devices()
    if not started:
        return None
    fences = {place: _fence(place) for place in (started if len(started) == 1 else _holding_arrays(started))}

    def refresh() -> None:
        if len(fences) < len(started):
            fences.update((place, _fence(place)) for place in _used_devices(started))

    def synchronize() -> None:
        for fence in fences.values():
            fence()

    def accelerators() -> List[Any]:
        return [place for place in fences if place.platform != "cpu"]

    def peak_memory() -> int:
        return sum((place.memory_stats() or {}).get("peak_bytes_in_use", 0) for place in accelerators())

    refresh()
    gpu = bool(accelerators())
    return Device(synchronize, peak_memory if gpu else None, gpu=gpu, wait_for=_wait_for, refresh=refresh)


def gpu_settings() -> Settings:
    if all(place.platform == "cpu" for place in _started_devices()):
        return {}
    tf32 = str(jax.config.jax_default_matmul_precision) not in ("highest", "float32")
    autotune = "--xla_gpu_autotune_level=0" not in os.environ.get("XLA_FLAGS", "")
    return {"autotune": autotune, CONVOLUTIONS: tf32, PRODUCTS: tf32}


def can_use_gpu() -> bool:
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # or it takes three quarters of the card
    return bool(jax.default_backend() == "gpu")


def prepare(params: Params) -> Settings:
    if params["device"] == "cpu":
        jax.config.update("jax_platforms", "cpu")
        return {}
    if not params["cudnn"]:
        raise Skip("JAX cannot turn cuDNN off")
    if not can_use_gpu():
        raise Refusal("JAX {} cannot use the GPU. Install jax[cuda12] or jax[cuda13]".format(jax.__version__))
    return {"cudnn": True}


class Slot:
    """A parameter. While the step is being compiled, `value` is JAX's stand-in for it."""

    def __init__(self, value: Any) -> None:
        self.value, self.grad = value, None


class Model(Replica):
    """XLA compiles the forward pass, the backward pass and the update, each as a whole."""

    def placed(self, value: Any) -> Any:
        place = jax.devices("cpu")[0] if self.gpu is None else jax.devices("gpu")[self.gpu]
        return jax.device_put(
            value.astype(jnp.dtype(self.params["dtype"])) if value.dtype.kind == "f" else value, place
        )

    def parameter(self, value: Any) -> Any:
        self.parameters.append(Slot(self.placed(value)))
        return self.parameters[-1]

    def convolution(self, layer: Layer) -> Function:
        kernel, *biases = self.weights(layer)

        def run(x: Any) -> Any:
            x = lax.conv_general_dilated(x, kernel.value, (layer.stride,) * 2, [(layer.pad, layer.pad)] * 2)
            return x + biases[0].value[:, None, None] if biases else x

        return run

    def normalise(self, layer: Layer) -> Function:
        scale, shift = self.weights(layer)

        def run(x: Any) -> Any:
            axes, shape = (0, *range(2, x.ndim)), (-1,) + (1,) * (x.ndim - 2)
            if self.params.get("mode") != "inference":  # inference uses the running mean and variance, 0 and 1
                x = (x - x.mean(axes, keepdims=True)) * lax.rsqrt(x.var(axes, keepdims=True) + EPSILON)
            return x * scale.value.reshape(shape) + shift.value.reshape(shape)

        return run

    def relu(self, layer: Layer) -> Any:
        return jax.nn.relu

    def _pool(self, layer: Layer, start: float, join: Any) -> Function:
        size, stride, pad = layer.size, layer.stride, layer.pad
        padding = ((0, 0), (0, 0), (pad, pad), (pad, pad))
        return lambda x: lax.reduce_window(x, start, join, (1, 1, size, size), (1, 1, stride, stride), padding)

    def max_pool(self, layer: Layer) -> Function:
        return self._pool(layer, -numpy.inf, lax.max)

    def mean_pool(self, layer: Layer) -> Function:
        total = self._pool(layer, 0.0, lax.add)
        return lambda x: total(x) / layer.size**2

    def rows(self, layer: Layer) -> Function:
        return lambda x: x.reshape(-1, layer.shape[0])

    def dense(self, layer: Layer) -> Function:
        matrix, bias = self.weights(layer)
        return lambda x: x @ matrix.value.T + bias.value

    def embed(self, layer: Layer) -> Function:
        (table,) = self.weights(layer)
        return lambda x: table.value[x]

    def lstm(self, layer: Layer) -> Function:
        weights = self.weights(layer)
        matrices, biases = weights[: 2 * layer.size], weights[2 * layer.size :]

        def step(hidden_matrix: Any, state: Any, incoming: Any) -> Any:
            admit, forget, new, emit = jnp.split(incoming + state[0] @ hidden_matrix.T, 4, -1)
            cell = jax.nn.sigmoid(forget) * state[1] + jax.nn.sigmoid(admit) * jnp.tanh(new)
            hidden = jax.nn.sigmoid(emit) * jnp.tanh(cell)
            return (hidden, cell), hidden

        def run(x: Any) -> Any:
            x = x.swapaxes(0, 1)
            zeros = jnp.zeros_like(x[0])
            for at in range(0, len(matrices), 2):
                incoming = x @ matrices[at].value.T + biases[at].value + biases[at + 1].value
                x = lax.scan(functools.partial(step, matrices[at + 1].value), (zeros, zeros), incoming)[1]
            return x.swapaxes(0, 1)

        return run

    def joined(self, parts: List[Any]) -> Any:
        return jnp.concatenate(parts, 1)

    def _loss(self, values: List[Any], inputs: Any, labels: Any) -> Any:
        for slot, value in zip(self.parameters, values):
            slot.value = value
        outputs = self.run(inputs)
        if self.network.regression:
            return ((outputs - labels) ** 2).mean()
        return -jnp.take_along_axis(jax.nn.log_softmax(outputs), labels[:, None], 1).mean()

    def start(self, inputs: Any, labels: Any) -> None:
        self.batch = self.placed(inputs), self.placed(labels)
        self.current = [slot.value for slot in self.parameters]
        self.compiled_inference = jax.jit(self._loss)
        self.compiled_forward = jax.jit(lambda values, *batch: jax.vjp(lambda each: self._loss(each, *batch), values))
        self.compiled_backward = jax.jit(lambda pullback, loss: pullback(jnp.ones_like(loss))[0])
        self.compiled_update = jax.jit(lambda values, grads: [x - self.rate * dx for x, dx in zip(values, grads)])

    def infer(self) -> Any:
        return self.compiled_inference(self.current, *self.batch)

    def forward(self) -> Any:
        loss, self.pullback = self.compiled_forward(self.current, *self.batch)
        return loss

    def backward(self, loss: Any) -> None:
        for slot, gradient in zip(self.parameters, self.compiled_backward(self.pullback, loss)):
            slot.grad = gradient

    def update(self) -> None:
        self.current = self.compiled_update(self.current, [slot.grad for slot in self.parameters])

    def number(self, loss: Any) -> float:
        return float(loss)


def to_numpy(value: Any) -> Any:
    """NumPy cannot convert a random key. Other arrays follow the `__array__` convention."""
    is_key = hasattr(value, "block_until_ready") and str(getattr(value, "dtype", "")).startswith("key<")
    return numpy.asarray(jax.random.key_data(value)) if is_key else None


FRAMEWORK = Framework(
    device=device,
    gpu_settings=gpu_settings,
    to_numpy=to_numpy,
    can_use_gpu=can_use_gpu,
    prepare=prepare,
    model=Model,
    options=("bfloat16", "compile", "inference"),
)
