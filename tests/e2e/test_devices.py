"""Device timing, against PoCL's asynchronous queue and a stand-in for NVIDIA's driver."""

import os
import subprocess
import sys

import pytest
from support import TESTS
from support.user import lacking

STAND_INS = TESTS / "support/stand_ins"

# The kernel cannot start until a timer opens its gate, so only a harness that waits for the queue sees that time.
GATED = """
import threading, cupy, pyopencl

def time_gated():
    gate = pyopencl.UserEvent(cupy.context)
    cupy.launch(1, [gate])
    threading.Timer(0.05, gate.set_status, [pyopencl.command_execution_status.COMPLETE]).start()
"""
HOST_BOUND = """
import ctypes, time, cupy

flushed = ctypes.c_size_t.in_dll(ctypes.CDLL("libcuda.so.1"), "flushed")

def time_host():
    cupy.launch(1)
    time.sleep(0.02)
    return flushed.value > 0 and flushed.value % 2000 == 0
"""


@pytest.fixture(scope="module")
def libraries(tmp_path_factory):
    found = subprocess.run([sys.executable, "-c", "import cupy"], cwd=STAND_INS, capture_output=True, text=True)
    if found.returncode:
        lacking(f"no OpenCL device; install pocl-opencl-icd ({found.stderr.splitlines()[-1]})")
    folder = tmp_path_factory.mktemp("driver")
    for name in ("libcuda.so.1", "libnvidia-ml.so.1"):
        subprocess.run(["gcc", "-shared", "-fPIC", "-o", folder / name, STAND_INS / "driver.c"], check=True)
    return folder


@pytest.fixture
def gpu_user(user, libraries):
    user.backend = "current"
    user.variables |= {"PYTHONPATH": str(STAND_INS), "LD_LIBRARY_PATH": str(libraries)}
    return user


@pytest.mark.core
def test_the_queue_is_drained_inside_the_timed_span_and_throttled_turns_are_set_aside(gpu_user):
    gpu_user.write("bench.py", GATED)
    matrix = gpu_user.write("m.toml", '[[benchmark]]\nfile = "bench.py"')
    run = gpu_user("run", matrix, HOT_EVERY="7", OTHERS="2")
    assert run.status == 0, run.stdout
    key = "time_gated", "default"
    seconds = {metric: run.results(metric)[key]["value"] for metric in ("time", "first_call", "host_time")}
    span = run.results("device_time") or run.results("device_span")  # its name depends on the host's share
    assert min(seconds["time"], seconds["first_call"]) >= 0.05
    assert seconds["host_time"] < 0.04 < span[key]["value"]
    assert "bottleneck" not in run.markdown
    turns = [record["cells"]["default"] for record in run.records("round")]
    hot = sum(len(side.get("throttled", ())) for side in turns)
    assert 0 < hot == run.results()[key]["throttled"] < sum(len(side["seconds"]) for side in turns) / 2
    assert f"throttled in {hot} turns" in run.markdown
    assert "Other processes were on the GPU while it measured (up to 2)" in run.markdown


@pytest.mark.long
def test_a_slow_host_is_named_and_differing_settings_are_flagged(gpu_user):
    gpu_user.write("bench.py", HOST_BOUND)
    text = 'matrix.env.CUPY_TF32 = ["0", "1"]\n[[benchmark]]\nfile = "bench.py"\nflush_l2 = true'
    run = gpu_user("run", gpu_user.write("m.toml", text), "--threshold=50%")
    assert run.status == 0, run.stdout
    assert "The host is the bottleneck," in run.markdown
    assert "tf32 is off, then matrix products" in run.markdown
    assert "throttled" not in run.markdown and "Other processes were" not in run.markdown
    assert run.comparisons()["time_host"]["schedule"] == "processes"
    # The first call comes before the device is known. Twice the cache's size is written before the next.
    assert [output["exact"] for output in run.records("check")[0]["outputs"]] == ["False", "True"]


def test_a_gpu_that_is_always_throttled_gives_no_figure(gpu_user):
    gpu_user.write("bench.py", HOST_BOUND)
    run = gpu_user("run", gpu_user.write("m.toml", '[[benchmark]]\nfile = "bench.py"'), "--budget=6s", HOT_EVERY="1")
    assert (run.status, run.results()["time_host", "default"]["reason"]) == (3, "the GPU was throttled in every turn")


def test_the_current_backend_needs_no_docker_nox_or_uv(user):
    for module in ("docker", "nox", "uv", "unearth", "rattler"):
        user.write(f"absent/{module}.py", "raise ImportError")
    matrix = user.write("m.toml", '[[benchmark]]\nuse = "python_loop"')
    absent = os.fspath(user.folder / "absent")
    assert user("run", matrix, "--backend", "current", PYTHONPATH=absent).status == 0
