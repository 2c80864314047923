"""A decoder-only transformer in PyTorch: its training step, its decoding, and the time to compile it."""

import os
from typing import Any, Dict, List, NamedTuple, Optional

from ..workload import Workload
from .tensors import Tensors


class Shape(NamedTuple):
    layers: int
    width: int
    heads: int
    vocabulary: int
    tokens: int
    batch: int


# The full one is GPT-2's smallest, with its vocabulary rounded up to a multiple of 64.
FULL, SMALL = Shape(12, 768, 12, 50304, 1024, 8), Shape(2, 64, 2, 256, 32, 2)
DECODED_TOKENS = 16
LEARNING_RATE = 1e-4


class Transformer:
    """Pre-norm blocks without biases. The embedding is also the output matrix."""

    def __init__(self, tensors: Tensors, shape: Shape) -> None:
        import torch

        self.shape, width = shape, shape.width
        self.words = tensors.random(shape.vocabulary, width, scale=0.03)
        self.places = tensors.random(shape.tokens, width, scale=0.03)
        sizes = ((3 * width, width), (width, width), (4 * width, width), (width, 4 * width))
        self.blocks = [[tensors.random(*size, scale=0.03) for size in sizes] for _ in range(shape.layers)]
        self.parameters = [self.words, self.places, *(matrix for block in self.blocks for matrix in block)]
        self.text = torch.randint(shape.vocabulary, (shape.batch, shape.tokens + 1)).to(tensors.device)
        count = sum(each.numel() for each in self.parameters)
        self.summary = "{} layers of {}, {:,} parameters, batch {}".format(shape.layers, width, count, shape.batch)

    def logits(self, tokens: Any, start: int = 0, cache: Optional[List[Any]] = None) -> Any:
        """`cache` has each layer's keys and values. After a `start` above 0, `tokens` must be one for each sample."""
        from torch.nn import functional

        (batch, length), width = tokens.shape, self.shape.width
        end = start + length
        x = functional.embedding(tokens, self.words) + self.places[start:end]
        for layer, (project, merge, widen, narrow) in enumerate(self.blocks):
            projected = functional.linear(functional.layer_norm(x, (width,)), project)
            query, key, value = projected.view(batch, length, 3, self.shape.heads, -1).permute(2, 0, 3, 1, 4)
            if cache:
                keys, values = cache[layer]
                keys[:, :, start:end], values[:, :, start:end] = key, value
                key, value = keys[:, :, :end], values[:, :, :end]
            attended = functional.scaled_dot_product_attention(query, key, value, is_causal=start == 0)
            x = x + functional.linear(attended.transpose(1, 2).reshape(batch, length, width), merge)
            hidden = functional.gelu(functional.linear(functional.layer_norm(x, (width,)), widen))
            x = x + functional.linear(hidden, narrow)
        return functional.linear(functional.layer_norm(x, (width,)), self.words)

    def loss(self) -> Any:
        from torch.nn import functional

        return functional.cross_entropy(self.logits(self.text[:, :-1]).flatten(0, 1), self.text[:, 1:].flatten())


def _shape(tensors: Tensors) -> Shape:
    shape = SMALL if tensors.small else FULL
    return shape._replace(batch=tensors.params.get("batch_size") or shape.batch)


def transformer(tensors: Tensors) -> Workload:
    import torch

    model = Transformer(tensors, _shape(tensors))
    forward, tokens = tensors.wrapped(model.loss), model.shape.batch * model.shape.tokens
    work = "{}, {} tokens".format(model.summary, model.shape.tokens)
    if tensors.params["mode"] == "inference":
        return tensors.workload(forward, work, tokens, "tokens/s")
    # AdamW's usual epsilon is zero in float16.
    epsilon = 1e-4 if tensors.dtype == torch.float16 else 1e-8
    optimizer = torch.optim.AdamW([each.requires_grad_() for each in model.parameters], LEARNING_RATE, eps=epsilon)

    def step() -> Any:
        optimizer.zero_grad()
        loss = forward()
        loss.backward()
        optimizer.step()
        return loss

    return tensors.workload(step, work, tokens, "tokens/s", repeatable=False)


def decode(tensors: Tensors) -> Workload:
    """The tokens are given and not sampled, so that rounding cannot send two cells down different texts."""
    import torch

    shape = _shape(tensors)
    model, prompt = Transformer(tensors, shape), shape.tokens - DECODED_TOKENS
    size = (2, shape.batch, shape.heads, shape.tokens, shape.width // shape.heads)
    cache = [torch.zeros(size, dtype=tensors.dtype, device=tensors.device).unbind() for _ in model.blocks]
    model.logits(model.text[:, :prompt], 0, cache)

    def call() -> Any:
        for place in range(prompt, shape.tokens):
            logits = model.logits(model.text[:, place : place + 1], place, cache)
        return logits

    work = "{}, {} tokens one by one after {} cached".format(model.summary, DECODED_TOKENS, prompt)
    return tensors.workload(call, work, shape.batch * DECODED_TOKENS, "tokens/s")


def compile_time(tensors: Tensors) -> Workload:
    import torch

    model = Transformer(tensors, _shape(tensors)._replace(layers=1))

    def call() -> Any:
        torch._dynamo.reset()
        return torch.compile(model.loss)()

    return tensors.workload(call, "the forward pass of {}, with no cache".format(model.summary), None, "samples/s")


def build(name: str, params: Dict[str, Any]) -> Workload:
    if name == "compile_time":
        os.environ["TORCHINDUCTOR_FORCE_DISABLE_CACHES"] = "1"  # read when PyTorch is imported
    return {each.__name__: each for each in (transformer, decode, compile_time)}[name](Tensors(name, params))
