"""What needs an NVIDIA GPU: `pytest -m gpu`, with CuPy and PyTorch in the running interpreter."""

import pytest

from bumpbench.harness.probes.driver import count_gpus

pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not count_gpus(), reason="no NVIDIA GPU")]

ARRAYS = ("matmul", "matmul_lstm", "elementwise", "reduction", "sort", "fft", "launch_latency", "memory_pool")
SPIN = """
import cupy, torch

spin = cupy.RawKernel(
    'extern "C" __global__ void spin(long long n) { long long t = clock64(); while (clock64() - t < n); }', "spin"
)

def time_cupy():
    spin((1,), (1,), (cupy.int64(10**8),))

def time_torch():
    torch.cuda._sleep(10**8)
"""


@pytest.fixture
def run(online):
    def run(text, *options):
        outcome = online("run", online.write("m.toml", text), "--backend", "current", "--threshold=10000%", *options)
        assert outcome.status == 0, outcome.stdout
        return outcome

    return run


def test_a_kernel_is_waited_for_and_timed_by_events(online, run):
    online.write("bench.py", SPIN)
    outcome = run('[[benchmark]]\nfile = "bench.py"\nflush_l2 = true')
    for name in ("time_cupy", "time_torch"):
        wall, device, host = (
            outcome.results(m)[name, "default"]["value"] for m in ("time", "device_time", "host_time")
        )
        assert wall > 10**8 / 4e9  # no GPU's clock reaches 4 GHz
        assert device == pytest.approx(wall, rel=0.2)
        assert host < wall / 2


@pytest.mark.parametrize("name", ARRAYS)
def test_cupy_computes_what_numpy_does(run, name):
    outcome = run(f'matrix.param.device = ["cpu", "gpu"]\nbenchmark = [{{ use = "{name}", params.size = "small" }}]')
    assert outcome.comparisons()[name]["output"] == ("unchecked" if name == "memory_pool" else "same")
    assert outcome.results("gpu_memory")[name, "param.device-gpu"]["value"] > 0


@pytest.mark.parametrize("name", ["resnet50", "googlenetbn", "lstm", "word2vec"])
def test_pytorch_has_the_same_loss_on_the_gpu(run, name):
    outcome = run(
        f"""
        env.NVIDIA_TF32_OVERRIDE = "0"
        matrix.param.device = ["cpu", "gpu"]
        benchmark = [{{ use = "{name}", params = {{ size = "small", framework = "torch" }} }}]
        """
    )
    assert outcome.comparisons()[name]["output"] == "same"
    assert outcome.results()[name, "param.device-gpu"]["settings"]["cudnn"] is True


def test_the_full_resnet_trains_in_half_precision_with_the_autotuner(run):
    params = 'framework = "torch", device = "gpu", dtype = "float16", autotune = true'
    result = run(f'benchmark = [{{ use = "resnet50", params = {{ {params} }} }}]').results()["resnet50", "default"]
    assert (result["items"], result["settings"]["autotune"], result["settings"]["size"]) == (32, True, "full")


def test_copies_are_in_bytes_a_second(run):
    results = run('benchmark = [{ use = "copy_to_device" }, { use = "copy_to_host" }]').results()
    assert [(each["status"], each["rate_unit"]) for each in results.values()] == [("ok", "GB/s")] * 2


@pytest.mark.skipif(count_gpus() < 2, reason="needs two GPUs")
def test_two_gpus_reduce_and_train_together(run):
    params = 'framework = "torch", size = "small", gpus = 2'
    results = run(f'benchmark = [{{ use = "allreduce" }}, {{ use = "resnet50", params = {{ {params} }} }}]').results()
    assert [(each["status"], each["items"]) for each in results.values()] == [("ok", 2**27 / 1e9), ("ok", 8)]
