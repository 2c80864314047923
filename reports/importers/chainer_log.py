"""The JSON of Chainer's LogReport."""

import itertools
from typing import Any

from .reading import Reading, Series, from_one_process


def parse(document: Any) -> Reading | None:
    if not (
        isinstance(document, list) and document and isinstance(document[0], dict) and "elapsed_time" in document[0]
    ):
        return None
    # Times and iterations are cumulative, and the first entry holds the start-up.
    spans = [
        (float(after["elapsed_time"]) - before["elapsed_time"], int(after["iteration"]) - before["iteration"])
        for before, after in itertools.pairwise(document)
    ]
    last = document[-1]
    series = [
        Series("training", "iteration", "s", [seconds / count for seconds, count in spans if count > 0]),
        Series("training", "interval", "s", [seconds for seconds, _ in spans]),
        Series("training", "elapsed", "s", [float(last["elapsed_time"])], settings={"iterations": last["iteration"]}),
    ]
    return Reading(from_one_process(series))
