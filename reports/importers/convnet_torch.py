"""The logs of convnet-benchmarks' Torch scripts."""

import re
from dataclasses import replace

from .passes import pass_times
from .reading import Reading


def parse(text: str) -> Reading | None:
    pieces = re.split(r"ModelType:\s*(.+?)\s+Kernels:\s*(.+?)\s+Input shape:\s*(\S+)", text)[1:]
    models = list(zip(pieces[::4], pieces[1::4], pieces[2::4], pieces[3::4], strict=True))
    several = len({kernels for _, kernels, _, _ in models}) > 1
    series = []
    for name, kernels, shape, body in models:
        for each in pass_times(name, body, (":Forward", ":Backward", ":TOTAL"), input=shape):
            series.append(replace(each, axes={"kernels": kernels}) if several else each)
    return Reading(series) if models else None
