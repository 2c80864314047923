"""What a package is pinned to: a release, a range, the latest, a URL or a local path.

Cells keep their pins and packages as text, because run folders record them. This module is the one place that decides
what such text means. A new kind of pin is a subclass of `Pin` and a case in `parse_pin`.
"""

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from packaging.version import Version

from .model import Cell
from .requirements import DISTRIBUTION_FILES, exact_version, split_extras

COMMIT = "commit:"


class Pin(ABC):
    @property
    def exact(self) -> str | None:
        """The version, if the pin names just one."""
        return None

    @abstractmethod
    def requirement(self, name: str) -> str:
        """The pin as a line of a requirements file. The name may carry extras."""

    def specifier(self, name: str) -> str:
        """The versions of that package which satisfy the pin. Empty if any version does."""
        return ""

    def solver_requirement(self, name: str) -> str:
        """The line that the solver gets when this pin is the value of an axis."""
        return self.requirement(name)


@dataclass(frozen=True)
class Release(Pin):
    """A version such as `2.3.0`, or a short one such as `2.3`."""

    version: str

    @property
    def exact(self) -> str:
        return self.version

    def requirement(self, name: str) -> str:
        return f"{name}=={self.version}"

    def specifier(self, name: str) -> str:
        """A short version means its newest release. A full one keeps a plain `==`, which also finds yanked releases."""
        parsed = Version(self.version)
        is_final = str(parsed) == parsed.base_version
        # NVIDIA's versions have a fourth number, so three numbers are still short.
        is_short = len(parsed.release) < 3 or name.startswith(("nvidia-", "cuda-toolkit"))
        return f"=={self.version}.*" if is_final and is_short else f"=={self.version}"

    def solver_requirement(self, name: str) -> str:
        return name + self.specifier(name)


@dataclass(frozen=True)
class Range(Pin):
    """A specifier such as `>=2,<3` or `==2.3`. An empty one allows every version."""

    text: str

    @property
    def exact(self) -> str | None:
        return exact_version(self.requirement("package"))

    def requirement(self, name: str) -> str:
        return name + self.text

    def specifier(self, name: str) -> str:
        return self.text


@dataclass(frozen=True)
class Latest(Pin):
    """The newest release that the cell can install."""

    def requirement(self, name: str) -> str:
        return name


@dataclass(frozen=True)
class Url(Pin):
    """A wheel, an archive or a repository. The URL may hold a password."""

    url: str

    def requirement(self, name: str) -> str:
        return f"{name} @ {self.url}"


@dataclass(frozen=True)
class LocalPath(Pin):
    """A file or a project's folder on this machine."""

    path: Path
    extras: str = ""  # with their brackets

    def requirement(self, name: str) -> str:
        return f"{self.path}{self.extras}"

    def solver_requirement(self, name: str) -> str:
        """With its name, so that the solver refuses a file that holds another package."""
        return f"{name} @ {self.path.as_uri()}"


@dataclass(frozen=True)
class CommitPin(Pin):
    """A commit that a search tries. It is built once into a cached wheel, which then stands in for it."""

    repository: str  # as the user would write it, perhaps with #subdirectory=
    commit: str

    @property
    def written(self) -> str:
        return f"{COMMIT}{self.commit}@{self.repository}"

    def requirement(self, name: str) -> str:
        url, mark, inside = self.repository.partition("#")
        if short := re.fullmatch(r"([^/:]+):(?!//)(.+)", url):  # git's spelling of an SSH address
            url = f"ssh://{short[1]}/{short[2]}"
        return f"{name} @ git+{url if '://' in url else Path(url).as_uri()}@{self.commit}{mark}{inside}"


@cache
def parse_pin(written: str) -> Pin:
    """Classify a version, a specifier, a URL or an absolute path. It is not checked for being valid."""
    if written.startswith(COMMIT):
        commit, _, repository = written.removeprefix(COMMIT).partition("@")
        return CommitPin(repository, commit)
    if written.startswith("/"):
        path, extras = split_extras(written)
        return LocalPath(Path(path), extras)
    if "://" in written:
        return Url(written)
    if written.startswith(("<", ">", "=", "!", "~")):
        return Range(written)
    if written.lower() == "latest":
        return Latest()
    return Release(written)


def names_a_path(written: str) -> bool:
    """Whether an axis value is a file or a folder, perhaps a relative one."""
    is_range = isinstance(parse_pin(written), Range) and not written.startswith("~/")
    return (
        "://" not in written
        and not is_range
        and ("/" in written or written == "." or written.endswith(DISTRIBUTION_FILES))
    )


@cache
def requirement_pin(entry: str) -> Pin:
    """What an entry of `Cell.packages`, `Cell.constraints` or `Cell.force` asks for, without its name and marker."""
    whole = parse_pin(entry)
    if isinstance(whole, LocalPath):
        return whole
    if isinstance(whole, Url):
        without_marker = re.split(r"\s+;", entry)[0]
        return Url(re.sub(r"^[\w.-]+\s*(\[.*?\])?\s*@\s*", "", without_marker))
    without_marker = entry.partition(";")[0]
    return Range(re.sub(r"^[\w.-]+\s*(\[.*?\])?", "", without_marker).strip())


def pins_of(cell: Cell) -> dict[str, Pin]:
    """`Cell.pins`, parsed."""
    return {name: parse_pin(written) for name, written in cell.pins.items()}
