"""A Chainer training step, on NumPy or CuPy from one code path."""

import importlib.util
from typing import Any, Dict

from ..devices import count_gpus
from ..protocol import Refusal, Skip
from ..workload import Workload

# Seeded weights give the same first loss up to the rounding of different kernels.
LOSS_TOLERANCE = 1e-3


def choose_device(asked: str) -> str:
    if asked == "cpu":
        return "cpu"
    if asked == "auto":
        return "gpu" if importlib.util.find_spec("cupy") and count_gpus() else "cpu"
    if not count_gpus():
        raise Skip("no GPU")
    return "gpu"


def _use_gpu(chainer: Any, params: Dict[str, Any]) -> Dict[str, Any]:
    """Chainer falls back to NumPy, or to kernels of its own, without a word. A label must not."""
    try:
        chainer.cuda.check_cuda_available()
    except RuntimeError as error:
        raise Refusal("Chainer cannot use CuPy: {}".format(" ".join(str(error).split()))) from None
    if params["cudnn"] and not chainer.cuda.cudnn_enabled:
        raise Refusal("Chainer cannot use cuDNN. Add a cuDNN that this CuPy supports, or set cudnn = false")
    if params["autotune"] and not hasattr(chainer.global_config, "autotune"):
        raise Skip("Chainer has no autotuner before 3.1")
    chainer.global_config.use_cudnn = "auto" if params["cudnn"] else "never"
    chainer.global_config.autotune = params["autotune"]
    return {"cudnn": params["cudnn"], "autotune": params["autotune"]}


def build(name: str, params: Dict[str, Any]) -> Workload:
    device = choose_device(params["device"])
    size = params["size"] or ("full" if device == "gpu" else "small")

    import chainer
    import numpy

    from .chainer_models import MODELS

    numpy.random.seed(0)
    task = MODELS[name](size == "small", params["batch_size"])
    batch_size = len(task.inputs)
    settings = {"model": task.summary, "size": size, "batch_size": batch_size, "data": "synthetic, float32"}
    settings.update(framework="chainer", device=device)
    model, inputs, labels = task.model, task.inputs, task.labels
    if device == "gpu":
        settings.update(_use_gpu(chainer, params))
        model.to_gpu()
        inputs, labels = chainer.cuda.to_gpu(inputs), chainer.cuda.to_gpu(labels)
    optimizer = chainer.optimizers.SGD(lr=0.001)
    optimizer.setup(model)

    def step() -> Any:
        model.cleargrads()
        loss = chainer.functions.softmax_cross_entropy(model(inputs), labels)
        loss.backward()
        optimizer.update()
        return loss.data

    return Workload(step, settings, items=batch_size, repeatable=False, tolerance=LOSS_TOLERANCE)
