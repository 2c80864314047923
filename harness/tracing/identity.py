"""Whose a function or a library is, and a digest that stays the same when a release only moves it."""

import csv
import functools
import hashlib
import os
import re
import sys
import types
from typing import Any, Dict, Iterable, List

from ..children import HARNESS
from ..owners import OWN, is_harness, package_of
from ..probes import packages

# The owner of this folder's code.
OURS = "(harness)"
BUILT_IN_BENCHMARKS = tuple(os.path.join(HARNESS, name) for name in ("workloads", "frameworks"))
# Files of a package that are code, or that no program reads.
NO_DATA = re.compile(r"^\.\./|\.dist-info/|(^|/)tests?/|\.(py[cix]?|px[di]|so[.\d]*|[ch](pp)?|typed|md|rst)$")


def digest(*parts: Any) -> str:
    return hashlib.sha256(repr(parts).encode("utf-8", "backslashreplace")).hexdigest()[:12]


def owner(file: str) -> str:
    """The built-in benchmarks count as the user's code, and so does code that has no file."""
    return OURS if is_harness(file) and not file.startswith(BUILT_IN_BENCHMARKS) else package_of(file) or OWN


def without_place(text: str) -> str:
    """The folders of two cells differ, and so do addresses."""
    return re.sub(r"\b0x[0-9a-f]{6,}", "", text.replace(sys.prefix, "").replace(os.getcwd(), ""))


def _constant(value: Any) -> Any:
    if isinstance(value, types.CodeType):  # an inner function counts when it runs
        return "code"
    if isinstance(value, frozenset):
        return sorted(map(repr, value))
    return repr(value)


@functools.lru_cache(maxsize=None)
def _function(code: types.CodeType, file: str) -> str:
    import dis

    # Only the constants that it loads count. So its docstring does not, nor the places that a docstring moves them to.
    steps = [
        (step.opcode, _constant(step.argval) if step.opcode in dis.hasconst or step.opcode in dis.hasname else step.arg)
        for step in dis.get_instructions(code)
    ]
    text = repr(steps)
    # Generators number the names that they make, in the order in which they happen to be asked.
    return digest(re.sub(r"(?<=[A-Za-z_])\d+", "", text) if file.startswith("<") else text)


def function(code: types.CodeType) -> str:
    return _function(code, code.co_filename)


@functools.lru_cache(maxsize=None)
def _listed_files(package: str) -> Dict[str, List[str]]:
    """By absolute path: the name and the hash that the package's record gives."""
    for each in packages.distributions():
        if each.name == package:
            rows = csv.reader(packages.read(os.path.join(each.info, "RECORD")).splitlines())
            return {os.path.realpath(os.path.join(each.root, row[0])): row[:2] for row in rows if len(row) > 1}
    return {}


def _content(path: str, recorded: str) -> str:
    if recorded or not os.path.isfile(path):
        return recorded
    with open(path, "rb") as file:
        return hashlib.sha256(file.read()).hexdigest()


@functools.lru_cache(maxsize=None)
def library(path: str) -> str:
    return digest(_content(path, _listed_files(owner(path)).get(path, ["", ""])[1]))


@functools.lru_cache(maxsize=None)
def data_files(package: str) -> str:
    listed = _listed_files(package).items()
    return digest(sorted(_content(path, recorded) for path, (name, recorded) in listed if not NO_DATA.search(name)))


def names_in(codes: Iterable[types.CodeType]) -> Any:
    """The globals and attributes that these functions may read."""
    return {name for code in codes for name in code.co_names}
