"""The built-in suite, as far as it needs no framework."""

import numpy
import pytest

from bumpbench.harness.models.layers import parameter_count
from bumpbench.harness.protocol import Skip
from bumpbench.harness.workloads import load, placement
from bumpbench.harness.workloads.collectives import bus_bytes
from bumpbench.harness.workloads.networks import NETWORKS


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("resnet50", 25_557_032),
        ("vgg_a", 132_863_336),
        ("alexnet", 61_100_840),
        ("overfeat", 145_920_872),
        ("googlenet", 6_998_552),
        ("googlenetbn", 11_281_000),
        ("nin", 7_595_176),
        ("lstm", 19_780_400),
        ("word2vec", 2_010_000),
        ("linear_regression", 3),
    ],
)
def test_full_networks_have_the_published_number_of_parameters(name, count):
    assert parameter_count(NETWORKS[name](False)) == count


def builtin(name, **params):
    return load({"target": name, "params": params})


@pytest.mark.parametrize(
    ("name", "params", "shape"),
    [
        ("matmul_lstm", {}, (32, 2600)),
        ("matmul", {"shape": "3 × 4 × 5", "dtype": "float16"}, (3, 5)),
        ("elementwise", {}, (2**17,)),
        ("reduction", {}, ()),
        ("sort", {}, (2**17,)),
        ("fft", {}, (1,)),
        ("launch_latency", {}, (1,)),
        ("memory_pool", {}, ()),
    ],
)
def test_microbenchmarks_run_on_numpy_and_repeat_their_result(name, params, shape):
    workload = builtin(name, device="cpu", **params)
    first = numpy.copy(workload.call())
    assert first.shape == shape
    assert numpy.array_equal(first, workload.call())


@pytest.mark.parametrize(
    ("gpus", "params", "reason"),
    [
        (0, {"device": "gpu"}, "no GPU"),
        (0, {"device": "auto", "cudnn": True}, "no GPU"),
        (1, {"device": "cpu", "cudnn": True}, 'cudnn = true needs device = "gpu"'),
        (1, {"device": "auto", "gpus": 2}, "needs 2 GPUs, and has 1"),
    ],
)
def test_what_asks_for_a_gpu_never_runs_without(monkeypatch, gpus, params, reason):
    monkeypatch.setattr(placement, "count_gpus", lambda: gpus)
    with pytest.raises(Skip, match=reason):
        placement.placed(params, lambda: True)


def test_bus_bandwidth_is_that_of_nccl_tests():
    assert (bus_bytes(800, 2), bus_bytes(800, 8)) == (800, 1400)
