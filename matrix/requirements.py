"""Requirements as users give them: specifiers, paths and requirements files."""

import hashlib
import os
import re
import shlex
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from .errors import BadInput
from .markers import applies
from .model import STACK
from .pylock import read_pylock
from .text import missing, read_text

MAX_INCLUDES = 32
INCLUDE = re.compile(r"(-r|--requirement|-c|--constraint)[\s=]*(.+)")
INDEX_OPTION = re.compile(r"(-i|-f|--index-url|--extra-index-url|--find-links|--no-index|--trusted-host)\b")
EXTRA_INDEX = re.compile(r"""--extra-index-url[\s=]+["']?([a-z]+://[^\s"']+)["']?""")
# A key of `sources` that starts with this is for no package in particular: its index is searched for all of them.
ANY_PACKAGE = "*"
HARMLESS_OPTION = re.compile(r"--(require-hashes|prefer-binary|only-binary)\b")
NO_BINARY = re.compile(r"--no-binary[\s=]+(\S+)")
CONFIG_SETTING = re.compile(r"""(?:^|\s)(?:--config-settings?[\s=]+|-C\s*)((?:"[^"]*"|'[^']*'|\S)+)""")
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
    # These three are as in `Cell`.
    force: list[str] = field(default_factory=list)
    options: list[str] = field(default_factory=list)
    sources: dict[str, str] = field(default_factory=dict)

    def extend(self, other: "Wanted") -> None:
        self.packages += other.packages
        self.constraints += other.constraints
        self.pins |= other.pins
        self.force += other.force
        self.options += other.options
        self.sources |= other.sources
        self.conda += other.conda
        self.channels += other.channels
        self.variables |= other.variables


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


def read_requirements(entries: Iterable[str], folder: Path, extras: Collection[str] = ()) -> Wanted:
    """`extras` names the extras and groups to take from a pylock.toml."""
    wanted = Wanted()
    for entry in entries:
        _add(wanted, entry.strip(), folder, constraint=False, within=(), extras=extras)
    return wanted


def _add(
    wanted: Wanted, entry: str, folder: Path, constraint: bool, within: tuple[Path, ...], extras: Collection[str]
) -> None:
    if include := INCLUDE.fullmatch(entry):
        path = (folder / include[2].strip("\"'")).resolve()
        if path in within:
            raise BadInput(f"{path} includes itself. Remove the circular {include[1]} line.")
        if len(within) >= MAX_INCLUDES:
            raise BadInput(f"requirements files include each other more than {MAX_INCLUDES} deep. Flatten them.")
        constraint = constraint or include[1] in ("-c", "--constraint")
        lines, sources = _lines(path, extras)
        wanted.sources |= sources
        for line in lines:
            try:
                _add(wanted, line, path.parent, constraint, (*within, path), extras)
            except BadInput as error:
                raise BadInput(f"{path.name}: {error}") from None
        return
    if option := INDEX_OPTION.match(entry):
        settings = " ".join(value for key, value in os.environ.items() if key.startswith(("PIP_", "UV_")))
        if (entry[option.end() :].strip(" =").rstrip("/") or "no value") in settings:
            return
        if (extra := EXTRA_INDEX.fullmatch(entry)) and "${" not in entry:
            url = extra[1].rstrip("/")
            wanted.sources[ANY_PACKAGE + hashlib.sha256(url.encode()).hexdigest()[:8]] = url
            return
        raise BadInput(
            f"'{entry.split()[0].split('=')[0]}' chooses an index, which bumpbench takes from your pip or uv settings. "
            "Set PIP_INDEX_URL, PIP_EXTRA_INDEX_URL or PIP_FIND_LINKS to the same place, or remove the line."
        )
    if entry == "--pre":
        wanted.options.append("--prerelease=allow")
    elif no_binary := NO_BINARY.fullmatch(entry):
        wanted.options += [f"--no-binary={name}" for name in no_binary[1].strip("\"'").split(",")]
    elif not HARMLESS_OPTION.match(entry):
        _add_package(wanted, entry, folder, constraint)


def _add_package(wanted: Wanted, line: str, folder: Path, constraint: bool) -> None:
    entry = re.sub(r"^(-e|--editable)[\s=]+", "", CONFIG_SETTING.sub("", line)).strip()
    for written in CONFIG_SETTING.findall(line):
        try:
            (setting,) = shlex.split(written)
        except ValueError:
            raise BadInput(f"--config-settings {written} has a quote that is not closed.") from None
        name = None if _is_path(entry) else name_of(entry)
        wanted.options.append(f"--config-settings-package={name}:{setting}" if name else f"--config-setting={setting}")
    if line and not entry:
        return
    location, _, marker = (part.strip() for part in entry.partition(";"))
    if re.match(r"[a-z+]+://", entry):
        wanted.packages.append(entry)
    elif not _is_path(location):
        _add_specifier(wanted, entry, constraint)
    elif not marker or applies(marker):
        location, extras = split_extras(location)
        path = (folder / os.path.expanduser(location)).resolve()
        if not path.exists():
            raise BadInput(missing(path))
        wanted.packages.append(f"{path}{extras}")


def _is_path(entry: str) -> bool:
    if entry.startswith(("/", ".", "~")):
        return True
    return "@" not in entry and ("/" in entry or entry.endswith(DISTRIBUTION_FILES))


def _add_specifier(wanted: Wanted, entry: str, constraint: bool) -> None:
    if free_threaded := re.fullmatch(r"python\s*==\s*(3[\d.]+t)", entry):
        wanted.pins["python"] = free_threaded[1]
        return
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


def _lines(path: Path, extras: Collection[str]) -> tuple[list[str], dict[str, str]]:
    """The file's lines, and the sources that it names."""
    text = read_text(path)
    if path.suffix in (".toml", ".lock") and "[[package" in text:
        lines, sources = read_pylock(path, text, extras)
        # Releases come from the user's own index, but builds such as +cu121 are only on theirs.
        return lines, {release: index for release, index in sources.items() if "+" in release}
    bare = (re.sub(r"(^|\s)#.*|\s--hash[\s=]\S+", "", line) for line in re.sub(r"\\[ \t]*\n", " ", text).split("\n"))
    return [line.strip() for line in bare if line.strip()], {}
