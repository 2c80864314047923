"""poetry.lock, which has a top-level `metadata` table where uv.lock has none."""

import re
from collections.abc import Collection
from pathlib import Path

from packaging.utils import canonicalize_name

from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.markers import applies
from bumpbench.matrix.requirements import Wanted
from bumpbench.pulls.locks import Locked, held_to_lock, is_universal, locked_packages, path_entry
from bumpbench.pulls.projects import Table, poetry_requirements, python_marker, read_toml

from .interface import Recipe


def _package(package: Table) -> Locked:
    name, origin = canonicalize_name(package["name"]), package.get("source", {})
    markers = package.get("markers") or python_marker(package.get("python-versions", "*"))
    marker = " or ".join(f"({each})" for each in (markers.values() if isinstance(markers, dict) else [markers]) if each)
    kind, version = origin.get("type"), package["version"]
    if kind == "git":
        inside = f"#subdirectory={origin['subdirectory']}" if origin.get("subdirectory") else ""
        url = re.sub(r"^([\w.-]+@[\w.-]+):", r"ssh://\1/", origin["url"])
        entry = f"{name} @ git+{url}@{origin['resolved_reference']}{inside}"
    elif kind == "url":
        entry = f"{name} @ {origin['url']}"
    elif kind in ("directory", "file"):
        entry = path_entry(origin["url"])
    else:
        entry = f"{name}=={version}"
    return Locked(
        name,
        entry,
        from_index=kind in (None, "legacy"),
        marker=marker,
        version=version,
        requires=tuple(poetry_requirements(package.get("dependencies", {}))),
        index=f"{origin['reference']}={origin['url']}" if kind == "legacy" else None,
        # Poetry 1 writes no markers, and an extra's marker means nothing outside its project.
        may_overlap="markers" not in package or "extra" in marker,
    )


class PoetryLock:
    suffixes = (".lock",)
    usual = ("poetry.lock",)

    def matches_name(self, name: str) -> bool:
        return Path(name).name == "poetry.lock"

    def recipe_for(self, changed: str, usual: Recipe) -> Recipe:
        return (changed,)

    def can_read(self, path: Path) -> bool:
        return path.name == "poetry.lock" or (is_universal(path) and "metadata" in read_toml(path))

    def packages(self, path: Path) -> list[Locked]:
        return locked_packages(path, _package)

    def read(self, path: Path, extras: Collection[str]) -> Wanted:
        if "metadata" not in read_toml(path):
            raise BadInput(f"{path} is not a lock file of Poetry's. Write it again with `poetry lock`.")
        packages = [
            each for each in self.packages(path) if applies(each.marker, extras=extras) or "extra" not in each.marker
        ]
        return held_to_lock(packages, path.parent, extras)
