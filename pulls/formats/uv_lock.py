"""uv.lock."""

from collections.abc import Collection
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from packaging.utils import canonicalize_name

from bumpbench.matrix.requirements import Wanted
from bumpbench.pulls.locks import Locked, held_to_lock, is_universal, locked_packages, path_entry
from bumpbench.pulls.projects import Table, read_toml

from .interface import Recipe


def _package(package: Table) -> Locked:
    name, origin = canonicalize_name(package["name"]), package["source"]
    marker = " or ".join(f"({each})" for each in package.get("resolution-markers", ()))
    if "git" in origin:
        url = urlsplit(origin["git"])
        inside = "".join(f"#subdirectory={folder}" for folder in parse_qs(url.query).get("subdirectory", ()))
        return Locked(name, f"{name} @ git+{url.scheme}://{url.netloc}{url.path}@{url.fragment}{inside}", False, marker)
    if "url" in origin:
        return Locked(name, f"{name} @ {origin['url']}", False, marker)
    if "registry" in origin:
        return Locked(name, f"{name}=={package['version']}", True, marker)
    # A `virtual` package is never installed, so it has no entry.
    return Locked(name, "" if "virtual" in origin else path_entry(next(iter(origin.values()))), False)


class UvLock:
    suffixes = (".lock",)
    usual = ("uv.lock",)

    def matches_name(self, name: str) -> bool:
        return Path(name).name == "uv.lock"

    def recipe_for(self, changed: str, usual: Recipe) -> Recipe:
        return (changed,)

    def can_read(self, path: Path) -> bool:
        return is_universal(path) and "metadata" not in read_toml(path)

    def packages(self, path: Path) -> list[Locked]:
        return locked_packages(path, _package)

    def read(self, path: Path, extras: Collection[str]) -> Wanted:
        return held_to_lock(self.packages(path), path.parent, extras)
