"""pdm.lock, whose `metadata` table has a `lock_version`."""

from collections.abc import Collection
from functools import partial
from pathlib import Path

from packaging.utils import canonicalize_name

from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.markers import marker_of, with_marker
from bumpbench.matrix.requirements import Wanted
from bumpbench.pulls.locks import Locked, held_to_lock, is_universal, locked_packages, path_entry
from bumpbench.pulls.projects import Table, python_marker, read_toml

from .interface import Recipe


def _package(sources: list[Table], package: Table) -> Locked:
    name, version = canonicalize_name(package["name"]), package.get("version", "")
    inside = f"#subdirectory={package['subdirectory']}" if package.get("subdirectory") else ""
    if "git" in package:
        entry = f"{name} @ git+{package['git']}@{package['revision']}{inside}"
    elif "path" in package:
        entry = path_entry(package["path"])
    elif "url" in package:
        entry = package["url"].replace("file:///${PROJECT_ROOT}", ".")
        entry = f"{name} @ {entry}{inside}" if "://" in entry else entry
    else:
        entry = f"{name}=={version}"
    requires = package.get("dependencies", ())
    if extras := package.get("extras"):
        condition = " or ".join(f"extra == '{extra}'" for extra in extras)
        requires = [with_marker(each.partition(";")[0], marker_of(each), condition) for each in requires]
    # The lock does not say which index a package is from. A build such as +cu121 is not from the usual one.
    named = [each for each in sources if name in map(canonicalize_name, each.get("include_packages", ()))]
    source = next(iter(named or [each for each in sources if "+" in version and each["name"] != "pypi"]), None)
    return Locked(
        name,
        entry,
        from_index=entry == f"{name}=={version}",
        marker=package.get("marker") or python_marker(package.get("requires_python") or "*"),
        version=version,
        requires=tuple(requires),
        index=f"{source['name']}={source['url']}" if source else None,
        may_overlap=True,
    )


class PdmLock:
    suffixes = (".lock",)
    usual = ("pdm.lock",)

    def matches_name(self, name: str) -> bool:
        return Path(name).name == "pdm.lock"

    def recipe_for(self, changed: str, usual: Recipe) -> Recipe:
        return (changed,)

    def can_read(self, path: Path) -> bool:
        return path.name == "pdm.lock" or (is_universal(path) and "lock_version" in read_toml(path).get("metadata", {}))

    def read(self, path: Path, extras: Collection[str]) -> Wanted:
        if "metadata" not in read_toml(path):
            raise BadInput(f"{path} is not a lock file of PDM's. Write it again with `pdm lock`.")
        sources = read_toml(path.with_name("pyproject.toml")).get("tool", {}).get("pdm", {}).get("source", [])
        return held_to_lock(locked_packages(path, partial(_package, sources)), path.parent, extras)
