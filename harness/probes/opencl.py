"""The OpenCL device that ClPy takes, which may well be a CPU."""

import ctypes

ALL_KINDS, NAME = 0xFFFFFFFF, 0x102B


def first_device() -> str:
    library = ctypes.CDLL("libOpenCL.so.1")
    platform, device, name = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.create_string_buffer(256)
    library.clGetPlatformIDs(1, ctypes.byref(platform), None)
    library.clGetDeviceIDs(platform, ctypes.c_uint64(ALL_KINDS), 1, ctypes.byref(device), None)
    library.clGetDeviceInfo(device, NAME, ctypes.c_size_t(len(name)), name, None)
    return name.value.decode(errors="replace") or "unknown"
