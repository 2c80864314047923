"""Records what the GPU runs through CUPTI's activity API, whichever framework launches it.

The numbers and offsets are those of cupti_activity.h. A test checks them against the headers of CUDA 11.8 to 13.
"""

import ctypes
from typing import Any, Callable, Dict, List, Optional

from ..kernels import COPY, KERNEL, Activity, NoTrace
from . import libraries

# Of CUpti_ActivityKind.
MEMCPY, MEMSET, CONCURRENT_KERNEL, PEER_MEMCPY = 1, 2, 10, 22
KINDS = (MEMCPY, MEMSET, CONCURRENT_KERNEL, PEER_MEMCPY)
# Every version of these records has its times in the same place, and every kernel record its name.
COPY_KIND_AT, START_AT, END_AT, NAME_AT = 4, 16, 24, 104
# Of CUpti_ActivityMemcpyKind, in the words of PyTorch's profiler.
COPIES = dict(enumerate(("HtoD", "DtoH", "HtoA", "AtoH", "AtoA", "AtoD", "DtoA", "DtoD", "HtoH", "PtoP"), 1))
FLUSH_FORCED = 1
BUFFER_BYTES = 32 << 20

_size = ctypes.POINTER(ctypes.c_size_t)
Requested = ctypes.CFUNCTYPE(None, ctypes.POINTER(ctypes.c_void_p), _size, _size)
Completed = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_uint32, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_size_t)
# CUPTI may call back for as long as the process lives.
_callbacks: List[Any] = []


def demangled(name: bytes) -> str:
    demangle = ctypes.CDLL("libstdc++.so.6")["__cxa_demangle"]
    demangle.restype = ctypes.c_char_p
    # It would read a plain name such as `f` as that of a type.
    readable = demangle(name, None, None, None) if name.startswith(b"_Z") else None
    return (readable or name).decode(errors="replace")


def read_record(address: int, names: Dict[bytes, str]) -> Optional[Activity]:
    """`names` remembers the demangled names."""
    kind = ctypes.c_uint32.from_address(address).value
    if kind not in KINDS:
        return None
    start, end = (ctypes.c_uint64.from_address(address + offset).value for offset in (START_AT, END_AT))
    if not start or end < start:  # CUPTI could not time it
        return None
    if kind == CONCURRENT_KERNEL:
        name = ctypes.c_char_p.from_address(address + NAME_AT).value or b"unnamed"
        if name not in names:
            names[name] = demangled(name)
        return Activity(KERNEL, names[name], start, end)
    if kind == MEMSET:
        return Activity(COPY, "Memset", start, end)
    direction = COPIES.get(ctypes.c_uint8.from_address(address + COPY_KIND_AT).value, "of another kind")
    return Activity(COPY, "Memcpy " + direction, start, end)


def _library() -> Any:
    try:
        return ctypes.CDLL(libraries.find_cupti())
    except OSError:
        raise NoTrace(
            "the cell has no CUPTI. Add --with nvidia-cuda-cupti-cu12, or nvidia-cuda-cupti for CUDA 13"
        ) from None


def trace(run: Callable[[], None]) -> List[Activity]:
    """What the GPU did during `run`, which must wait for it."""
    cupti = _library()
    buffers, filled = [], []

    def requested(address: Any, size: Any, most_records: Any) -> None:
        buffers.append((ctypes.c_uint64 * (BUFFER_BYTES // 8))())  # aligned to 8 bytes, as CUPTI requires
        address[0], size[0], most_records[0] = ctypes.addressof(buffers[-1]), BUFFER_BYTES, 0

    def completed(context: int, stream: int, address: int, size: int, valid: int) -> None:
        filled.append((address, valid))

    def check(status: int) -> None:
        if status:
            text = ctypes.c_char_p()
            cupti.cuptiGetResultString(status, ctypes.byref(text))
            raise NoTrace("CUPTI refused with {}".format(text.value.decode() if text.value else status))

    _callbacks.extend((Requested(requested), Completed(completed)))
    check(cupti.cuptiActivityRegisterCallbacks(*_callbacks[-2:]))
    try:
        for kind in KINDS:
            check(cupti.cuptiActivityEnable(kind))
        run()
        check(cupti.cuptiActivityFlushAll(FLUSH_FORCED))
    finally:
        for kind in KINDS:
            cupti.cuptiActivityDisable(kind)
    dropped = ctypes.c_size_t(0)
    cupti.cuptiActivityGetNumDroppedRecords(None, 0, ctypes.byref(dropped))
    if dropped.value:
        raise NoTrace("CUPTI dropped {} records".format(dropped.value))
    found = []
    names: Dict[bytes, str] = {}
    for address, valid in filled:
        record = ctypes.c_void_p()
        while not cupti.cuptiActivityGetNextRecord(
            ctypes.c_void_p(address), ctypes.c_size_t(valid), ctypes.byref(record)
        ):
            found.append(read_record(record.value or 0, names))
    return [activity for activity in found if activity]
