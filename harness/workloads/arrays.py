"""Microbenchmarks of CuPy, or of NumPy on the CPU, each of which exercises one part of the stack."""

import importlib
import re
from typing import Any, Callable, Dict, Tuple

from .. import frameworks
from ..frameworks.interface import Framework
from ..new_process import timed_in_new_process
from ..protocol import Refusal, Skip
from ..settings import effective
from ..workload import Workload
from .placement import placed

Call = Callable[[], Any]

ELEMENTS = {"full": 2**24, "small": 2**17}
# A dense layer's product in the LSTM of apache/mxnet issue 14725: batch, inputs, outputs.
LSTM_SHAPE = "32x650x2600"
# The sizes of AlexNet's activations at batch 128 lie in this range.
BLOCK_MEBIBYTES = (96, 72, 24, 48, 16, 32, 8, 64)


def _array_framework(device: str) -> Framework:
    return frameworks.load(frameworks.array_provider(device))


def _has_gpu_arrays() -> bool:
    return frameworks.is_installed(frameworks.array_provider("gpu"))


class Arrays:
    """Each benchmark is a method, which returns its call and what the report says about it."""

    def __init__(self, xp: Any, params: Dict[str, Any]) -> None:
        self.xp, self.params = xp, params
        self.count = ELEMENTS[params["size"]]
        self.elements = "{:,} elements".format(self.count)

    def host(self, *shape: int) -> Any:
        import numpy

        values = numpy.random.RandomState(sum(shape)).uniform(0, 1, shape)
        return values.astype(self.params.get("dtype", "float32"))

    def array(self, *shape: int) -> Any:
        xp = self.xp
        return xp.asarray(self.host(*shape))

    def matmul(self) -> Tuple[Call, str]:
        shape = self.params.get("shape") or ("256x256x256" if self.params["size"] == "small" else "4096x4096x4096")
        rows, inner, columns = map(int, re.findall(r"\d+", shape))
        xp, left, right = self.xp, self.array(rows, inner), self.array(inner, columns)
        return lambda: xp.dot(left, right), "{} x {} times {} x {}".format(rows, inner, inner, columns)

    def matmul_lstm(self) -> Tuple[Call, str]:
        self.params["shape"] = LSTM_SHAPE
        return self.matmul()

    def cudnn_convolution(self) -> Tuple[Call, str]:
        from ..frameworks.cupy import load_cudnn

        xp, cudnn = self.xp, load_cudnn()
        batch, channels, pixels = (4, 16, 14) if self.params["size"] == "small" else (32, 256, 56)
        images, filters = self.array(batch, channels, pixels, pixels), self.array(channels, channels, 3, 3) / channels
        outputs, tune = xp.empty_like(images), self.params["autotune"]
        if self.params["workspace"]:
            cudnn.set_max_workspace_size(self.params["workspace"] * 2**20)

        def call() -> Any:
            ones = (1, 1)
            cudnn.convolution_forward(
                images, filters, None, outputs, ones, ones, ones, 1, auto_tune=tune, tensor_core="auto"
            )
            return outputs

        words = "3 x 3, {} channels, {} px, batch {}, autotune {}, workspace {} MiB"
        return call, words.format(channels, pixels, batch, str(tune).lower(), cudnn.get_max_workspace_size() >> 20)

    def elementwise(self) -> Tuple[Call, str]:
        xp, array = self.xp, self.array(self.count)
        return lambda: xp.tanh(array * array + array), "tanh(x * x + x), " + self.elements

    def reduction(self) -> Tuple[Call, str]:
        xp, array = self.xp, self.array(self.count)
        return lambda: xp.sum(array, dtype="float32"), "the sum of " + self.elements

    def sort(self) -> Tuple[Call, str]:
        xp, array = self.xp, self.array(self.count)
        return lambda: xp.sort(array), self.elements

    def fft(self) -> Tuple[Call, str]:
        xp = self.xp
        if not hasattr(xp, "fft"):
            raise Skip("this CuPy has no FFT")
        array = self.array(self.count).astype("complex64")
        # Only the first coefficient is returned: rounding makes the others differ too much to compare.
        return lambda: xp.fft.fft(array)[:1], "complex64, " + self.elements

    def launch_latency(self) -> Tuple[Call, str]:
        xp, array, result = self.xp, self.array(1), self.array(1)
        return lambda: xp.add(array, array, result), "one addition of one element"

    def memory_pool(self) -> Tuple[Call, str]:
        xp = self.xp
        _array_framework(self.params["device"]).use_memory_pool()
        sizes = [size * (2**20 if self.params["size"] == "full" else 2**16) for size in BLOCK_MEBIBYTES]

        def call() -> None:
            blocks = [xp.empty(size, "uint8") for size in sizes]
            del blocks[::2]
            blocks += [xp.empty(size // 3, "uint8") for size in sizes]

        return call, "16 blocks of up to {} MiB taken and freed".format(max(sizes) >> 20)

    def copy_to_device(self) -> Tuple[Call, str]:
        values, array = self.host(self.count), self.array(self.count)
        return lambda: array.set(values), "pageable memory, " + self.elements

    def copy_to_host(self) -> Tuple[Call, str]:
        array = self.array(self.count)
        return array.get, "pageable memory, " + self.elements


def _import_time(module: str) -> Workload:
    module = module or frameworks.array_provider("gpu" if _has_gpu_arrays() else "cpu")
    if not re.fullmatch(r"[\w.]+", module):
        raise Refusal("{!r} is not the name of a module".format(module))
    importlib.import_module(module)  # so that the report knows what it loads
    return Workload(timed_in_new_process("import " + module, ""), {"module": module}, self_timed=True, launcher=True)


def build(name: str, params: Dict[str, Any]) -> Workload:
    if name == "import_time":
        return _import_time(params["module"])
    params = placed(dict({"device": "gpu"}, **params), _has_gpu_arrays)
    on_gpu = params["device"] == "gpu"
    arrays = Arrays(_array_framework(params["device"]).array_module, params)
    call, work = getattr(arrays, name)()
    settings = {"work": work, "dtype": params.get("dtype"), "device": params["device"], **effective(on_gpu)}
    settings = {key: value for key, value in settings.items() if value is not None}
    if name.startswith("copy_"):
        return Workload(call, settings, arrays.host(1).itemsize * arrays.count / 1e9, rate_unit="GB/s")
    # The tolerance allows for TF32, which rounds the factors of a product to ten bits.
    return Workload(call, settings, tolerance=1e-2 if params.get("dtype") == "float16" else 1e-3)
