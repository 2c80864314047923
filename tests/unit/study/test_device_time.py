"""The span between two events is the device's time only where it cannot hold idle gaps."""

import pytest

from bumpbench.study.model import Result
from bumpbench.study.results.gpu import gapless_benchmarks


def results(cell, **seconds):
    return [Result(cell, "step", metric, "ok", value=value) for metric, value in seconds.items()]


@pytest.mark.parametrize(
    ("host", "span", "is_gapless"),
    [(0.01, 0.5, True), (0.509, 0.51, False), (0.01, 0.001, False)],
    ids=["the device bounds it", "the host bounds it", "the work is in another stream"],
)
def test_every_cell_must_keep_the_device_busy(host, span, is_gapless):
    old = results("old", time=0.51, host_time=0.01, device_span=0.5)
    new = results("new", time=0.51, host_time=host, device_span=span)
    assert gapless_benchmarks([*old, *new]) == ({"step"} if is_gapless else set())
