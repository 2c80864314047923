"""From a profiler's file and line to the function there, and the package that it belongs to."""

import dis
import functools
import inspect
import linecache
import os
import re
import sys
import types
from importlib.machinery import SourceFileLoader
from typing import Any, Dict, Iterable, List, Optional, Sequence, Tuple

from ..owners import OWN, PYTHON, is_harness, package_of
from .generated import generator_of

# A profiler's frame: the file, a line within the function, and the function's plain name.
Raw = Tuple[str, int, str]
WAITING: Raw = ("", 0, "(waiting)")


@functools.lru_cache(maxsize=None)
def _functions(path: str) -> List[Tuple[int, int, str]]:
    """The first and last line and the qualified name of everything in a Python file that gets a frame of its own."""
    try:
        module = SourceFileLoader("module", path).get_code("module")
    except (OSError, SyntaxError, ValueError):
        return []
    found, waiting = [], [("", module)] if module else []
    while waiting:
        prefix, code = waiting.pop()
        for inner in code.co_consts:
            if isinstance(inner, types.CodeType):
                last = max(line or 0 for _, line in dis.findlinestarts(inner))
                found.append((inner.co_firstlineno, last, prefix + inner.co_name))
                waiting.append((prefix + inner.co_name + ".", inner))
    return sorted(found)


def _relative(path: str) -> Optional[str]:
    roots = [os.path.join(os.path.abspath(entry), "") for entry in sys.path]
    root = max((root for root in roots if path.startswith(root)), key=len, default=None)
    return path[len(root) :] if root else None


def is_python(file: str) -> bool:
    return file.endswith(".py") or (file.startswith("<") and file != "<unknown>")


def has_own_code(stack: Sequence[Raw]) -> bool:
    """A pool's idle threads have none. Their waiting says nothing about where the time goes."""
    return any(package_of(file) == OWN and not is_harness(file) for file, _, _ in stack)


def at_line(file: str, line: int) -> Raw:
    """For a profiler that gives no names."""
    around = [name for first, last, name in _functions(file) if first <= line <= last]
    return file, line, around[-1].rpartition(".")[2] if around else "<module>"


@functools.lru_cache(maxsize=None)
def describe(file: str, line: int, name: str) -> Dict[str, Any]:
    """`place` is its module, qualified name and plain name."""
    package = package_of(file)
    if not is_python(file):
        is_library = ".so" in os.path.basename(file)
        shown = _relative(file) or (os.path.basename(file) if is_library else file)
        return {"place": ["", name, name], "package": package, "file": shown, "line": line, "native": True}
    path = os.path.abspath(file) if os.path.exists(file) else file
    name = name.rpartition(".")[2]  # py-spy qualifies it where Python does
    generator = generator_of(file, name) if file.startswith("<") and package != PYTHON else None
    if generator:  # its made-up file name may differ between versions and processes
        name += " (generated)"
        return {"place": [generator, name, name], "package": generator, "file": file, "line": 0, "native": False}
    same_name = [(first, full) for first, _, full in _functions(path) if first <= line and full.split(".")[-1] == name]
    line, qualified = same_name[-1] if same_name else (line, name)
    shown = _relative(path) or os.path.basename(path)
    module = re.sub(r"^<frozen (.*)>$", r"\1", re.sub(r"\.py$", "", shown)).replace(os.sep, ".")
    place = [module.replace(".__init__", ""), qualified, name]
    return {"place": place, "package": package, "file": shown, "line": line, "native": False}


def recording(stacks: Iterable[Tuple[Sequence[Raw], float]]) -> Dict[str, Any]:
    """Weighted stacks as a `Recording`, without the harness's own frames."""
    numbers: Dict[Raw, int] = {}
    weights: Dict[Tuple[int, ...], float] = {}
    for stack, weight in stacks:
        key = tuple(numbers.setdefault(raw, len(numbers)) for raw in stack if not is_harness(raw[0]))
        weights[key] = weights.get(key, 0.0) + weight
    return {"frames": [describe(*raw) for raw in numbers], "stacks": list(weights.items())}


def source(file: str, qualified: str) -> Optional[str]:
    """The text of a function. `file` is as `describe` gives it."""
    for root in sys.path:
        path = os.path.join(root, file)
        lines = [line for line, _, name in _functions(path) if name == qualified]
        if lines:
            return "".join(inspect.getblock(linecache.getlines(path)[lines[-1] - 1 :]))
    return None
