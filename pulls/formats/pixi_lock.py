"""pixi.lock: the conda and Python packages of one environment, for this machine's platform."""

import platform
from pathlib import Path
from typing import Any

from bumpbench.matrix.errors import BadInput, suggest
from bumpbench.matrix.requirements import Wanted, read_requirements

from .conda_environment import read_yaml
from .interface import Ask, Format
from .locks import path_entry

NAME = "pixi.lock"
PLATFORM = f"linux-{platform.machine().replace('x86_64', '64')}"


def _requirement(location: str, package: dict[str, Any]) -> str:
    if "://" not in location:
        return path_entry(location)
    if location.startswith("git+"):  # pixi writes the commit after a #, and the branch or tag in the query
        address, _, commit = location.partition("#")
        address, _, query = address.partition("?")
        inside = [f"#{part}" for part in query.split("&") if part.startswith("subdirectory=")]
        return f"{package['name']} @ {address}@{commit}{''.join(inside)}"
    # The very file, since it may come from an index that only pixi's manifest names.
    return f"{package['name']} @ {location.removeprefix('direct+')}"


class PixiLock(Format):
    suffixes = (".lock",)
    usual = (NAME,)

    def can_read(self, path: Path) -> bool:
        if path.suffix != ".lock" or not path.is_file():
            return False
        return path.name == NAME or b"\nenvironments:" in path.read_bytes()

    def choices(self, path: Path) -> list[str]:
        return list(read_yaml(path).get("environments", ()))

    def read(self, path: Path, ask: Ask) -> Wanted:
        document = read_yaml(path)
        if "environments" not in document:
            raise BadInput(f"{path} has no environments, so it is damaged or very old. Run `pixi lock`.")
        known = document["environments"]
        name = next((extra for extra in ask.extras if extra in known), "default")
        if name not in known:
            raise BadInput(f"{path} has no environment '{name}'. Choose one with --extra. {suggest(name, known)}")
        by_platform = known[name].get("packages") or {}
        # From version 7 on, a platform may have a name of its own.
        own = [each["name"] for each in document.get("platforms", ()) if each.get("subdir") == PLATFORM]
        entries = next((by_platform[each] for each in (PLATFORM, *own) if each in by_platform), None)
        if entries is None:
            raise BadInput(f"{path} locks nothing for {PLATFORM} in '{name}'. Add that platform with pixi.")
        details = {each.get("conda") or each.get("pypi") or each.get("url"): each for each in document["packages"]}
        conda, python = [], []
        for entry in entries:
            location = entry.get("conda") or entry.get("pypi")
            package = details.get(location, {})
            if "pypi" in entry:
                python.append(_requirement(location, package))
            elif location and location.endswith((".conda", ".tar.bz2")):
                url = location if "://" in location else (path.parent / location).resolve().as_uri()
                conda.append(f"{url}#{package['sha256']}" if "sha256" in package else url)
            else:
                source = next(iter(entry.values()))
                raise BadInput(
                    f"{path}: only pixi can build the conda package {source}. Use a Dockerfile that runs it."
                )
        wanted = read_requirements(python, path.parent)
        wanted.conda = conda
        return wanted
