"""A call's result as plain JSON, small enough to keep and exact enough to compare within a tolerance."""

import hashlib
import math
import numbers
from collections.abc import Mapping
from typing import Any, Dict, List

from . import frameworks

Description = Dict[str, Any]

MAX_VALUES = 2048
MAX_TEXT = 200
MAX_DEPTH = 16
PLAIN_TYPES = (bool, int, float, complex, list, tuple, dict)


def describe(value: Any, depth: int = 0) -> Description:
    """The host compares ``type`` and ``exact`` exactly, ``values`` within a tolerance, and ``items`` one by one."""
    name = type(value).__name__
    if depth > MAX_DEPTH:
        return {"type": name, "opaque": True}
    if value is None:
        return {"type": "None"}
    if isinstance(value, (str, bytes, bytearray)):
        return {"type": "str" if isinstance(value, str) else "bytes", "exact": _text(value)}
    array = as_array(value)
    if array is not None:
        return _array(array, depth)
    if isinstance(value, (bool, int)):
        return {"type": "bool" if isinstance(value, bool) else "int64", "exact": _text(hex(value), value)}
    if isinstance(value, float):
        return {"type": "float64", "values": [value]}
    if isinstance(value, complex):
        return {"type": "complex128", "values": [value.real, value.imag]}
    if isinstance(value, numbers.Number):
        return {"type": name, "exact": _text(str(value))}
    if isinstance(value, Mapping):
        keys = sorted(value, key=str)
        return dict(_sequence("dict", [value[key] for key in keys], depth), exact=_text(str([str(k) for k in keys])))
    if isinstance(value, (set, frozenset)):
        return _sequence("set", sorted(value, key=str), depth)
    if isinstance(value, (list, tuple)):
        return _sequence("sequence", list(value), depth)
    return {"type": name, "opaque": True}


def _text(text: Any, shown: Any = None) -> str:
    if len(text) <= MAX_TEXT:
        return str(text if shown is None else shown)
    data = text.encode(errors="backslashreplace") if isinstance(text, str) else bytes(text)
    return "{}… (sha256 {})".format(text[:40], hashlib.sha256(data).hexdigest()[:16])


def _sampling_step(count: int) -> int:
    """The step that keeps at most MAX_VALUES of `count` values."""
    return max(1, math.ceil(count / MAX_VALUES))


def _sequence(kind: str, items: List[Any], depth: int) -> Description:
    kind = "{}[{}]".format(kind, len(items))
    if len(items) <= MAX_VALUES:
        return {"type": kind, "items": [describe(item, depth + 1) for item in items]}
    # A long sequence is summarised: its numbers are sampled and summed like an array's, and the rest is hashed.
    values: List[float] = []
    digest = hashlib.sha256()
    pending = [describe(item, depth + 1) for item in reversed(items)]
    summary: Description = {"type": kind}
    while pending:
        item = pending.pop()
        digest.update(ascii((item["type"], item.get("exact"), item.get("hash"))).encode())
        values.extend(item.get("values", ()))
        pending.extend(reversed(item.get("items", ())))
        summary.update({key: item[key] for key in ("opaque", "precision") if key in item})
    step = _sampling_step(len(values))
    sums = [
        sum(abs(value) + value / 2 for value in values[start : start + step]) for start in range(0, len(values), step)
    ]
    return dict(summary, hash=digest.hexdigest(), values=values[::step], sums=sums)


def as_array(value: Any) -> Any:
    """The value as a NumPy array on the host, or None if it is not an array."""
    if type(value) in PLAIN_TYPES:  # a shortcut, since this runs for every item of a long list
        return None
    for framework in frameworks.imported():
        array = framework.to_numpy(value)
        if array is not None:
            return array
    # Many libraries follow one of these two conventions, MXNet the first.
    if hasattr(value, "asnumpy"):
        return value.asnumpy()
    return value.__array__() if hasattr(type(value), "__array__") else None


def _checksum(block: Any) -> float:
    """A sum in which nothing cancels, and in which a changed sign still shows."""
    return float(abs(block).sum() + block.sum() / 2)


def _array(array: Any, depth: int) -> Description:
    kind = str(array.dtype) + (str(list(array.shape)) if array.shape else "")
    flat = array.reshape(-1)
    if array.dtype.kind not in "fc":
        if flat.size == 1 and array.dtype.kind in "biu":
            return {"type": kind, "exact": str(flat.tolist()[0])}
        if array.dtype.kind in "biumMSU":
            return {"type": kind, "hash": hashlib.sha256(flat.tobytes()).hexdigest()}
        return {"type": kind, "items": [_sequence("sequence", flat.tolist(), depth + 1)]}
    if array.dtype.kind == "c":
        flat = flat.copy().view(flat.real.dtype)
    step = _sampling_step(flat.size)
    described = {"type": kind, "precision": flat.dtype.itemsize * 8, "values": flat[::step].astype(float).tolist()}
    if step > 1:  # Every element counts in one of these sums, so none goes unchecked.
        blocks = (flat[start : start + step].astype(float) for start in range(0, flat.size, step))
        described["sums"] = [_checksum(block[block == block]) for block in blocks]  # `==` leaves out NaNs
    return described
