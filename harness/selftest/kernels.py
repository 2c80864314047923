"""Benchmarks that keep the GPU busy for some milliseconds and return at once, each launched in another way.

WORK scales the work. As a program, this prints the seconds of a call as the named framework's own timer gives them.
"""

import importlib
import os
import sys
from typing import Any, Callable

WORK = float(os.environ.get("WORK", "1"))
CYCLES = int(2 * 10**7 * WORK)
SPIN = 'extern "C" __global__ void spin(long long n) { long long t = clock64(); while (clock64() - t < n); }'


def with_cupy() -> Callable[[], Any]:
    cupy = importlib.import_module("cupy")
    spin, cycles = cupy.RawKernel(SPIN, "spin"), cupy.int64(CYCLES)
    return lambda: spin((1,), (1,), (cycles,))


def with_cupy_stream() -> Callable[[], Any]:
    launch, stream = with_cupy(), importlib.import_module("cupy").cuda.Stream(non_blocking=True)

    def call() -> None:
        with stream:
            launch()

    return call


def with_torch() -> Callable[[], Any]:
    torch = importlib.import_module("torch")
    torch.zeros(1, device="cuda")  # `_sleep` alone does not initialise torch.cuda
    return lambda: torch.cuda._sleep(CYCLES)


def with_torch_product() -> Callable[[], Any]:
    """With WORK above 1, one more kernel and a copy follow the product."""
    torch = importlib.import_module("torch")
    matrix = torch.ones(4096, 4096, device="cuda")
    return (lambda: (matrix @ matrix).cumsum(0).clone()) if WORK > 1 else (lambda: matrix @ matrix)


def with_jax() -> Callable[[], Any]:
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    jax = importlib.import_module("jax")
    matrix, square = jax.numpy.ones((8192, 8192)), jax.jit(lambda x: x @ x)
    return lambda: {"nested": [square(matrix)]}


def with_numba() -> Callable[[], Any]:
    cuda = importlib.import_module("numba.cuda")

    def iterate(values: Any, steps: Any) -> None:
        value = values[0]
        for _ in range(steps):
            value = value * value + 0.25
        values[0] = value

    launch, values = cuda.jit(iterate)[1, 1], cuda.to_device(importlib.import_module("numpy").zeros(1))
    return lambda: launch(values, CYCLES // 10)


def own_timer(launcher: str) -> float:
    call = globals()["with_" + launcher]()
    call()
    if launcher == "cupy":
        times = sorted(importlib.import_module("cupyx.profiler").benchmark(call, n_repeat=100).gpu_times[0])
        return float(times[len(times) // 2])
    if launcher.startswith("torch"):
        timer = importlib.import_module("torch.utils.benchmark").Timer("call()", globals={"call": call})
        return float(timer.timeit(100).median)
    jax, cuda = (sys.modules.get(name) for name in ("jax", "numba.cuda"))
    wait = jax.block_until_ready if jax else lambda result: (cuda or sys.modules["cupy"].cuda.Device()).synchronize()
    times = importlib.import_module("timeit").repeat(lambda: wait(call()), number=1, repeat=50)
    return float(sorted(times)[len(times) // 2])


if __name__ == "__main__":
    print(own_timer(sys.argv[1]))
elif "LAUNCHER" in os.environ:
    _call = globals()["with_" + os.environ["LAUNCHER"]]()

    def time_kernel() -> None:
        _call()
