"""As sitecustomize: sends the CUDA runtime inside CuPy's modules to the null GPU, in this process only. x86-64."""

import ctypes
import json
import struct
from importlib.machinery import ExtensionFileLoader
from pathlib import Path

HERE = Path(__file__).parent
PLACES = json.loads((HERE / "places.json").read_text())
READ_WRITE_EXECUTE, PAGE = 7, 4096
driver, libc = ctypes.CDLL(str(HERE / "libcuda.so.1")), ctypes.CDLL(None)
create_plainly = ExtensionFileLoader.create_module


def create_module(self, spec):
    if offsets := PLACES.get(spec.origin.split("site-packages/")[-1]):
        base = ctypes.c_size_t.from_address(ctypes.CDLL(spec.origin)._handle).value
        start, end = (base + min(offsets.values())) // PAGE * PAGE, base + max(offsets.values()) + 16
        libc.mprotect(ctypes.c_size_t(start), ctypes.c_size_t(end - start), READ_WRITE_EXECUTE)
        for name, offset in offsets.items():
            target = ctypes.cast(getattr(driver, name, driver.fake_ok), ctypes.c_void_p).value
            jump = b"\x49\xbb" + struct.pack("Q", target) + b"\x41\xff\xe3"  # mov r11, target; jmp r11
            ctypes.memmove(base + offset, jump, len(jump))
    return create_plainly(self, spec)


ExtensionFileLoader.create_module = create_module
