"""uv.lock and poetry.lock. Each holds every platform's packages, so it bounds what the project asks for."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from packaging.utils import canonicalize_name

from bumpbench.matrix.errors import BadInput

from .projects import Table, python_marker, read_toml


@dataclass(frozen=True)
class Locked:
    name: str
    # A requirement with its version or its URL, or else a path.
    entry: str
    from_index: bool
    marker: str = ""


def _uv(package: Table) -> Locked:
    name, source = canonicalize_name(package["name"]), package["source"]
    marker = " or ".join(f"({each})" for each in package.get("resolution-markers", ()))
    if "git" in source:
        url = urlsplit(source["git"])
        inside = "".join(f"#subdirectory={folder}" for folder in parse_qs(url.query).get("subdirectory", ()))
        return Locked(name, f"{name} @ git+{url.scheme}://{url.netloc}{url.path}@{url.fragment}{inside}", False, marker)
    if "url" in source:
        return Locked(name, f"{name} @ {source['url']}", False, marker)
    if "registry" in source:
        return Locked(name, f"{name}=={package['version']}", True, marker)
    # What is `virtual` is never installed.
    return Locked(name, "" if "virtual" in source else _path(next(iter(source.values()))), False)


def _poetry(package: Table) -> Locked:
    name, source = canonicalize_name(package["name"]), package.get("source", {})
    markers = package.get("markers") or python_marker(package.get("python-versions", "*"))
    marker = " or ".join(f"({each})" for each in (markers.values() if isinstance(markers, dict) else [markers]) if each)
    if source.get("type") == "git":
        inside = f"#subdirectory={source['subdirectory']}" if source.get("subdirectory") else ""
        return Locked(name, f"{name} @ git+{source['url']}@{source['resolved_reference']}{inside}", False, marker)
    if source.get("type") == "url":
        return Locked(name, f"{name} @ {source['url']}", False, marker)
    if source.get("type") in ("directory", "file"):
        return Locked(name, _path(source["url"]), False)
    return Locked(name, f"{name}=={package['version']}", True, marker)


def _path(written: str) -> str:
    return written if written.startswith("/") else f"./{written}"


def is_universal(path: Path) -> bool:
    return path.suffix == ".lock" and path.is_file() and path.read_bytes().count(b"[[package]]") > 0


def read_lock(path: Path) -> Iterator[Locked]:
    """A marker is kept only where it tells two versions of one package apart."""
    document = read_toml(path)
    try:
        packages = [(_poetry if "metadata" in document else _uv)(package) for package in document.get("package", ())]
    except (KeyError, TypeError, AttributeError, StopIteration) as error:
        raise BadInput(
            f"{path} is not a lock file that can be read ({error!r}). Write it again with its tool."
        ) from None
    counts = Counter(package.name for package in packages)
    for each in packages:
        tail = f" ; {each.marker}" if each.marker and counts[each.name] > 1 else ""
        yield Locked(each.name, each.entry + tail, each.from_index)
