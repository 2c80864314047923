"""A stand-in for NVIDIA's driver. It shows that a path runs and waits, and never a speed or a correct number.

Device memory is host memory, kernels compute nothing, and each launch keeps a pretend queue busy for FAKE_US
microseconds. FAKE_GPUS, FAKE_CC, FAKE_MHZ and FAKE_THROTTLE describe the cards.
"""

import json
import re
import shutil
import subprocess
from pathlib import Path

HERE = Path(__file__).parent


def compile_library(folder, name, *arguments):
    link = f"-Wl,-Bsymbolic,-soname,{name}"
    subprocess.run(["gcc", "-w", "-shared", "-fPIC", link, "-o", folder / name, *arguments], check=True)


def build_driver(folder, *more_sources):
    """The driver and NVML. Returns the variables that make a process find them."""
    compile_library(folder, "libcuda.so.1", HERE / "driver.c", *more_sources)
    (folder / "libnvidia-ml.so.1").symlink_to("libcuda.so.1")
    return {"LD_LIBRARY_PATH": str(folder)}


def build_for_cupy(folder, site):
    """Also the runtime, and whatever needs a device in cuBLAS, cuDNN and NCCL. `site` has CUDA 12's headers."""
    written = (HERE / "driver.c").read_text() + (HERE / "libraries.c").read_text()

    def declared(pattern, headers):
        return {name for path in site.glob(headers) for name in re.findall(pattern, path.read_text(errors="replace"))}

    idle = declared(r"CUDAAPI (cu\w+)\(", "nvidia/cuda_runtime/include/cuda.h")
    idle |= {f"{name}_v2" for name in idle} | {"ncclGroupStart", "ncclGroupEnd", "ncclCommDestroy"}
    launching = declared(r"(cudnn\w+)\([^)]*cudnnHandle_t handle", "nvidia/cudnn/include/*.h") | {"ncclAllReduce"}
    launching |= declared(r"(cublas\w+)\(\s*cublasHandle_t", "nvidia/cublas/include/cublas_api.h")
    idle |= {name for name in launching if re.search("Set|Get|Destroy", name)}
    lines = ["int cuLaunchKernel(void);", "int fake_ok(void) { return 0; }"]
    for name in sorted(idle | launching):
        if not re.search(rf"\b{name}[()]", written):
            lines.append(f"int {name}(void) {{ return {'0' if name in idle else 'cuLaunchKernel()'}; }}")
    (folder / "rest.c").write_text("\n".join(lines))
    variables = build_driver(folder, HERE / "libraries.c", folder / "rest.c")
    (folder / "places.json").write_text(json.dumps(_runtime_places(site)))
    shutil.copy(HERE / "redirect.py", folder / "sitecustomize.py")
    return variables | {"LD_PRELOAD": str(folder / "libcuda.so.1"), "PYTHONPATH": str(folder)}


def _runtime_places(site):
    """For each of CuPy's modules that links the runtime statically, the offsets of its entry points."""
    places = {}
    for path in site.glob("cupy*/**/*.so"):
        symbols = subprocess.run(["nm", "-p", path], capture_output=True, text=True).stdout
        found = re.findall(r"^(\w+) t (cuda(?!RuntimeGetVersion|GetError)[A-Z]\w+)$", symbols, re.MULTILINE)
        offsets = {name: int(offset, 16) for offset, name in found}
        if "cudaMalloc" in offsets:
            places[str(path.relative_to(site))] = offsets
    return places


def put_smi(folder, card, slices=""):
    """An nvidia-smi that has one card, given as "name, driver, compute capability"."""
    listing = f"GPU 0: {card.split(',')[0]} (UUID: GPU-1111)\n{slices}"
    program = folder / "nvidia-smi"
    program.write_text(f'#!/bin/sh\nif [ "$1" = -L ]; then echo "{listing}"; else echo "0, GPU-1111, {card}"; fi\n')
    program.chmod(0o755)
