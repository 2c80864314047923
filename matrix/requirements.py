"""Requirements as users give them: specifiers, paths and requirements files."""

import os
import re
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from .errors import BadInput
from .model import STACK
from .text import missing, read_text

MAX_INCLUDES = 32
INCLUDE = re.compile(r"(-r|--requirement|-c|--constraint)[\s=]*(.+)")
INDEX_OPTION = re.compile(r"(-i|-f|--index-url|--extra-index-url|--find-links|--no-index|--trusted-host)\b")
HARMLESS_OPTION = re.compile(r"--(require-hashes|prefer-binary|only-binary)\b")
DISTRIBUTION_FILES = (".whl", ".tar.gz", ".zip")


@dataclass
class Wanted:
    """Requirements sorted by what they mean. A local path is absolute, so it starts with a slash."""

    packages: list[str] = field(default_factory=list)
    constraints: list[str] = field(default_factory=list)
    pins: dict[str, str] = field(default_factory=dict)
    # Of a conda environment: its match specs, its channels, and the variables that it sets.
    conda: list[str] = field(default_factory=list)
    channels: list[str] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)


@cache
def name_of(requirement: str) -> str | None:
    """The normalised name that a requirement starts with; a path or a bare URL has none."""
    match = re.match(r"[A-Za-z0-9][\w.-]*(?=$|[\s\[<>=!~@;(])", requirement)
    return canonicalize_name(match[0]) if match else None


def exact_version(requirement: str) -> str | None:
    """The version after ``==``, when that is all that a requirement asks."""
    match = re.fullmatch(r"[\w.-]+\s*(?:\[.*\])?\s*==\s*([\w.!+]+?)(?:\.\*)?", requirement.strip())
    return match[1] if match else None


def split_extras(path: str) -> tuple[str, str]:
    """``./project[gpu]`` as the path and ``[gpu]``."""
    match = re.fullmatch(r"(.*?)(\[[\w,\s.-]*\])?", path, re.DOTALL)
    assert match
    return match[1], match[2] or ""


def read_requirements(entries: Iterable[str], folder: Path) -> Wanted:
    wanted = Wanted()
    for entry in entries:
        _add(wanted, entry.strip(), folder, constraint=False, within=())
    return wanted


def _add(wanted: Wanted, entry: str, folder: Path, constraint: bool, within: tuple[Path, ...]) -> None:
    if include := INCLUDE.fullmatch(entry):
        path = (folder / include[2].strip("\"'")).resolve()
        if path in within:
            raise BadInput(f"{path} includes itself. Remove the circular {include[1]} line.")
        if len(within) >= MAX_INCLUDES:
            raise BadInput(f"requirements files include each other more than {MAX_INCLUDES} deep. Flatten them.")
        constraint = constraint or include[1] in ("-c", "--constraint")
        for line in _lines(path):
            try:
                _add(wanted, line, path.parent, constraint, (*within, path))
            except BadInput as error:
                raise BadInput(f"{path.name}: {error}") from None
        return
    if option := INDEX_OPTION.match(entry):
        settings = " ".join(value for key, value in os.environ.items() if key.startswith(("PIP_", "UV_")))
        if (entry[option.end() :].strip(" =").rstrip("/") or "no value") in settings:
            return
        raise BadInput(
            f"'{entry.split()[0].split('=')[0]}' chooses an index, which bumpbench takes from your pip or uv settings. "
            "Set PIP_INDEX_URL, PIP_EXTRA_INDEX_URL or PIP_FIND_LINKS to the same place, or remove the line."
        )
    if HARMLESS_OPTION.match(entry):
        return
    entry = re.sub(r"^(-e|--editable)[\s=]+", "", entry)
    if re.match(r"[a-z+]+://", entry):
        wanted.packages.append(entry)
    elif _is_path(entry):
        location, extras = split_extras(entry)
        path = (folder / os.path.expanduser(location)).resolve()
        if not path.exists():
            raise BadInput(missing(path))
        wanted.packages.append(f"{path}{extras}")
    else:
        _add_specifier(wanted, entry, constraint)


def _is_path(entry: str) -> bool:
    return "@" not in entry and (entry.startswith((".", "~")) or "/" in entry or entry.endswith(DISTRIBUTION_FILES))


def _add_specifier(wanted: Wanted, entry: str, constraint: bool) -> None:
    try:
        name = canonicalize_name(Requirement(entry).name)
    except InvalidRequirement:
        raise BadInput(f"'{entry}' is not a requirement. Write it like numpy==2.3.0, ./folder or -r FILE.") from None
    if re.fullmatch(r"\d+(\.\d+)+", entry):
        raise BadInput(f"'{entry}' is only a version. Name the package too, like numpy=={entry}.")
    version = exact_version(entry)
    if constraint:
        wanted.constraints.append(entry)
    elif name in (*STACK, "python") and version:
        wanted.pins[name] = version
    elif name in (*STACK, "python") and "@" not in entry:
        raise BadInput(f"'{entry}' needs one version. Write it as {name}==VERSION.")
    else:
        wanted.packages.append(entry)


def _lines(path: Path) -> list[str]:
    text = read_text(path)
    if path.suffix in (".toml", ".lock") and "[[package" in text:
        return _locked(path, text)
    lines = (re.sub(r"(^|\s)#.*|\s--hash[\s=]\S+", "", line) for line in re.sub(r"\\[ \t]*\n", " ", text).split("\n"))
    return [line.strip() for line in lines if line.strip()]


def _locked(path: Path, text: str) -> list[str]:
    """The index packages of a pylock.toml."""
    try:
        document = tomllib.loads(text)
        if "packages" in document:
            return [
                f"{entry['name']}=={entry['version']}" + (f" ; {entry['marker']}" if "marker" in entry else "")
                for entry in document["packages"]
                if "version" in entry and "directory" not in entry
            ]
    except (tomllib.TOMLDecodeError, KeyError, TypeError) as error:
        raise BadInput(f"{path} is not a lock file that can be read: {error}.") from None
    raise BadInput(
        f"{path.name} serves only as OLD or NEW, or for `pr`. Export its requirements with "
        "`uv export -o requirements.txt` or `poetry export -o requirements.txt`, and give that file."
    )
