"""Compile time of a small kernel. It needs neither a GPU nor CuPy."""

import ctypes
import os
import uuid
from typing import Any, Dict

from ..probes import libraries
from ..protocol import Refusal, Skip
from ..workload import Workload

KERNEL = """
extern "C" __global__ void softmax_%s(const float* in, float* out, int columns) {
    __shared__ float partial[256];
    const float* row = in + blockIdx.x * columns;
    float total = 0.0f;
    for (int i = threadIdx.x; i < columns; i += blockDim.x) total += expf(row[i]);
    partial[threadIdx.x] = total;
    for (int half = 128; half > 0; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half) partial[threadIdx.x] += partial[threadIdx.x + half];
    }
    __syncthreads();
    for (int i = threadIdx.x; i < columns; i += blockDim.x)
        out[blockIdx.x * columns + i] = expf(row[i]) / partial[0];
}
"""


def build(name: str, params: Dict[str, Any]) -> Workload:
    os.environ["CUDA_CACHE_DISABLE"] = "1"
    try:
        nvrtc = ctypes.CDLL(libraries.find("nvrtc"))
    except OSError:
        raise Skip("no NVRTC in this cell; give it a `cuda` version") from None
    nvrtc.nvrtcGetErrorString.restype = ctypes.c_char_p
    major, minor = ctypes.c_int(), ctypes.c_int()
    nvrtc.nvrtcVersion(ctypes.byref(major), ctypes.byref(minor))
    # The default architecture changes between releases. Every release from 10 to 13 knows 7.5.
    arch = params["arch"] or ("compute_75" if major.value >= 10 else "compute_60")
    options = (ctypes.c_char_p * 1)("--gpu-architecture={}".format(arch).encode())

    def check(status: int) -> None:
        if status:
            raise Refusal("NVRTC failed for {}: {}".format(arch, nvrtc.nvrtcGetErrorString(status).decode()))

    def compile_kernel() -> None:
        # No cache, in this process or on disk, has seen a kernel of this name.
        source = (KERNEL % uuid.uuid4().hex).encode()
        program, size = ctypes.c_void_p(), ctypes.c_size_t()
        check(nvrtc.nvrtcCreateProgram(ctypes.byref(program), source, b"kernel.cu", 0, None, None))
        check(nvrtc.nvrtcCompileProgram(program, len(options), options))
        check(nvrtc.nvrtcGetPTXSize(program, ctypes.byref(size)))
        check(nvrtc.nvrtcDestroyProgram(ctypes.byref(program)))

    return Workload(compile_kernel, {"kernel": "row softmax, new name each call", "arch": arch})
