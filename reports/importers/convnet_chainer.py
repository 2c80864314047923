"""The logs of convnet-benchmarks' Chainer scripts."""

import re

from .passes import pass_times
from .reading import Reading


def parse(text: str) -> Reading | None:
    runs = re.findall(r"(?:^[ \t]*(\S+)\s*\n\s*)?^[ \t]*(Average Forward:(?:.*\n?){1,3})", text, re.MULTILINE)
    labels = "Average Forward", "Average Backward", "Average Total"
    return (
        Reading([each for name, body in runs for each in pass_times(name or "chainer", body, labels)]) if runs else None
    )
