"""Single operators of PyTorch, each large enough at full size that the device bounds it and not Python."""

import math
import re
from typing import Any, Callable, Dict, List

from ..workload import Workload
from .tensors import Tensors


def _stepped(tensors: Tensors, function: Callable[..., Any], *operands: Any) -> Callable[[], Any]:
    """The forward pass and, in training, the gradients of all operands."""
    import torch

    forward = tensors.wrapped(function)
    if tensors.params["mode"] == "inference":
        return lambda: forward(*operands)
    for operand in operands:
        operand.requires_grad_()
    upstream: List[Any] = []

    def step() -> Any:
        output = forward(*operands)
        if not upstream:
            upstream.append(torch.ones_like(output))
        torch.autograd.grad(output, operands, upstream)
        return output.detach()

    return step


def attention(tensors: Tensors) -> Workload:
    from torch.nn.functional import scaled_dot_product_attention

    batch, heads, tokens, width = (2, 2, 64, 32) if tensors.small else (4, 16, 4096, 64)
    operands = [tensors.random(batch, heads, tokens, width) for _ in range(3)]
    call = _stepped(tensors, lambda *each: scaled_dot_product_attention(*each, is_causal=True), *operands)
    work = "causal, {} heads of {}, {} tokens, batch {}".format(heads, width, tokens, batch)
    return tensors.workload(call, work, batch * tokens, "tokens/s")


def _convolution(tensors: Tensors, function: Any, batch: int, channels: int, outputs: int, *extent: int) -> Workload:
    images = tensors.random(batch, channels, *extent)
    filters = tensors.random(outputs, channels, *[3] * len(extent), scale=channels**-0.5)
    call = _stepped(tensors, lambda *each: function(*each, padding=1), images, filters)
    work = "window 3, {} to {} channels, {}, batch {}".format(channels, outputs, " x ".join(map(str, extent)), batch)
    return tensors.workload(call, work, batch, "samples/s")


def conv2d(tensors: Tensors) -> Workload:
    from torch.nn import functional

    return _convolution(tensors, functional.conv2d, *((2, 8, 8, 14, 14) if tensors.small else (64, 256, 256, 56, 56)))


def conv3d(tensors: Tensors) -> Workload:
    """The channels are those of a case in pytorch/pytorch issue 166122."""
    from torch.nn import functional

    shape = (1, 4, 8, 8, 8, 8) if tensors.small else (2, 32, 64, 64, 128, 128)
    return _convolution(tensors, functional.conv3d, *shape)


def gemm(tensors: Tensors) -> Workload:
    shape = tensors.params["shape"] or ("128x128x128" if tensors.small else "8192x8192x8192")
    rows, inner, columns = map(int, re.findall(r"\d+", shape))
    left, right = tensors.random(rows, inner), tensors.random(inner, columns)
    work = "{} x {} times {} x {}".format(rows, inner, inner, columns)
    return tensors.workload(lambda: left @ right, work, 2 * rows * inner * columns / 1e12, "TFLOP/s")


def fft2(tensors: Tensors) -> Workload:
    import torch

    batch, side = (2, 64) if tensors.small else (16, 2048)
    images = torch.view_as_complex(tensors.random(batch, side, side, 2, scale=1 / math.sqrt(side)))
    work = "complex64, {} x {}, batch {}".format(side, side, batch)
    return tensors.workload(lambda: torch.fft.fft2(images), work, batch, "transforms/s")


def build(name: str, params: Dict[str, Any]) -> Workload:
    operators = {each.__name__: each for each in (attention, conv2d, conv3d, gemm, fft2)}
    return operators[name](Tensors(name, params))
