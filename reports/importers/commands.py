"""A command's results, read by one of the importers, as the metrics of its benchmark."""

import math

from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.units import known_unit
from bumpbench.study.model import MEMORY, Metric

from . import read


def metrics_in(text: str, reader: str) -> dict[Metric, list[float]]:
    series = [each for each in read(text, reader).series if not each.part]
    # A log covers one network, so its metrics need no prefix. A tool's JSON has benchmarks whose names matter.
    named = len({each.benchmark for each in series}) > 1 or any(
        each.metric in ("", "time", "memory", "value") for each in series
    )
    metrics: dict[Metric, list[float]] = {}
    for each in series:
        unit = known_unit(each.unit)
        higher = unit.higher_is_better if unit else each.higher_is_better
        if higher is None:
            raise BadInput(f"is more '{each.unit}' better or worse? Read it with a regex metric that says so.")
        words = [each.benchmark] if named else []
        words += each.axes.values()
        if each.metric not in ("", "time"):
            words.append(each.metric)
        name = " ".join(words)
        # These names belong to what bumpbench measures itself.
        name = (
            f"reported {name}"
            if name in ("time", "first_call", "device_time", "device_span", "host_time", *MEMORY)
            else name
        )
        size, shown = (unit.size, unit.kind) if unit and unit.kind in ("s", "B") else (1, each.unit)
        if usable := [value * size for value in each.values if 0 < value < math.inf]:
            metrics.setdefault(Metric(name, shown, higher), []).extend(usable)
    if not metrics:
        raise BadInput("it holds no figure above zero.")
    return metrics
