"""The log of `caffe time`."""

import re

from .passes import pass_times
from .reading import Reading


def parse(text: str) -> Reading | None:
    if "Average Forward pass:" not in text:
        return None
    series = []
    for run in text.split("*** Benchmark ends ***"):
        name = re.search(r'^name: "(.+)"', run, re.MULTILINE)
        labels = "Average Forward pass", "Average Backward pass", "Average Forward-Backward"
        series += pass_times(name[1] if name else "caffe", run, labels)
    return Reading(series)
