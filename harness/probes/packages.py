"""Which Python packages this process has, and which of them it really imported."""

import functools
import os
import platform
import re
import sys
from typing import Any, Dict, Iterator, List, NamedTuple, Optional, Set

CHANGELOG_LABELS = ("changelog", "changes", "whatsnew", "history", "releasenotes")


class Distribution(NamedTuple):
    name: str
    version: str
    root: str
    info: str


def distributions() -> Iterator[Distribution]:
    for root in sys.path:
        if os.path.isdir(root):
            yield from _installed_in(root)


# This and `_modules` are cached, so that a parent reads the files once for all the children that it forks.
@functools.lru_cache(maxsize=None)
def _installed_in(root: str) -> List[Distribution]:
    found = []
    for entry in sorted(os.listdir(root)):
        if not entry.endswith((".dist-info", ".egg-info")):
            continue
        info = os.path.join(root, entry)
        header = read(os.path.join(info, "METADATA")) or read(os.path.join(info, "PKG-INFO")) or read(info)
        name, version = (re.search(r"^{}: *(\S+)".format(key), header, re.M) for key in ("Name", "Version"))
        if name and version:
            found.append(Distribution(re.sub(r"[-_.]+", "-", name.group(1)).lower(), version.group(1), root, info))
    return found


def read(path: str) -> str:
    try:
        with open(path, encoding="utf-8", errors="replace") as file:
            return file.read()
    except OSError:
        return ""


@functools.lru_cache(maxsize=None)
def _modules(distribution: Distribution) -> Set[str]:
    """The outermost modules that it installs; under a namespace package those are dotted names."""
    record = read(os.path.join(distribution.info, "RECORD"))
    paths = re.findall(r"^([\w/]+?)(?:/__init__)?\.(?:[\w.-]+\.)?(?:py|so),", record, re.M)
    names = {path.replace("/", ".") for path in paths}
    outermost = {name for name in names if not any(name[:dot] in names for dot, char in enumerate(name) if char == ".")}
    return outermost or set(read(os.path.join(distribution.info, "top_level.txt")).split())


def _origin(name: str) -> Optional[str]:
    path = getattr(sys.modules.get(name), "__dict__", {}).get("__file__")
    if not isinstance(path, str):
        return None
    # A backport such as `typing` is meant to give way to the standard library's module.
    standard = os.path.join(os.path.dirname(os.__file__), name.split(".")[0])
    return None if path == standard + ".py" or path.startswith(standard + os.sep) else os.path.abspath(path)


def requirements() -> Dict[str, List[str]]:
    """What each package declares that it needs."""
    headers = {each.name: read(os.path.join(each.info, "METADATA")).split("\n\n")[0] for each in distributions()}
    return {name: re.findall(r"^Requires-Dist: *(.+)", header, re.M) for name, header in headers.items()}


def addresses() -> Dict[str, Dict[str, str]]:
    """For each package, the URLs in its metadata, by their labels as PEP 753 normalises them."""
    found: Dict[str, Dict[str, str]] = {}
    for each in distributions():
        header = read(os.path.join(each.info, "METADATA")).split("\n\n")[0]
        links = re.findall(r"^Project-URL: *(.+?), *(\S+)", header, re.M)
        for label, address in links + re.findall(r"^(Home-page|Download-URL): *(\S+)", header, re.M):
            found.setdefault(each.name, {}).setdefault(re.sub(r"[\W_]", "", label).lower(), address)
    return found


def changelogs() -> Dict[str, str]:
    """The address of each package's changelog, where its metadata has one under a label that PEP 753 lists."""
    return {
        name: address
        for name, links in addresses().items()
        for label, address in reversed(list(links.items()))
        if label in CHANGELOG_LABELS
    }


@functools.lru_cache(maxsize=None)
def owners() -> Dict[str, str]:
    """The package of each installed file, by its absolute path, and of each outermost module, by its name."""
    found: Dict[str, str] = {}
    for each in distributions():
        paths = re.findall(r"^([^,\n]+\.(?:py|so)[.\d]*),", read(os.path.join(each.info, "RECORD")), re.M)
        for root in {os.path.abspath(each.root), os.path.realpath(each.root)}:
            found.update((os.path.normpath(os.path.join(root, path)), each.name) for path in paths)
        for module in _modules(each):
            found.setdefault(module, each.name)
    return found


def _is_imported(distribution: Distribution) -> bool:
    root = os.path.join(os.path.abspath(distribution.root), "")
    return any((_origin(module) or "").startswith(root) for module in _modules(distribution))


def loaded(modules: Set[str]) -> Set[str]:
    """The packages that hold one of these modules or a library that is mapped. One with no modules may be in use."""
    mapped = read("/proc/self/maps")
    folders = {line.split("-packages/", 1)[1] for line in mapped.splitlines() if "-packages/" in line}
    return {
        each.name
        for each in distributions()
        if not _modules(each)
        or not _modules(each).isdisjoint(modules)
        or not folders.isdisjoint(re.findall(r"^([^,\n]+\.so[.\d]*),", read(os.path.join(each.info, "RECORD")), re.M))
    }


def survey() -> Dict[str, Any]:
    """``packages`` maps names to versions; ``shadowed`` gives the file of each that was imported from elsewhere."""
    found: Dict[str, Distribution] = {}
    for distribution in distributions():
        # A checkout's `.egg-info` may come before the installation that was imported.
        first = found.setdefault(distribution.name, distribution)
        if first is not distribution and not _is_imported(first) and _is_imported(distribution):
            found[distribution.name] = distribution
    versions, imported, shadowed = {}, [], {}
    for name, distribution in found.items():
        versions[name] = distribution.version
        origins = {module: _origin(module) for module in _modules(distribution) if _origin(module)}
        if not origins:
            continue
        editable = re.search(r'"editable":\s*true', read(os.path.join(distribution.info, "direct_url.json")))
        if editable or _is_imported(distribution):
            imported.append(name)
            continue
        # A stray `tests` package in a wheel, hidden by the user's own, says nothing about that wheel.
        main = [module for module in origins if module not in ("tests", "test", "benchmarks", "docs", "examples")]
        if main:
            imported.append(name)
            versions[name] = str(sys.modules[main[0]].__dict__.get("__version__", "unknown"))
            shadowed[name] = origins[main[0]]
    python = platform.python_version() + ("t" if "t" in getattr(sys, "abiflags", "") else "")
    return {"python": python, "packages": versions, "imported": imported, "shadowed": shadowed}
