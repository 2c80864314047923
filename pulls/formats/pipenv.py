"""Pipenv's Pipfile.lock and its Pipfile, which `pipenv requirements` reads."""

import json
import re
from pathlib import Path

from packaging.utils import canonicalize_name

from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.requirements import Wanted
from bumpbench.matrix.text import read_text
from bumpbench.pulls.projects import Table, read_toml

from .interface import Ask, Format
from .locks import path_entry, read_export, under_name

PIPENV = ("pipenv>=2026.1",)
VARIABLES = {"PIPENV_DONT_LOAD_ENV": "1", "PIPENV_MAX_DEPTH": "1", "WORKON_HOME": "{tool}/data"}
NOT_CATEGORIES = ("_meta", "source", "requires", "scripts", "pipenv")
# The two usual categories have other names in each file.
USUAL_NAMES = {"default": "default", "packages": "default", "develop": "dev", "dev-packages": "dev"}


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


class Pipenv(Format):
    suffixes = (".lock", "Pipfile")

    def __init__(self, name: str) -> None:
        self.usual = (name,)

    def can_read(self, path: Path) -> bool:
        is_renamed_lock = path.suffix == ".lock" and path.is_file() and b'"pipfile-spec"' in path.read_bytes()
        return self.matches_name(path.name) or is_renamed_lock

    def choices(self, path: Path) -> list[str]:
        return ["dev", *(name for name in _document(path) if name not in (*NOT_CATEGORIES, *USUAL_NAMES))]

    def read(self, path: Path, ask: Ask) -> Wanted:
        document, asked = _document(path), [*ask.extras, "default"]
        # Where two categories have a package, the last one counts.
        keys = [key for name in asked for key in document if name in (key, USUAL_NAMES.get(key))]
        if not keys:
            return Wanted()
        options = [f"--categories={' '.join(keys)}", *([] if path.suffix == ".lock" else ["--no-lock"])]
        with under_name(path, self.usual[0]) as named:
            text = ask.tools.ask(PIPENV, ["-m", "pipenv", "requirements", *options], named, VARIABLES)
        details = {name: each for key in keys for name, each in document[key].items() if isinstance(each, dict)}
        # It prints `path = "lib"` as it prints the package of that name, and leaves out which index a package is from.
        for place in (each["path"] for each in details.values() if "path" in each):
            text = re.sub(rf"(?m)^(-e )?{re.escape(place)}(?=$|[;[ ])", path_entry(place), text)
        wanted = read_export(text, path.parent)
        sources = document.get("_meta", {}).get("sources") or document.get("source", [])
        indexes = {each["name"]: f"{each['name']}={each['url']}" for each in sources[1:]}
        wanted.sources |= {
            canonicalize_name(name): indexes[each["index"]]
            for name, each in details.items()
            if each.get("index") in indexes
        }
        return wanted
