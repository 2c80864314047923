"""Caffe, through `caffe time` on a prototxt. It draws weights of its own, and makes no update."""

import math
import os
import re
import shutil
import subprocess
import sys
import tempfile
from typing import Dict, List, Sequence

from ..models.layers import EPSILON, Layer, Network, Shape, product
from ..protocol import Refusal, Skip
from ..workload import Workload
from .interface import Framework, Params, Settings

ITERATIONS = 5
# Caffe's clock counts whole milliseconds on the CPU, so a short step is repeated more often.
LEAST_SECONDS = 0.2
LABELS = {"time": "Forward-Backward", "forward": "Forward pass", "backward": "Backward pass"}
FILLER = 'weight_filler { type: "msra" }'


class Prototxt:
    def __init__(self, network: Network, cudnn: bool) -> None:
        # Naming the engine makes a Caffe that lacks cuDNN fail, where it would otherwise silently use its own kernels.
        self.engine = "engine: {}".format("CUDNN" if cudnn else "CAFFE")
        self.lines: List[str] = []
        shape, batch = network.stack.input_shape, network.batch_size
        # Caffe's `constant` filler is run once, and any other at every pass.
        data = self._filled("1" if network.words else "0.5", batch, *shape)
        outputs = self.chain(network.stack.layers, data, shape)
        labels = self._filled("0", batch * product(shape) if network.words else batch, 1)
        self.layer("EuclideanLoss" if network.regression else "SoftmaxWithLoss", [outputs, labels])

    def __str__(self) -> str:
        return "\n".join(self.lines) + "\n"

    def _filled(self, value: str, *shape: int) -> str:
        options = "dummy_data_param {{ {} data_filler {{ value: {} }} }}".format(_dimensions(*shape), value)
        return self.layer("DummyData", [], options)

    def layer(self, kind: str, inputs: Sequence[str], options: str = "") -> str:
        name = "{}{}".format(kind.lower(), len(self.lines))
        bottoms = "".join('bottom: "{}" '.format(each) for each in inputs)
        self.lines.append('layer {{ name: "{0}" type: "{1}" {2}top: "{0}" {3} }}'.format(name, kind, bottoms, options))
        return name

    def chain(self, layers: Sequence[Layer], x: str, shape: Shape) -> str:
        for layer in layers:
            if layer.branches:
                ends = [self.chain(branch, x, shape) for branch in layer.branches]
                x = self.layer("Eltwise" if layer.op == "add" else "Concat", ends)
            elif layer.op == "normalise":
                x = self.layer("BatchNorm", [x], "batch_norm_param {{ eps: {} }}".format(EPSILON))
                x = self.layer("Scale", [x], "scale_param { bias_term: true }")
            else:
                kind, key, options = self._described(layer, shape)
                x = self.layer(kind, [x], "{}_param {{ {} }}".format(key, options))
            shape = layer.shape
        return x

    def _described(self, layer: Layer, before: Shape) -> Sequence[str]:
        window = "kernel_size: {} stride: {} {}".format(layer.size, layer.stride, self.engine)
        width = "num_output: {} {}".format(layer.shape[-1 if layer.op == "embed" else 0], FILLER)
        bias = "bias_term: {}".format(str(len(layer.weights) > 1).lower())
        if layer.op == "convolution":
            return "Convolution", "convolution", "{} {} pad: {} {}".format(width, window, layer.pad, bias)
        if layer.op in ("max_pool", "mean_pool"):
            method = "MAX" if layer.op == "max_pool" else "AVE"
            return "Pooling", "pooling", "pool: {} {} pad: {}".format(method, window, _pool_padding(layer, before))
        if layer.op == "relu":
            return "ReLU", "relu", self.engine
        if layer.op == "rows":
            return "Reshape", "reshape", _dimensions(-1, layer.shape[0])
        if layer.op == "dense":
            return "InnerProduct", "inner_product", width
        if layer.op == "embed":
            return "Embed", "embed", "{} {} input_dim: {}".format(width, bias, layer.weights[0].shape[0])
        raise Skip("Caffe's {} is not the same network as in the other frameworks".format(layer.op.upper()))


def _dimensions(*shape: int) -> str:
    return "shape {{ {} }}".format(" ".join("dim: {}".format(size) for size in shape))


def _pool_padding(layer: Layer, before: Shape) -> int:
    """Caffe rounds the size of a pooling's output up, so it may need less padding to give the same one."""
    rounded_up = math.ceil((before[1] + 2 * layer.pad - layer.size) / layer.stride) + 1
    return layer.pad if rounded_up == layer.shape[1] else layer.pad - 1


def _skip_if_unsupported(params: Params) -> None:
    if params["dtype"] == "float16":
        raise Skip("Caffe has no float16")
    if params["autotune"]:
        raise Skip("Caffe has no autotuner")
    if params["workspace"]:
        raise Skip("Caffe has no workspace setting")
    if params["gpus"] > 1:
        raise Skip("Caffe has no timing on several GPUs")


def build(network: Network, params: Params, settings: Settings) -> Workload:
    program = shutil.which(os.environ.get("CAFFE", "caffe"))
    if not program:
        raise Skip("no `caffe` program in this cell. Put it on the PATH, or name it in the variable CAFFE")
    _skip_if_unsupported(params)
    # The teardown closes this file.
    model = tempfile.NamedTemporaryFile("w", suffix=".prototxt", encoding="utf-8")  # noqa: SIM115
    model.write(str(Prototxt(network, params["cudnn"])))
    model.flush()
    command = [program, "time", "-model", model.name]
    if params["device"] == "gpu":
        command += ["-gpu", "0"]
        settings.update(cudnn=params["cudnn"], autotune=False, workspace="8 MiB")
    latest: Dict[str, float] = {}

    iterations = ITERATIONS

    def call() -> float:
        nonlocal iterations
        done = subprocess.run(
            [*command, "-iterations", str(iterations)], stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
        log = done.stdout.decode("utf-8", "replace")
        for name, label in LABELS.items():
            found = re.search(r"Average {}: (\S+) ms".format(label), log)
            if done.returncode or not found:
                sys.stderr.write(log[-4000:])
                raise Refusal("`caffe time` failed: {}".format(" ".join(re.findall(r"^F\d+.*?\] (.*)", log, re.M))))
            latest[name] = float(found.group(1)) / 1000
        if latest["time"] * iterations < LEAST_SECONDS:
            iterations = int(2 * LEAST_SECONDS / max(latest["time"], 0.001 / iterations))
            return call()
        return latest.pop("time")

    settings["step"] = "forward and backward, no update"
    return Workload(
        call,
        settings,
        network.batch_size,
        teardown=model.close,
        self_timed=True,
        launcher=True,
        split=lambda wait: dict(latest),
    )


FRAMEWORK = Framework(can_use_gpu=lambda: True, timed_by_program=build)
