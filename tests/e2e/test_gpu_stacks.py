"""Real frameworks and CUDA libraries on the null GPU or the CPU. `nox -s null_gpu`; it needs 30 GB."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from support import null_gpu
from support.user import User
from uv import find_uv_bin

from bumpbench.matrix.cuda.stack import agree
from bumpbench.matrix.loader import examples

pytestmark = pytest.mark.null_gpu

CHAINER = """
python = "3.11"
packages = ["chainer==7.8.1", "numpy==1.26.4"]
matrix = { cuda = ["12.4"], cupy = ["13.6.0"], cudnn = ["8.8.1", "8.9.7"], nccl = ["2.21.5"] }
compare.axis = "cudnn"
"""
# As a built-in adds it, so that these cells share their environments.
NUMPY = 'packages = ["numpy"]\n'
TORCH = 'matrix.torch = ["2.9.1"]\nmatrix.cudnn = ["9.10.2"]\n'
LAUNCH = """
import ctypes
cuda = ctypes.CDLL("libcuda.so.1")
cuda.cuInit(0)
cuda.cuDevicePrimaryCtxRetain(ctypes.byref(ctypes.c_void_p()), 0)

def time_kernel():
    cuda.cuLaunchKernel()
"""


@pytest.fixture
def user(tmp_path, cache):
    """BUMPBENCH_CACHE keeps the gigabytes from one session to the next."""
    return User(tmp_path, {"BUMPBENCH_CACHE": str(cache), **os.environ})


def measured(user, matrix, **variables):
    run = user("run", user.write("m.toml", matrix), "--threshold=10000%", **variables)
    assert run.status == 0, run.stdout
    return run


def sites(user, matrix):
    done = user("build", user.write("built.toml", matrix))
    assert done.status == 0, done.stdout
    folders = [Path(line.split()[-1]) for line in done.stdout.splitlines() if " ok " in line]
    return [next(folder.glob("lib/*/site-packages")) for folder in folders]


def test_chainer_trains_on_cupy_with_cudnn_through_to_a_report(user):
    variables = null_gpu.build_for_cupy(user.folder, sites(user, CHAINER)[-1]) | {"FAKE_GPUS": "2"}
    user.write("bench.py", 'import ctypes\n\ndef time_open():\n    ctypes.CDLL("libnvrtc.so")')
    benchmarks = """benchmark = [
      { use = "resnet50", params = { device = "gpu", size = "small" } },
      { use = "cudnn_convolution", params = { size = "small" } },
      { use = "allreduce", params = { kibibytes = 4 } },
      { file = "bench.py" },
    ]
    """
    run = measured(user, CHAINER + benchmarks + "".join(f'env.{key} = "{value}"\n' for key, value in variables.items()))
    assert {each["status"] for each in run.report["results"]} == {"ok"}
    assert [cell["loaded"]["cudnn"] for cell in run.report["cells"]] == ["8.8.1", "8.9.7"]
    assert "statically linked CUDA runtime, 12.9" in run.markdown
    # The kernels cost next to nothing, so the span between the events is nearly all gaps.
    metrics = {each["metric"] for each in run.report["results"] if each["benchmark"] == "resnet50"}
    assert ("device_span" in metrics, "device_time" in metrics) == (True, False)
    assert "The host is the bottleneck" in run.markdown and "idle gaps included" in run.markdown


@pytest.mark.parametrize(
    "wheels",
    [
        ["nvidia-cuda-cupti-cu11==11.8.87", "nvidia-cuda-runtime-cu11==11.8.89"],
        ["nvidia-cuda-cupti-cu12==12.8.90", "nvidia-cuda-runtime-cu12==12.8.90"],
        ["nvidia-cuda-cupti", "nvidia-cuda-runtime"],
    ],
    ids=["11.8", "12.8", "newest"],
)
def test_explain_reads_records_that_have_the_layout_of_cuptis_header(user, wheels):
    headers = user.folder / "headers"
    subprocess.run(
        [find_uv_bin(), "pip", "install", "--no-deps", "--target", headers, "nvidia-cuda-crt", *wheels], check=True
    )
    text = next(headers.rglob("cupti_activity.h")).read_text(errors="replace")
    options = [f"-I{folder}" for folder in headers.rglob("include")]
    for macro, stem in {"KERNEL": "Kernel", "COPY": "Memcpy", "FILL": "Memset", "PEER": "MemcpyPtoP"}.items():
        newest = max(map(int, re.findall(rf"}} CUpti_Activity{stem}(\d+);", text)))
        options.append(f"-D{macro}=CUpti_Activity{stem}{newest}")
    variables = null_gpu.build_driver(user.folder)
    sources = (null_gpu.HERE / "cupti.c", user.folder / "libcuda.so.1")
    null_gpu.compile_library(user.folder, "libcupti.so.12", *sources, *options)
    user.write("bench.py", LAUNCH)
    sides = '[{ env.FAKE_KERNEL = "_Z4fastPf", env.FAKE_US = "101" }, { env.FAKE_KERNEL = "f", env.FAKE_US = "901" }]'
    user.write("m.toml", f'matrix.side = {sides}\nbenchmark.file = "bench.py"')
    program = """
        from bumpbench.api import Progress, inputs, keywords, measurement
        from bumpbench.study.search.explain import explain
        given = keywords.measure_options({"backend": "current", "out": "out"})
        measurement.measure(inputs.read_matrix("m.toml", None, None, None), given, "", Progress(), explain)
        """
    command = [sys.executable, user.write("explain.py", program)]
    subprocess.run(command, cwd=user.folder, env=user.variables | variables, check=True)
    (found,) = json.loads((user.folder / "out/report.json").read_text())["explanations"]
    assert [(each["name"], each["count"], each["seconds"]) for each in found["gpu_work"]["kernels"]] == [
        ("f", [0, 1], pytest.approx([0, 900e-6], abs=1e-8)),
        ("Memcpy DtoH", [1, 1], pytest.approx([1e-6, 1e-6])),
        ("fast(float*)", [1, 0], pytest.approx([100e-6, 0], abs=1e-8)),
    ]
    assert "the kernel f appeared, and gained the most time" in (user.folder / "out/report.md").read_text()


@pytest.mark.parametrize("example", ["conv3d", "torch-cuda12", "torch-cuda13"])
def test_an_examples_pytorch_loads_the_cudnn_that_its_cell_names(user, example):
    user.write("bench.py", "import torch\n\ndef time_version():\n    return torch.backends.cudnn.version()")
    cells = examples()[example].read_text().split("[[benchmark]]")[0]
    run = measured(user, NUMPY + cells + '[[benchmark]]\nfile = "bench.py"')
    for trial in run.records("check"):
        named = re.search(r"cudnn-([\d.]+)", trial["cell"])[1]
        major, minor, patch = map(int, named.split("."))
        assert trial["outputs"][0]["exact"] == str(major * 10000 + minor * 100 + patch)
        assert agree(named, trial["loaded"]["cudnn"])


@pytest.mark.parametrize(
    ("name", "params"),
    [
        *((name, "") for name in ("transformer", "decode", "attention", "conv2d", "gemm", "fft2", "compile_time")),
        ("conv3d", 'dtype = "bfloat16", autocast = true'),
        ("resnet50", 'dtype = "bfloat16", mode = "inference"'),
        ("mlp", "compile = true"),
    ],
)
def test_a_pytorch_built_in_runs_on_the_cpu(user, name, params):
    run = measured(
        user, TORCH + f'benchmark = [{{ use = "{name}", params = {{ {params} }} }}]', CUDA_VISIBLE_DEVICES=""
    )
    (trial,) = run.records("check")
    assert trial["settings"]["device"] == "cpu" and trial["outputs"][0]["values"][0] > 0


def test_unusual_tensors_are_compared(user):
    source = """
        import os, torch
        value = float(os.environ["X"])
        def huge():
            return torch.sparse_coo_tensor([[int(value)], [7]], [1.0], (10**6, 10**6))
        def time_tensor(kind):
            dense = torch.eye(3) * value
            return {"float8": dense.to(torch.float8_e4m3fn), "csr": dense.to_sparse_csr(), "huge": huge()}[kind]
        time_tensor.params = ["float8", "csr", "huge"]
        """
    user.write("bench.py", source)
    run = measured(user, NUMPY + TORCH + 'matrix.env.X = ["1", "2"]\nbenchmark.file = "bench.py"')
    assert [each["output"] for each in run.comparisons().values()] == ["differs"] * 3


def test_a_hosts_cudnn_in_place_of_pytorchs_is_a_mismatch(user):
    (site,) = sites(user, NUMPY + TORCH.replace("9.10.2", "9.15.1"))
    user.write("bench.py", "import torch\n\ndef time_version():\n    return torch.backends.cudnn.version()")
    matrix = user.write("m.toml", 'python = "3.12"\npackages = ["torch==2.9.1", "numpy"]\nbenchmark.file = "bench.py"')
    run = user("run", matrix, LD_LIBRARY_PATH=str(site / "nvidia/cudnn/lib"))
    assert (run.status, run.cells["default"]["status"]) == (3, "mismatch")
    assert "LD_LIBRARY_PATH" in run.cells["default"]["reason"]


def test_jax_is_waited_for_wherever_its_result_goes(user):
    source = """
        import jax
        x, square = jax.numpy.ones((1500, 1500)), jax.jit(lambda x: x @ x)
        def time_blocked():
            square(x).block_until_ready()
        def time_nested():
            return {"deep": [square(x)]}
        def time_discarded():
            square(x)
        """
    user.write("bench.py", source)
    run = measured(user, 'packages = ["jax"]\nbenchmark = [{ file = "bench.py" }, { use = "lstm" }]')
    seconds = {name: result["value"] for (name, _), result in run.results().items()}
    assert min(seconds["time_nested"], seconds["time_discarded"]) > seconds["time_blocked"] / 4


def test_jax_is_waited_for_on_the_devices_in_use_alone(user):
    source = """
        import os
        os.environ["XLA_FLAGS"] = "--xla_force_host_platform_device_count=8"
        import jax, numpy
        x, step = jax.device_put(numpy.ones(4), jax.devices()[3]), jax.jit(lambda x: x + 1)
        def time_step():
            step(x)
            compiled = jax.devices()[0].client.live_executables()
            assert {place.id for each in compiled for place in each.local_devices()} == {3}
        """
    user.write("bench.py", source)
    run = measured(user, 'packages = ["jax"]\nbenchmark.file = "bench.py"')
    assert run.results()["time_step", "default"]["status"] == "ok"


def test_tensorflows_queue_is_waited_for(user):
    source = """
        import tensorflow as tf
        tf.config.experimental.set_synchronous_execution(False)
        x = tf.ones((1500, 1500))
        def time_blocked():
            tf.matmul(x, x).numpy()
        def time_discarded():
            tf.matmul(x, x)
        """
    user.write("bench.py", source)
    results = measured(user, 'packages = ["tensorflow-cpu"]\nbenchmark.file = "bench.py"').results()
    assert results["time_discarded", "default"]["value"] > results["time_blocked", "default"]["value"] / 4
