"""The lines of a requirements file that say where packages come from, as entries of `Cell.sources`."""

import hashlib
import os
import re
from collections.abc import Sequence
from pathlib import Path

from .errors import BadInput

INDEX_OPTION = re.compile(r"(--index-url|--extra-index-url|--find-links|--no-index|--trusted-host|-i|-f)[\s=]*(.*)")
# A key of `sources` that starts with this is for no package in particular: its place is searched for all of them.
ANY_PACKAGE = "*"
MAIN_INDEX, LINKS = f"{ANY_PACKAGE}index", f"{ANY_PACKAGE}links"
NO_INDEX = "--no-index"
GITHUB_TOKENS = r"(GITHUB|GH|ACTIONS|INPUT)_(\w+_)?TOKEN"


def with_variables(text: str) -> str:
    """Fill in `${NAME}` as pip does. A branch's file may not send the token for GitHub anywhere."""

    def value(found: re.Match[str]) -> str:
        return found[0] if re.fullmatch(GITHUB_TOKENS, found[1]) else os.environ.get(found[1]) or found[0]

    return re.sub(r"\$\{([A-Z0-9_]+)\}", value, text)


def _is_users_own(place: str) -> bool:
    """The user's settings name it, or it is the public index, for which their own stands."""
    from unearth import PackageFinder

    settings = " ".join(value for key, value in os.environ.items() if key.startswith(("PIP_", "UV_")))
    public = [source["url"] for source in PackageFinder().sources]
    return place in (each.rstrip("/") for each in (*public, *re.split(r"[\s,=]+", settings)))


def index_sources(option: str, written: str, folders: Sequence[Path]) -> dict[str, str]:
    """A relative path is looked for in each of the folders in turn."""
    if option in (NO_INDEX, "--trusted-host"):  # uv does not let a file switch certificates off either
        return {}
    place = with_variables(written.strip("\"'")).rstrip("/")
    if not place:
        raise BadInput(f"'{option}' names no place. Put a URL or a folder after it.")
    if _is_users_own(place):
        return {}
    is_links = option in ("-f", "--find-links")
    if "://" not in place and "${" not in place:
        paths = (folder / os.path.expanduser(place.removeprefix("file:")) for folder in folders)
        place = next((path.resolve().as_uri() for path in paths if path.exists()), "")
    if not place:  # pip skips a folder that is not there
        return {}
    if option in ("-i", "--index-url"):
        return {MAIN_INDEX: place}
    return {(LINKS if is_links else ANY_PACKAGE) + hashlib.sha256(written.rstrip("/").encode()).hexdigest()[:8]: place}
