"""The built-in networks, at their published sizes or small. docs/suite.md says where each comes from."""

from typing import Callable, Dict, Tuple

from ..models.layers import Network, Stack


def _start(small: bool, pixels: int, small_pixels: int) -> Tuple[Stack, int, int]:
    """An empty stack for images, the number to divide layer widths by, and the number of classes."""
    return (Stack(3, small_pixels, small_pixels), 16, 10) if small else (Stack(3, pixels, pixels), 1, 1000)


def _classifier(stack: Stack, name: str, small: bool, batch_size: int) -> Network:
    summary = "{}, {} px, {:,} classes".format(name, stack.input_shape[1], stack.shape[0])
    return Network(stack, 4 if small else batch_size, summary)


def _dense_head(stack: Stack, first: int, second: int, classes: int) -> None:
    stack.rows().dense(first).relu().dense(second).relu().dense(classes)


def _normalised(stack: Stack, channels: int, size: int, stride: int = 1) -> Stack:
    return stack.convolution(channels, size, stride, bias=False).normalise()


def alexnet(small: bool) -> Network:
    stack, divisor, classes = _start(small, 224, 63)
    stack.convolution(64 // divisor, 11, 4, 2).relu().max_pool(3, 2).convolution(192 // divisor, 5).relu().max_pool(
        3, 2
    )
    for channels in (384, 256, 256):
        stack.convolution(channels // divisor, 3).relu()
    _dense_head(stack.max_pool(3, 2), 4096 // divisor, 4096 // divisor, classes)
    return _classifier(stack, "AlexNet, one tower", small, 128)


def overfeat(small: bool) -> Network:
    stack, divisor, classes = _start(small, 231, 71)
    stack.convolution(96 // divisor, 11, 4, 0).relu().max_pool(2, 2)
    stack.convolution(256 // divisor, 5, pad=0).relu().max_pool(2, 2)
    for channels in (512, 1024, 1024):
        stack.convolution(channels // divisor, 3).relu()
    _dense_head(stack.max_pool(2, 2), 3072 // divisor, 4096 // divisor, classes)
    return _classifier(stack, "OverFeat, fast", small, 128)


def vgg_a(small: bool) -> Network:
    stack, divisor, classes = _start(small, 224, 32)
    for channels, count in ((64, 1), (128, 1), (256, 2), (512, 2), (512, 2)):
        for _ in range(count):
            stack.convolution(channels // divisor, 3).relu()
        stack.max_pool(2, 2)
    _dense_head(stack, 4096 // divisor, 4096 // divisor, classes)
    return _classifier(stack, "VGG, 11 layers", small, 64)


def nin(small: bool) -> Network:
    stack, divisor, classes = _start(small, 227, 67)
    for width, size, stride, pad in ((96, 11, 4, 0), (256, 5, 1, 2), (384, 3, 1, 1)):
        stack.convolution(width // divisor, size, stride, pad).relu()
        stack.convolution(width // divisor, 1).relu().convolution(width // divisor, 1).relu().max_pool(3, 2)
    stack.convolution(1024 // divisor, 3).relu().convolution(1024 // divisor, 1).relu().convolution(classes, 1)
    return _classifier(stack.mean_pool(stack.shape[1]).rows(), "Network in Network", small, 32)


# By stage. A module's widths: 1 x 1; before and of the 3 x 3; before and of the 5 x 5; after the pooling.
INCEPTIONS = (
    ((64, 96, 128, 16, 32, 32), (128, 128, 192, 32, 96, 64)),
    (
        (192, 96, 208, 16, 48, 64),
        (160, 112, 224, 24, 64, 64),
        (128, 128, 256, 24, 64, 64),
        (112, 144, 288, 32, 64, 64),
        (256, 160, 320, 32, 128, 128),
    ),
    ((256, 160, 320, 32, 128, 128), (384, 192, 384, 48, 128, 128)),
)


def googlenet(small: bool) -> Network:
    stack, divisor, classes = _start(small, 224, 32)
    stack.convolution(64 // divisor, 7, 2).relu().max_pool(3, 2, 1)
    stack.convolution(64 // divisor, 1).relu().convolution(192 // divisor, 3).relu()
    stages = [stage[:1] if small else stage for stage in INCEPTIONS]
    for stage in stages:
        stack.max_pool(3, 2, 1)
        for widths in stage:
            one, before_three, three, before_five, five, pooled = (width // divisor for width in widths)
            stack.concat(
                stack.branch().convolution(one, 1).relu(),
                stack.branch().convolution(before_three, 1).relu().convolution(three, 3).relu(),
                stack.branch().convolution(before_five, 1).relu().convolution(five, 5).relu(),
                stack.branch().max_pool(3, 1, 1).convolution(pooled, 1).relu(),
            )
    stack.mean_pool(stack.shape[1]).rows().dense(classes)
    return _classifier(stack, "GoogLeNet, {} modules".format(sum(map(len, stages))), small, 128)


# As above, with two 3 x 3 in place of the 5 x 5. A module without the first and last width halves the image.
NORMALISED_INCEPTIONS = (
    (64, 64, 64, 64, 96, 32),
    (64, 64, 96, 64, 96, 64),
    (0, 128, 160, 64, 96, 0),
    (224, 64, 96, 96, 128, 128),
    (192, 96, 128, 96, 128, 128),
    (160, 128, 160, 128, 160, 128),
    (96, 128, 192, 160, 192, 128),
    (0, 128, 192, 192, 256, 0),
    (352, 192, 320, 160, 224, 128),
    (352, 192, 320, 192, 224, 128),
)


def googlenetbn(small: bool) -> Network:
    stack, divisor, classes = _start(small, 224, 32)
    _normalised(stack, 64 // divisor, 7, 2).relu().max_pool(3, 2, 1)
    _normalised(stack, 192 // divisor, 3).relu().max_pool(3, 2, 1)
    modules = [NORMALISED_INCEPTIONS[index] for index in ((0, 2, 9) if small else range(10))]
    for widths in modules:
        one, before_three, three, before_double, double, pooled = (width // divisor for width in widths)
        stride = 1 if one else 2
        single = _normalised(_normalised(stack.branch(), before_three, 1).relu(), three, 3, stride).relu()
        twice = _normalised(_normalised(stack.branch(), before_double, 1).relu(), double, 3).relu()
        _normalised(twice, double, 3, stride).relu()
        pool = stack.branch().mean_pool if one and widths is not modules[-1] else stack.branch().max_pool
        if one:
            direct = _normalised(stack.branch(), one, 1).relu()
            stack.concat(direct, single, twice, _normalised(pool(3, 1, 1), pooled, 1).relu())
        else:
            stack.concat(single, twice, pool(3, 2, 1))
    stack.mean_pool(stack.shape[1]).rows().dense(classes)
    return _classifier(stack, "GoogLeNet with batch normalisation, {} modules".format(len(modules)), small, 32)


def resnet50(small: bool) -> Network:
    stack, _, classes = _start(small, 224, 32)
    # All 50 layers at width 2 would still take 70 ms in Chainer, nearly all of it in Python.
    base, depths = (2, (1, 1, 1, 1)) if small else (64, (3, 4, 6, 3))
    _normalised(stack, base, 7, 2).relu().max_pool(3, 2, 1)
    for stage, count in enumerate(depths):
        for index in range(count):
            width, stride = base << stage, 2 if stage and not index else 1
            main = _normalised(_normalised(stack.branch(), width, 1, stride).relu(), width, 3).relu()
            shortcut = stack.branch() if index else _normalised(stack.branch(), 4 * width, 1, stride)
            stack.add(_normalised(main, 4 * width, 1), shortcut).relu()
    stack.mean_pool(stack.shape[1]).rows().dense(classes)
    return _classifier(stack, "{} bottleneck blocks, width {}".format(sum(depths), base), small, 32)


def lstm(small: bool) -> Network:
    width, words, steps, batch = (64, 500, 8, 8) if small else (650, 10000, 35, 32)
    stack = Stack(steps).embed(words, width).lstm(2).rows(width).dense(words)
    return Network(stack, batch, "LSTM 2 x {}, vocabulary {:,}, {} words a sample".format(width, words, steps), words)


def word2vec(small: bool) -> Network:
    width, words, batch = (32, 500, 32) if small else (100, 10000, 1000)
    stack = Stack(10).embed(words, width).rows(width).dense(words)
    return Network(stack, batch, "skip-gram of {}, vocabulary {:,}, window 5, softmax".format(width, words), words)


def mlp(small: bool) -> Network:
    stack = Stack(196 if small else 784).dense(64).relu().dense(64).relu().dense(64)
    return Network(stack, 64, "3 dense layers of 64, {} inputs".format(stack.input_shape[0]))


def linear_regression(small: bool) -> Network:
    return Network(Stack(2).dense(1), 4, "2 inputs, squared error", regression=True)


NETWORKS: Dict[str, Callable[[bool], Network]] = {
    describe.__name__: describe
    for describe in (
        alexnet,
        overfeat,
        vgg_a,
        googlenet,
        googlenetbn,
        nin,
        resnet50,
        lstm,
        word2vec,
        mlp,
        linear_regression,
    )
}
