"""MXNet's training log, with its Speedometer lines."""

import re

from .passes import NUMBER
from .reading import Reading, Series, from_one_process


def parse(text: str) -> Reading | None:
    speeds = list(map(float, re.findall(rf"Speed:\s*{NUMBER}\s*samples/sec", text)))
    if not speeds:
        return None
    epochs = list(map(float, re.findall(rf"Time cost={NUMBER}", text)))
    series = [Series("training", "speed", "samples/s", speeds), Series("training", "epoch", "s", epochs)]
    note = "MXNet's first Speed line of each epoch reads high. Those lines are counted like the others."
    return Reading(from_one_process(series), notes=[note])
