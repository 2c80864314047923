"""Runs each built-in of one framework on the GPU in this one process, and prints a line of JSON for each.

At the small size its output must be the CPU's. At the full size it must run, and its time is printed.
"""

import json
import math
import sys
from typing import Any, Dict, Iterator, Tuple

from .. import devices, queued
from ..frameworks import as_array
from ..protocol import Skip
from ..workloads import BUILTINS, MODELS, load

Case = Tuple[str, Dict[str, Any]]

CALLS = 5
HALF = {"dtype": "bfloat16", "autocast": True}


def cases(framework: str) -> Iterator[Case]:
    if framework == "cupy":
        yield from (
            (name, {}) for name, each in BUILTINS.items() if each.module == "arrays" and "size" in each.parameters
        )
        yield "allreduce", {}
    elif framework == "torch":
        yield from ((name, {"framework": "torch"}) for name in MODELS)
        yield "resnet50", dict(HALF, framework="torch", autotune=True)
        yield "resnet50", {"framework": "torch", "dtype": "float16", "mode": "inference"}
        yield from ((name, HALF) for name in ("transformer", "conv3d"))
        yield from ((name, {"dtype": "float16"}) for name in ("attention", "conv2d", "gemm", "decode"))
        yield "fft2", {}
        yield "mlp", {"framework": "torch", "compile": True}
    else:
        yield from ((name, {"framework": framework}) for name in ("mlp", "lstm"))


def _magnitude(name: str, params: Dict[str, Any]) -> float:
    workload = load({"target": name, "params": params})
    result = workload.call()
    if workload.output:
        return float(workload.output(result))
    return 0.0 if result is None else float(abs(as_array(result)).mean())


def check(name: str, params: Dict[str, Any]) -> Tuple[bool, str]:
    workload = load({"target": name, "params": dict(params, device="gpu")})
    for _ in range(2):
        queued.wait_for(workload.call())
    device = devices.in_use()
    if not device or not device.gpu:
        return False, "it did not use the GPU"
    spans = queued.queued_turn(workload, device, CALLS)
    detail = "{:.3f} ms a call, {:.0%} of it until the call returned".format(
        spans["time"] / CALLS * 1000, spans["host_time"] / spans["time"]
    )
    if "device" not in BUILTINS[name].parameters:
        return True, detail
    on_gpu = _magnitude(name, dict(params, device="gpu", size="small"))
    on_cpu = _magnitude(name, dict(params, device="cpu", size="small", compile=False))
    agree = math.isclose(on_gpu, on_cpu, rel_tol=max(workload.tolerance or 0, 1e-2))
    return agree, detail if agree else "the GPU gives {} and the CPU {}".format(on_gpu, on_cpu)


def main(framework: str) -> None:
    for name, params in cases(framework):
        words = ["{}={}".format(key, value) for key, value in params.items() if key != "framework"]
        try:
            passed, detail = check(name, params)
            status = "passed" if passed else "failed"
        except Skip as skip:
            status, detail = "skipped", str(skip)
        except Exception as error:  # the other built-ins are still checked
            status, detail = "failed", "{}: {}".format(type(error).__name__, error)[:500]
        title = "{} on {}".format(" ".join([name, *words]), framework)
        print(json.dumps({"name": title, "status": status, "detail": detail}), flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
