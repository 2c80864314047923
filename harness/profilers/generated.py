"""The package that generated a function which has no file."""

import functools
import gc
import re
import sys
import types
from typing import Any, List, Optional

from ..owners import OWN, PYTHON, package_of
from ..probes import packages


@functools.lru_cache(maxsize=None)
def _functions_of(file: str) -> List[Any]:
    functions = (each for each in gc.get_objects() if type(each) is types.FunctionType)
    return [each for each in functions if each.__code__.co_filename == file]


def _owner(module: Any) -> Optional[str]:
    package = package_of(getattr(sys.modules.get(str(module)), "__file__", None) or "")
    return None if package in (OWN, PYTHON) else package


def generator_of(file: str, name: str) -> Optional[str]:
    """The package that its made-up file name starts with, or else the only one whose names it runs among."""
    word = re.split(r"[^\w]", file[1:])[0]
    if package_of(file) or word in packages.owners().values():
        return package_of(file) or word
    modules = set()
    for function in _functions_of(file):
        code, names = function.__code__, function.__globals__
        if code.co_name == name:
            used = [names[each] for each in code.co_names if each in names]
            modules |= {names.get("__name__"), *(getattr(each, "__module__", None) for each in used)}
    found = set(filter(None, map(_owner, modules)))
    return found.pop() if len(found) == 1 else None
