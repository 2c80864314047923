"""poetry.lock, which has a top-level `metadata` table where uv.lock has none."""

from collections.abc import Collection
from pathlib import Path

from packaging.utils import canonicalize_name

from bumpbench.matrix.requirements import Wanted
from bumpbench.pulls.locks import Locked, held_to_lock, is_universal, locked_packages, path_entry
from bumpbench.pulls.projects import Table, python_marker, read_toml

from .interface import Recipe


def _package(package: Table) -> Locked:
    name, origin = canonicalize_name(package["name"]), package.get("source", {})
    markers = package.get("markers") or python_marker(package.get("python-versions", "*"))
    marker = " or ".join(f"({each})" for each in (markers.values() if isinstance(markers, dict) else [markers]) if each)
    if origin.get("type") == "git":
        inside = f"#subdirectory={origin['subdirectory']}" if origin.get("subdirectory") else ""
        return Locked(name, f"{name} @ git+{origin['url']}@{origin['resolved_reference']}{inside}", False, marker)
    if origin.get("type") == "url":
        return Locked(name, f"{name} @ {origin['url']}", False, marker)
    if origin.get("type") in ("directory", "file"):
        return Locked(name, path_entry(origin["url"]), False)
    return Locked(name, f"{name}=={package['version']}", True, marker)


class PoetryLock:
    suffixes = (".lock",)
    usual = ("poetry.lock",)

    def matches_name(self, name: str) -> bool:
        return Path(name).name == "poetry.lock"

    def recipe_for(self, changed: str, usual: Recipe) -> Recipe:
        return (changed,)

    def can_read(self, path: Path) -> bool:
        return is_universal(path) and "metadata" in read_toml(path)

    def packages(self, path: Path) -> list[Locked]:
        return locked_packages(path, _package)

    def read(self, path: Path, extras: Collection[str]) -> Wanted:
        return held_to_lock(self.packages(path), path.parent, extras)
