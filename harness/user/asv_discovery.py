"""The user's benchmarks in a file or folder, found and named as asv does it."""

import functools
import inspect
import itertools
import os
import re
import sys
import traceback
import types
from collections import Counter
from typing import Any, Callable, Dict, Iterator, List, Optional, Sequence, Tuple

from ..devices import lacks_gpu
from ..owners import OWN, package_of
from .importing import import_benchmarks, module_names

MAX_COMBINATIONS = 100000
KINDS = {"time": "Time", "timeraw": "Timeraw", "track": "Track", "peakmem": "PeakMem", "mem": "Mem"}
# A module's variable counts as one of asv's attributes only if it has one of these types.
SHAPES: Dict[str, Tuple[type, ...]] = {
    **dict.fromkeys(("timeout", "warmup_time"), (int, float)),
    **dict.fromkeys(("params", "param_names", "skip_params"), (list, tuple, range)),
    "number": (int,),
    "unit": (str,),
}


def kind_of(name: str) -> Optional[str]:
    found = (kind for kind, word in KINDS.items() if re.match(r"({}_|{}[A-Z_]).".format(kind, word), name))
    return next(found, None)


class Entry:
    """A function or method, with the places where its attributes may stand."""

    def __init__(self, module: Any, owner: str, name: str) -> None:
        self.module = module
        self.instance = getattr(module, owner)() if owner else None
        self.function = getattr(self.instance if owner else module, name)
        self.given_name = getattr(self.function, "benchmark_name", None)
        self.kind = kind_of((self.given_name or name).split(".")[-1])
        variables = {key: vars(module)[key] for key, kinds in SHAPES.items() if type(vars(module).get(key)) in kinds}
        if not inspect.signature(self.function).parameters:
            variables.pop("params", None)
        self._attribute_holders = [self.function, self.instance, types.SimpleNamespace(**variables)]

    def attribute(self, name: str, default: Any = None) -> Any:
        found = (getattr(holder, name, None) for holder in self._attribute_holders)
        return next((value for value in found if value is not None), default)

    def hooks(self, name: str) -> List[Any]:
        """The hooks of this name on the module, the class and the function. Case is ignored, so `setUp` counts."""
        places = (self.module, self.instance, self.function)
        found = (getattr(place, key) for place in places for key in dir(place) if key.lower() == name)
        return list(filter(callable, found))

    def axes(self) -> List[Sequence[Any]]:
        params = list(self.attribute("params", ()))
        axes = [params] if params and not isinstance(params[0], (list, tuple)) else list(map(list, params))
        count = functools.reduce(lambda product, axis: product * len(axis), axes, 1)
        if count > MAX_COMBINATIONS:
            raise ValueError("its params have {:,} combinations, and the limit is {:,}".format(count, MAX_COMBINATIONS))
        return list(axes)

    def combinations(self) -> List[Tuple[Any, ...]]:
        return list(itertools.product(*self.axes()))

    def labels(self) -> List[Tuple[str, ...]]:
        return list(itertools.product(*map(_labels, self.axes())))


def _labels(values: Sequence[Any]) -> List[str]:
    """Each value's repr without memory addresses, which differ between processes. Equal labels are numbered."""
    texts = [re.sub(r" at 0x\w+", "", repr(value)) for value in values]
    counts = Counter(texts)
    return [
        "{} ({})".format(text, texts[:index].count(text)) if counts[text] > 1 else text
        for index, text in enumerate(texts)
    ]


def _is_benchmark(name: str, value: Any) -> bool:
    given = getattr(value, "benchmark_name", None)
    named = kind_of(given.split(".")[-1] if isinstance(given, str) else name)
    return bool(named) and not getattr(value, "skip_benchmark", False)


def _file_of(value: Any) -> str:
    return getattr(sys.modules.get(str(getattr(value, "__module__", ""))), "__file__", None) or ""


def _members(module: Any) -> Iterator[Tuple[str, str]]:
    """A class that the module imports from another package holds no benchmarks, whatever its methods are called."""
    own_package = package_of(getattr(module, "__file__", None) or "")
    for name, value in list(vars(module).items()):
        if name.startswith("_") or inspect.isbuiltin(value):  # not `from time import time_ns`
            continue
        if inspect.isclass(value):
            if inspect.isabstract(value) or package_of(_file_of(value)) not in (OWN, own_package, None):
                continue
            for method in dir(value):
                member = getattr(value, method, None)
                if (inspect.isfunction(member) or inspect.ismethod(member)) and _is_benchmark(method, member):
                    yield name, method
        elif callable(value) and (inspect.isfunction(value) or kind_of(name)) and _is_benchmark(name, value):
            yield "", name


def _problem(name: str, error: Exception) -> Dict[str, Any]:
    status, reason = "failed", "{}: {}".format(type(error).__name__, error)
    if lacks_gpu(error):
        status, reason = "skipped", "no GPU"
    return {"name": name, "status": status, "error": reason, "log": traceback.format_exc()}


def _described(module: Any, module_name: str, owner: str, function: str) -> Iterator[Dict[str, Any]]:
    place = [re.sub(r"\.?__init__$", "", module_name), getattr(module, owner).__name__ if owner else "", function]
    name = ".".join(filter(None, place))
    try:
        entry = Entry(module, owner, function)
        labels = entry.labels()
    except Exception as error:
        yield _problem(name, error)
        return
    caches = entry.hooks("setup_cache")
    for index, values in enumerate(labels):
        yield {
            "name": (entry.given_name or name) + ("({})".format(", ".join(values)) if values else ""),
            "address": [module_name, owner, function, index],
            "timeout": entry.attribute("timeout"),
            "setup_timeout": getattr(caches[-1], "timeout", None) if caches else None,
            "warmup": max(0, entry.attribute("warmup_time", 0)) or None,
            # Other benchmarks' imports would count as its memory.
            "fresh": entry.kind == "peakmem",
        }


def discover(path: str, wanted: Optional[Callable[[str], bool]] = None) -> List[Dict[str, Any]]:
    """Each entry has the benchmark's ``name`` and either its ``address`` for ``load`` or an ``error``.

    ``wanted`` chooses the files to import.
    """
    found: List[Dict[str, Any]] = []
    for module_name in module_names(path):
        if wanted and not wanted(os.path.join(path, *module_name.split(".")) + ".py" if module_name else path):
            continue
        try:
            module = import_benchmarks(path, module_name)
        except Exception as error:
            if module_name in ("", "__init__"):
                raise
            found.append(_problem(re.sub(r"\.__init__$", "", module_name), error))
            continue
        for owner, function in _members(module):
            found += _described(module, module_name, owner, function)
    return found
