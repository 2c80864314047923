"""Logs of Caffe, of convnet-benchmarks' Torch and Chainer scripts, and of MXNet."""

import re

from .reading import Reading, Series

NUMBER = r"(-?\d+\.?\d*(?:[eE][-+]?\d+)?|nan|inf)"
# So that one network's logs from several frameworks meet in one table.
NETWORKS = {"alexnet": "alexnet", "overfeat": "overfeat", "vgga": "vgg_a", "vggmodela": "vgg_a"}
PASSES = ("forward", "backward", "total")


def _network(name: str) -> str:
    plain = re.sub(r"\[fast\]|[\W_]", "", name.lower())
    return NETWORKS.get(plain, plain if plain == "googlenet" else name)


def _passes(name: str, text: str, labels: tuple[str, str, str], **settings: str) -> list[Series]:
    return [
        Series(_network(name), metric, "ms", list(map(float, found)), settings=settings)
        for metric, label in zip(PASSES, labels, strict=True)
        if (found := re.findall(rf"{label}:\s+{NUMBER}", text))
    ]


def caffe(text: str) -> Reading | None:
    if "Average Forward pass:" not in text:
        return None
    series = []
    for run in text.split("*** Benchmark ends ***"):
        name = re.search(r'^name: "(.+)"', run, re.MULTILINE)
        labels = "Average Forward pass", "Average Backward pass", "Average Forward-Backward"
        series += _passes(name[1] if name else "caffe", run, labels)
    return Reading(series)


def convnet_torch(text: str) -> Reading | None:
    pieces = re.split(r"ModelType:\s*(.+?)\s+Kernels:\s*(.+?)\s+Input shape:\s*(\S+)", text)[1:]
    models = list(zip(pieces[::4], pieces[1::4], pieces[2::4], pieces[3::4], strict=True))
    several = len({kernels for _, kernels, _, _ in models}) > 1
    series = [
        Series(
            each.benchmark,
            each.metric,
            each.unit,
            each.values,
            {"kernels": kernels} if several else {},
            settings=each.settings,
        )
        for name, kernels, shape, body in models
        for each in _passes(name, body, (":Forward", ":Backward", ":TOTAL"), input=shape)
    ]
    return Reading(series) if models else None


def convnet_chainer(text: str) -> Reading | None:
    runs = re.findall(r"(?:^[ \t]*(\S+)\s*\n\s*)?^[ \t]*(Average Forward:(?:.*\n?){1,3})", text, re.MULTILINE)
    labels = "Average Forward", "Average Backward", "Average Total"
    return Reading([each for name, body in runs for each in _passes(name or "chainer", body, labels)]) if runs else None


def speedometer(text: str) -> Reading | None:
    speeds = list(map(float, re.findall(rf"Speed:\s*{NUMBER}\s*samples/sec", text)))
    if not speeds:
        return None
    epochs = list(map(float, re.findall(rf"Time cost={NUMBER}", text)))
    series = [Series("training", "speed", "samples/s", speeds), Series("training", "epoch", "s", epochs)]
    note = "MXNet's first Speed line of each epoch reads high. Those lines are counted like the others."
    return Reading([each for each in series if each.values], notes=[note])
