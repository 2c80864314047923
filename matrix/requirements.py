"""Requirements as users give them: specifiers, paths and requirements files."""

import os
import re
import shlex
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urljoin

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from .errors import BadInput
from .index_options import INDEX_OPTION, NO_INDEX, index_sources, with_variables
from .markers import applies
from .model import STACK
from .pylock import read_pylock
from .text import missing, read_text

MAX_INCLUDES = 32
INCLUDE = re.compile(r"(-r|--requirement|-c|--constraint)[\s=]*(.+)")
HARMLESS_OPTION = re.compile(r"--(require-hashes|prefer-binary|only-binary|use-feature|use-deprecated)\b")
# Such a line may hold several options.
OPTIONS_LINE = re.compile(r"(?!-[rceC]|--(requirement|constraint|editable|config-setting))-")
RELATIVE_URL = re.compile(r"(?:[\w.-]+\s*(?P<extras>\[.*\])?\s*@\s*)?file:(?!//)(?P<path>.*)")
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
    # Those of `packages` that a tool listed together with all that they bring along.
    exported: frozenset[str] = frozenset()

    def extend(self, other: "Wanted") -> None:
        self.exported |= other.exported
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


@dataclass(frozen=True)
class _Place:
    """Where a line stands."""

    # The folder that pip would be run in.
    working: Path
    extras: Collection[str]
    # The files or URLs that include it, the innermost last.
    within: tuple[Path | str, ...] = ()
    constraint: bool = False

    @property
    def beside(self) -> Path:
        """The folder of the file that holds the line."""
        return next((each.parent for each in reversed(self.within) if isinstance(each, Path)), self.working)


def read_requirements(entries: Iterable[str], folder: Path, extras: Collection[str] = ()) -> Wanted:
    """As pip reads them when it runs in `folder`. `extras` names the extras and groups to take from a pylock.toml."""
    wanted = Wanted()
    for entry in entries:
        _add(wanted, entry.strip(), _Place(folder, extras))
    return wanted


def _add(wanted: Wanted, entry: str, place: _Place) -> None:
    if include := INCLUDE.fullmatch(entry):
        constraint = place.constraint or include[1] in ("-c", "--constraint")
        _include(wanted, include[2].strip("\"'"), replace(place, constraint=constraint))
    elif OPTIONS_LINE.match(entry):
        for option in re.split(r"\s+(?=--?[a-z])", entry):
            _add_option(wanted, option, place)
    else:
        _add_package(wanted, entry, place)


def _include(wanted: Wanted, written: str, place: _Place) -> None:
    outer = place.within[-1] if place.within else None
    name = urljoin(outer, written) if isinstance(outer, str) else with_variables(written)
    if name.startswith("file:"):
        name = unquote(re.sub(r"^file:(//(localhost)?)?", "", name))
    source = name if "://" in name else (place.beside / name).resolve()
    if source in place.within:
        raise BadInput(f"{source} includes itself. Remove the circular {'-c' if place.constraint else '-r'} line.")
    if len(place.within) >= MAX_INCLUDES:
        raise BadInput(f"requirements files include each other more than {MAX_INCLUDES} deep. Flatten them.")
    text = read_text(source) if isinstance(source, Path) else _downloaded(source)
    if text is None:  # it matters only once something is installed, and then uv asks with the user's own logins
        (wanted.constraints if place.constraint else wanted.packages).append(f"-r {source}")
        return
    place = replace(place, within=(*place.within, source))
    if isinstance(source, Path) and source.suffix in (".toml", ".lock") and "[[package" in text:
        lines, sources = read_pylock(source, text, place.extras)
        # Releases come from the user's own index, but builds such as +cu121 are only on theirs.
        wanted.sources |= {release: index for release, index in sources.items() if "+" in release}
        place = replace(place, working=source.parent)
    else:
        lines = requirement_lines(text)
    for line in lines:
        try:
            _add(wanted, line, place)
        except BadInput as error:
            raise BadInput(f"{Path(written).name}: {error}") from None


@cache
def _downloaded(url: str) -> str | None:
    import requests

    try:
        response = requests.get(url, timeout=10)
    except requests.RequestException:
        return None
    return response.content.decode("utf-8-sig", errors="replace") if response.ok else None


def _add_option(wanted: Wanted, entry: str, place: _Place) -> None:
    if option := INDEX_OPTION.fullmatch(entry):
        wanted.sources |= index_sources(option[1], option[2], (place.beside, place.working))
        if option[1] == NO_INDEX:
            wanted.options.append(NO_INDEX)
    elif entry == "--pre":
        wanted.options.append("--prerelease=allow")
    elif no_binary := NO_BINARY.fullmatch(entry):
        wanted.options += [f"--no-binary={name}" for name in no_binary[1].strip("\"'").split(",")]
    elif not HARMLESS_OPTION.match(entry):
        _add_package(wanted, entry, place)


def _add_package(wanted: Wanted, line: str, place: _Place) -> None:
    entry = re.sub(r"^(-e[\s=]*|--editable[\s=]+)", "", CONFIG_SETTING.sub("", line)).strip()
    for written in CONFIG_SETTING.findall(line):
        try:
            (setting,) = shlex.split(written)
        except ValueError:
            raise BadInput(f"--config-settings {written} has a quote that is not closed.") from None
        name = None if _is_path(entry) else name_of(entry)
        wanted.options.append(f"--config-settings-package={name}:{setting}" if name else f"--config-setting={setting}")
    if line and not entry:
        return
    if "://" not in entry:  # uv fills in a URL's variables, so no login is kept here
        entry = with_variables(entry)
    location, _, marker = (part.strip() for part in entry.partition(";"))
    location = location.strip("\"'")
    if relative := RELATIVE_URL.fullmatch(location):
        location = os.path.join(".", unquote(relative["path"])) + (relative["extras"] or "")
    if re.match(r"[a-z+]+://", entry):
        wanted.packages.append(entry)
    elif not _is_path(location):
        _add_specifier(wanted, entry, place.constraint)
    elif not marker or applies(marker):
        location, extras = split_extras(re.sub(r"#egg=[\w.-]+", "", location))
        wanted.packages.append(f"{_local_path(location, place)}{extras}")


def _local_path(location: str, place: _Place) -> Path:
    """From the working folder, as in pip and uv. If nothing can be installed there, the file is meant for its own."""
    paths = [(folder / os.path.expanduser(location)).resolve() for folder in (place.working, place.beside)]
    found = [path for path in paths if path.exists()]
    if not found:
        raise BadInput(missing(paths[0]))
    projects = (path for path in found if (path / "pyproject.toml").exists() or (path / "setup.py").exists())
    return next(projects, found[0])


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


def requirement_lines(text: str) -> list[str]:
    """Without comments, hashes and empty lines, and with continued lines joined."""
    joined = re.sub(r"\\[ \t]*\r?\n", " ", text)
    bare = (re.sub(r"(^|\s)#.*|\s--hash[\s=]\S+", "", line) for line in joined.split("\n"))
    return [line.strip() for line in bare if line.strip()]
