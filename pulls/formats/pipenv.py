"""Pipenv's Pipfile.lock, and its Pipfile. Both have a table of packages for each category."""

import json
from collections.abc import Collection
from pathlib import Path

from packaging.markers import default_environment
from packaging.utils import canonicalize_name

from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.markers import with_marker
from bumpbench.matrix.requirements import Wanted, read_requirements
from bumpbench.matrix.text import read_text
from bumpbench.pulls.locks import path_entry
from bumpbench.pulls.projects import Table, read_toml

from .interface import Recipe

# A category's usual name -> its names in the two files.
CATEGORIES = {"default": ("default", "packages"), "dev": ("develop", "dev-packages")}
NOT_CATEGORIES = ("_meta", "source", "requires", "scripts", "pipenv")


def _entry(name: str, detail: Table) -> str:
    extras = f"[{','.join(detail['extras'])}]" if detail.get("extras") else ""
    place = detail.get("path") or detail.get("file")
    if "git" in detail:
        ref = f"@{detail['ref']}" if "ref" in detail else ""
        inside = f"#subdirectory={detail['subdirectory']}" if "subdirectory" in detail else ""
        entry = f"{name}{extras} @ git+{detail['git'].removeprefix('git+')}{ref}{inside}"
    elif place:
        entry = f"{name}{extras} @ {place}" if "://" in place else path_entry(place) + extras
    else:
        version = detail.get("version", "*")
        entry = name + extras + ("" if version == "*" else version)
    conditions = [f"{key} {detail[key]}" for key in default_environment() if key in detail]
    return with_marker(entry, detail.get("markers", ""), *conditions)


def _document(path: Path) -> Table:
    if path.suffix != ".lock":
        return read_toml(path)
    try:
        document: Table = json.loads(read_text(path))
    except ValueError as error:
        raise BadInput(f"{path} is not valid JSON: {error}. Is a merge conflict left in it?") from None
    if "default" not in document:
        raise BadInput(f"{path} is not a lock file of Pipenv's. Write it again with `pipenv lock`.")
    return document


class Pipenv:
    suffixes = (".lock", "Pipfile")

    def __init__(self, name: str) -> None:
        self.usual = (name,)

    def matches_name(self, name: str) -> bool:
        return Path(name).name == self.usual[0]

    def recipe_for(self, changed: str, usual: Recipe) -> Recipe:
        return (changed,)

    def can_read(self, path: Path) -> bool:
        is_renamed_lock = path.suffix == ".lock" and path.is_file() and b'"pipfile-spec"' in path.read_bytes()
        return self.matches_name(path.name) or is_renamed_lock

    def choices(self, path: Path) -> list[str]:
        return ["dev", *(name for name in _document(path) if name not in NOT_CATEGORIES)]

    def read(self, path: Path, extras: Collection[str]) -> Wanted:
        document = _document(path)
        sources = document.get("_meta", {}).get("sources") or document.get("source", [])
        # The first source stands for the user's own index.
        indexes = {each["name"]: f"{each['name']}={each['url']}" for each in sources[1:]}
        packages = {
            name: detail if isinstance(detail, dict) else {"version": detail}
            for category in (*extras, "default")
            for key in CATEGORIES.get(category, (category,))
            for name, detail in document.get(key, {}).items()
        }
        wanted = read_requirements([_entry(name, detail) for name, detail in packages.items()], path.parent)
        wanted.sources |= {
            canonicalize_name(name): indexes[detail["index"]]
            for name, detail in packages.items()
            if detail.get("index") in indexes
        }
        return wanted
