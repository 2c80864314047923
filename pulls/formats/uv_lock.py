"""uv.lock, which uv's own exporter reads wherever its project lies beside it."""

import subprocess
from collections import Counter
from collections.abc import Collection
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from packaging.utils import canonicalize_name

from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.markers import with_marker
from bumpbench.matrix.pylock import read_pylock
from bumpbench.matrix.requirements import Wanted, exact_version, read_requirements
from bumpbench.matrix.variables import inherited
from bumpbench.pulls.locks import Locked, held_to_lock, is_universal, locked_packages, path_entry
from bumpbench.pulls.projects import Table, read_toml

from .interface import Recipe
from .uv_project import NO_SOURCES, overrides, own_indexes

LOCAL = ("editable", "virtual")


def _package(package: Table) -> Locked:
    name, origin = canonicalize_name(package["name"]), package["source"]
    marker = " or ".join(f"({each})" for each in package.get("resolution-markers", ()))
    if "git" in origin:
        url = urlsplit(origin["git"])
        inside = "".join(f"#subdirectory={folder}" for folder in parse_qs(url.query).get("subdirectory", ()))
        entry = f"{name} @ git+{url.scheme}://{url.netloc}{url.path}@{url.fragment}{inside}"
    elif "url" in origin:
        entry = f"{name} @ {origin['url']}"
    elif "registry" in origin:
        entry = f"{name}=={package['version']}"
    else:  # a `virtual` package is never installed, so it has no entry
        entry = "" if "virtual" in origin else path_entry(next(iter(origin.values())))
    requires = tuple(with_marker(each["name"], each.get("marker", "")) for each in package.get("dependencies", ()))
    return Locked(name, entry, "registry" in origin, marker, package.get("version", ""), requires)


def _projects(lock: Path, folder: Path) -> list[Table]:
    """The lock's entries for the project in that folder. At a workspace's root, those of all its members."""
    local = [each for each in read_toml(lock).get("package", ()) if each["source"].keys() & LOCAL]
    places = [(each, lock.parent / next(iter(each["source"].values()))) for each in local]
    return [each for each, place in places if folder in (lock.parent, place)]


def _export(folder: Path, options: list[str]) -> str:
    from uv import find_uv_bin

    command = [find_uv_bin(), "export", "--frozen", "--offline", "--no-config", "--no-cache", "--color=never"]
    done = subprocess.run(
        [*command, "--format=pylock.toml", "--no-default-groups", *options],
        cwd=folder,
        env={key: value for key, value in inherited().items() if not key.startswith("UV_")},
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    if done.returncode:
        raise BadInput(
            f"uv cannot export the lock of {folder}: {' '.join(done.stderr.split()).removeprefix('error: ')}"
        )
    return done.stdout


def exported(lock: Path, folder: Path, extras: Collection[str]) -> Wanted:
    """What `uv sync --no-default-groups` installs in that folder, with the named extras and groups."""
    projects = _projects(lock, folder)
    options = ["--all-packages"] if folder == lock.parent else []
    for name in map(canonicalize_name, extras):
        if any(name in each.get("optional-dependencies", ()) for each in projects):
            options.append(f"--extra={name}")
        elif name in read_toml(lock).get("manifest", {}).get("dependency-groups", ()) or any(
            name in each.get("dev-dependencies", ()) for each in projects
        ):
            options.append(f"--group={name}")
    lines, sources = read_pylock(folder / lock.name, _export(folder, options))  # its paths start at that folder
    wanted, indexes = read_requirements(lines, lock.parent), own_indexes(folder)
    # The rest of the lock holds whatever a benchmark adds.
    packages = locked_packages(lock, _package)
    counts = Counter(each.name for each in packages)
    wanted.constraints += [each.entry for each in packages if each.from_index and counts[each.name] == 1]
    wanted.constraints += [line for line in lines if exact_version(line.partition(";")[0])]
    wanted.force += [*overrides(folder), *(line for line in lines if " @ " in line)]
    wanted.sources = {name: indexes[url.rstrip("/")] for name, url in sources.items() if url.rstrip("/") in indexes}
    wanted.options.append(NO_SOURCES)
    return wanted


class UvLock:
    suffixes = (".lock",)
    usual = ("uv.lock",)

    def matches_name(self, name: str) -> bool:
        return Path(name).name == "uv.lock"

    def recipe_for(self, changed: str, usual: Recipe) -> Recipe:
        return (changed,)

    def can_read(self, path: Path) -> bool:
        return path.name == "uv.lock" or (is_universal(path) and "metadata" not in read_toml(path))

    def packages(self, path: Path) -> list[Locked]:
        return locked_packages(path, _package)

    def read(self, path: Path, extras: Collection[str]) -> Wanted:
        if not read_toml(path).keys() & {"version", "package"}:
            raise BadInput(f"{path} is not a lock file of uv's. Write it again with `uv lock`.")
        if path.name == "uv.lock" and path.with_name("pyproject.toml").is_file() and _projects(path, path.parent):
            return exported(path, path.parent, extras)
        return held_to_lock(self.packages(path), path.parent, extras)
