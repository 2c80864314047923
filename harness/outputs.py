"""A call's result as plain JSON, small enough to keep and exact enough to compare within a tolerance."""

import array
import collections
import datetime
import enum
import hashlib
import math
import numbers
import pathlib
import re
import sys
from collections.abc import ItemsView, KeysView, Mapping, ValuesView
from typing import Any, Dict, Iterator, List, Sequence

from . import checksums
from .frameworks import as_array
from .output_parts import attributes, labelled_parts

Description = Dict[str, Any]

# The most values that a description keeps. A container divides its room among its items.
MAX_VALUES = 2048
LEAST_ROOM = 4
# The most items that are looked at one by one. An array counts as several, and a list of plain values as a few.
MAX_STEPS = 200_000
STEPS_FOR_AN_ARRAY, PLAIN_VALUES_TO_A_STEP = 30, 20
MAX_TEXT = 200
MAX_DEPTH = 16
PLAIN_TYPES = (bool, int, float, complex, list, tuple, dict)
SEQUENCES = (list, tuple, collections.deque, array.array, KeysView, ValuesView, ItemsView)
# Values that their text describes in full.
TEXTUAL = (numbers.Number, datetime.date, datetime.time, datetime.timedelta, enum.Enum, pathlib.PurePath, range)
TEXTUAL_NAMES = ("UUID", "NAType", "Period", "Interval")


def describe(value: Any, depth: int = 0) -> Description:
    """The host compares ``type``, ``exact`` and ``hash`` exactly, numbers within a tolerance, and parts one by one.

    ``opaque`` marks what was not looked at in full.
    """
    return _Describer().describe(value, MAX_VALUES, depth)


class _Describer:
    def __init__(self) -> None:
        self.steps_left = MAX_STEPS

    def describe(self, value: Any, room: int, depth: int) -> Description:
        self.steps_left -= 1
        if value is None:
            return {"type": "None"}
        if isinstance(value, (str, bytes, bytearray)):
            return {"type": "str" if isinstance(value, str) else "bytes", "exact": _text(value)}
        if isinstance(value, int):
            return {"type": "bool" if isinstance(value, bool) else "int64", "exact": _text(hex(value), value)}
        if isinstance(value, float):
            return {"type": "float64", "values": [float(value)]}
        if depth > MAX_DEPTH or self.steps_left < -MAX_STEPS // 4:
            return _opaque(value)
        try:
            return self._compound(value, room, depth + 1)
        except Exception:  # the result's own code raised it, which is no reason to lose the benchmark's time
            return _opaque(value)

    def _compound(self, value: Any, room: int, depth: int) -> Description:
        name = type(value).__name__
        if type(value) not in PLAIN_TYPES:
            parts = labelled_parts(value)
            if parts is not None:
                return self._fields("sparse matrix" if hasattr(value, "tocsr") else name, parts, room, depth)
            # The test of the type is a shortcut, since this runs for every item of a long list.
            found = None if type(value) in PLAIN_TYPES else as_array(value)
            if found is not None:
                return self._array(found, str(getattr(value, "dtype", "")).rpartition(".")[2], room, depth)
        if isinstance(value, complex):
            return {"type": "complex128", "values": [value.real, value.imag]}
        if isinstance(value, Mapping):
            keys = sorted(value, key=str)
            items = self._sequence("dict", [value[key] for key in keys], room, depth)
            # 1 and "1" are different keys. A repr would not do, since NumPy 2 changed that of its numbers.
            names = ["'{}'".format(key) if isinstance(key, str) else str(key) for key in keys]
            return dict(items, exact=_text("[{}]".format(", ".join(names))))
        if isinstance(value, (set, frozenset)):
            return self._sequence("set", sorted(value, key=str), room, depth)
        if isinstance(value, SEQUENCES):
            return self._sequence("sequence", value if isinstance(value, list) else list(value), room, depth)
        if isinstance(value, TEXTUAL) or name in TEXTUAL_NAMES:
            return {"type": name, "exact": _text(str(value))}
        parts = attributes(value)
        return self._fields(name, parts, room, depth) if parts else _opaque(value)

    def _fields(self, kind: str, parts: Dict[str, Any], room: int, depth: int) -> Description:
        share = room // len(parts)
        if share < LEAST_ROOM:
            return self._folded(kind, list(parts.values()), room, depth)
        return {"type": kind, "fields": {name: self.describe(part, share, depth) for name, part in parts.items()}}

    def _sequence(self, kind: str, items: Sequence[Any], room: int, depth: int) -> Description:
        kind = "{}[{}]".format(kind, len(items))
        if len(items) * LEAST_ROOM <= room:
            return {"type": kind, "items": [self.describe(item, room // len(items), depth) for item in items]}
        if len(items) // PLAIN_VALUES_TO_A_STEP <= max(0, self.steps_left):
            types = set(map(type, items))
            if types == {float} or types <= {bool, str, bytes, type(None), int}:
                self.steps_left -= len(items) // PLAIN_VALUES_TO_A_STEP
                found = checksums.of_list(items, room) if types == {float} else {"hash": _hash_of(items)}
                return dict(found, type=kind)
        return self._folded(kind, items, room, depth)

    def _folded(self, kind: str, items: Sequence[Any], room: int, depth: int) -> Description:
        """Too many items to keep apart. Their numbers are summed like an array's, and the rest is hashed."""
        folded: Description = {"type": kind}
        values: List[float] = []
        digest = hashlib.sha256()
        for looked_at, place in enumerate(self._affordable_places(len(items))):
            if place > looked_at:
                folded["opaque"] = True
            pending = [self.describe(items[place], 2 * LEAST_ROOM, depth)]
            while pending:
                part = pending.pop()
                digest.update(ascii((part["type"], part.get("exact"), part.get("hash"))).encode())
                values += part.get("sums") or part.get("values", ())
                pending += part.get("items") or part.get("fields", {}).values()
                for key in part.keys() & {"opaque", "precision", "mantissa"}:
                    folded[key] = min(part[key], folded[key]) if key in folded else part[key]
        summary = checksums.of_list(values, room)
        digest.update(summary.get("hash", "").encode())
        return dict(folded, **dict(summary, hash=digest.hexdigest()[:16]))

    def _affordable_places(self, count: int) -> Iterator[int]:
        """Every place, until the steps run short. Then an even sample of the rest, which has the last place."""
        at_start, place, taken = self.steps_left, 0, 0
        while place < count - 1:
            yield place
            taken += 1
            needed = (count - 1 - place) * (at_start - self.steps_left) / taken
            stride = 1 if self.steps_left > MAX_STEPS // 2 else math.ceil(needed / max(1, self.steps_left))
            place += max(1, stride)
        yield count - 1

    def _array(self, found: Any, own_type: str, room: int, depth: int) -> Description:
        """`own_type` is the element type before the value became a NumPy array, which may have widened it."""
        self.steps_left -= STEPS_FOR_AN_ARRAY
        narrow = re.fullmatch(r"bfloat16|float\d_e\dm(\d)\w*", own_type)
        kind = (own_type if narrow else str(found.dtype)) + (str(list(found.shape)) if found.shape else "")
        flat = sys.modules["numpy"].asarray(found).reshape(-1)
        if narrow:
            return dict(checksums.of_array(flat, room), type=kind, mantissa=int(narrow.group(1) or 7))
        if flat.dtype.kind in "fc":
            flat = flat.copy().view(flat.real.dtype) if flat.dtype.kind == "c" else flat
            return dict(checksums.of_array(flat, room), type=kind, precision=flat.dtype.itemsize * 8)
        if flat.size == 1 and flat.dtype.kind in "biu":
            return {"type": kind, "exact": str(flat.tolist()[0])}
        if flat.dtype.kind in "biumMSU":
            return {"type": kind, "hash": hashlib.sha256(flat.tobytes()).hexdigest()}
        if flat.dtype.names:
            return self._fields(kind, {name: flat[name] for name in flat.dtype.names}, room, depth)
        return {"type": kind, "items": [self._sequence("sequence", flat.tolist(), room, depth + 1)]}


def _opaque(value: Any) -> Description:
    return {"type": type(value).__name__, "opaque": True}


def _hash_of(items: Sequence[Any]) -> str:
    digest = hashlib.sha256()
    for start in range(0, len(items), MAX_VALUES):
        digest.update(ascii(items[start : start + MAX_VALUES]).encode())
    return digest.hexdigest()[:16]


def _text(text: Any, shown: Any = None) -> str:
    if len(text) <= MAX_TEXT:
        return str(text if shown is None else shown).encode(errors="backslashreplace").decode()
    data = text.encode(errors="backslashreplace") if isinstance(text, str) else bytes(text)
    # The password in a URL that is cut short could not be recognised.
    start = re.sub(r"(?s)://.*", "://", _text(text[:40]))
    return "{}… (sha256 {})".format(start, hashlib.sha256(data).hexdigest()[:16])
