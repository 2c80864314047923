"""The values that functions may have read: globals, class attributes, defaults and closures, found by their names."""

import array
import collections
import functools
import gc
import itertools
import re
import sys
import types
from typing import Any, DefaultDict, Dict, List, Set, Tuple

from ..owners import PYTHON
from . import identity

SCALARS = (type(None), bool, int, float, complex, str, bytes, range)
PATTERN = type(re.compile(""))
CONTAINERS_IN_C = (functools.partial, collections.deque, array.array, bytearray, types.MappingProxyType)
# How far a value is followed, and how many items of a container are looked at.
DEPTH, ITEMS = 3, 200
# These say where code is and what it is called, and do not change what it does.
LABELS = {"__doc__", "__file__", "__name__", "__path__", "__module__", "__qualname__", "__spec__", "__version__"}


def _is_one_of(kind: type, kinds: Tuple[type, ...]) -> bool:
    """`in` would run the `__eq__` of a metaclass."""
    return type(kind) is type and kind in kinds


def _is_constant(value: Any) -> bool:
    kind = type(value)
    if _is_one_of(kind, (tuple, frozenset)):
        return all(map(_is_constant, value))
    return _is_one_of(kind, SCALARS) or kind is PATTERN


def _attributes(value: Any) -> Dict[str, Any]:
    """Without running any of the object's own code."""
    try:
        return dict(object.__getattribute__(value, "__dict__"))
    except (AttributeError, TypeError):
        slots = [each for kind in type(value).__mro__ for each in vars(kind).values()]
        found = {}
        for slot in (each for each in slots if type(each) is types.MemberDescriptorType):
            try:
                found[slot.__name__] = slot.__get__(value)
            except AttributeError:
                continue
        return found


def _hidden_parts(value: Any) -> List[Any]:
    """What an object that is written in C holds, as a `partial` or an array does, and its size."""
    if not _is_one_of(type(value), CONTAINERS_IN_C) and type(value).__name__ != "ndarray":
        return []
    return [value.__sizeof__(), *gc.get_referents(value)[:ITEMS]]


class Values:
    """For each package, two digests: of its constants, and of its other objects, which may also change as it runs."""

    def __init__(self, ran: Set[types.CodeType]) -> None:
        self.ran, self.names = ran, identity.names_in(ran) - LABELS
        self.found: DefaultDict[Tuple[str, str], Set[str]] = collections.defaultdict(set)
        self._seen: Set[int] = set()
        files = {code.co_filename for code in ran}
        for module in list(sys.modules.values()):
            if _attributes(module).get("__file__") in files:
                self._module(module)

    def digests(self) -> Dict[Tuple[str, str], str]:
        return {key: identity.digest(sorted(some)) for key, some in self.found.items()}

    def _is_new(self, value: Any) -> bool:
        is_new = id(value) not in self._seen
        self._seen.add(id(value))
        return is_new

    def _module(self, module: Any) -> None:
        names = _attributes(module)
        owner = identity.owner(names.get("__file__") or "<frozen")
        if owner not in (PYTHON, identity.OURS) and self._is_new(module):
            self._namespace(owner, names)

    def _class(self, kind: type) -> None:
        for each in filter(self._is_new, kind.__mro__):
            module = _attributes(sys.modules.get(str(vars(each).get("__module__"))))
            owner = identity.owner(module.get("__file__") or "<frozen")
            if owner not in (PYTHON, identity.OURS):
                self._namespace(owner, dict(vars(each)))

    def _has_run(self, value: Any) -> bool:
        if _is_one_of(type(value), (staticmethod, classmethod)):
            value = value.__func__
        if issubclass(type(value), type):
            return any(self._has_run(each) for each in vars(value).values() if not issubclass(type(each), type))
        return type(value) is types.FunctionType and value.__code__ in self.ran

    def _namespace(self, owner: str, names: Dict[str, Any]) -> None:
        for name, value in names.items():
            if name in self.names or self._has_run(value):
                described = self._described(value, DEPTH)
                if described is not None:
                    self.found[owner, "constants" if _is_constant(value) else "objects"].add(repr((name, described)))

    def _described(self, value: Any, depth: int) -> Any:
        """None for modules and classes, whose values count under their own package, and for code that did not run."""
        kind = type(value)
        if _is_one_of(kind, SCALARS):
            return identity.without_place(value) if kind is str else hex(value) if kind is int else repr(value)
        if kind is PATTERN:
            return value.pattern, value.flags
        if issubclass(kind, types.ModuleType):
            return self._module(value)
        if issubclass(kind, type):
            return self._class(value)
        if _is_one_of(kind, (staticmethod, classmethod)):
            return self._described(value.__func__, depth)
        if kind is types.FunctionType:
            return self._parts(_bound_values(value), depth) or None if value.__code__ in self.ran else None
        for plain in (dict, list, tuple, set, frozenset):
            if issubclass(kind, plain):
                items = list(itertools.islice(dict.items(value) if plain is dict else plain.__iter__(value), ITEMS))
                parts = self._parts(items, depth + (plain is dict))
                return plain.__len__(value), sorted(map(repr, parts)) if plain in (set, frozenset) else parts
        self._class(kind)
        read = [each for each in sorted(_attributes(value).items(), key=lambda e: str(e[0])) if each[0] in self.names]
        return kind.__name__, self._parts(read or _hidden_parts(value), depth + 1 if depth > 1 else 0)

    def _parts(self, values: List[Any], depth: int) -> List[Any]:
        return [self._described(each, depth - 1) for each in values] if depth > 0 else []


def _bound_values(function: Any) -> List[Any]:
    values = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
    for cell in function.__closure__ or ():
        try:
            values.append(cell.cell_contents)
        except ValueError:  # it is not yet set
            continue
    return values
