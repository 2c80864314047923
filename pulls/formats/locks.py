"""What the locks of uv, Poetry and PDM have in common. Their own tools say what they install."""

import tempfile
from abc import abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from packaging.utils import canonicalize_name

from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.markers import with_marker
from bumpbench.matrix.requirements import Wanted, exact_version, read_requirements, requirement_lines
from bumpbench.pulls.projects import Table, as_path, read_toml
from bumpbench.pulls.tools import INSTALL_HINT

from .interface import Ask, Format


def path_entry(written: str) -> str:
    """A lock's path, spelled so that it cannot be taken for a package's name."""
    return written if Path(written).is_absolute() else f"./{written}"


def is_universal(path: Path) -> bool:
    """Whether the file is a lock for every platform, as uv, Poetry and PDM write them."""
    return path.suffix == ".lock" and path.is_file() and b"[[package]]" in path.read_bytes()


def locked(path: Path) -> list[Table]:
    return list(read_toml(path).get("package", ()))


def _is_release(package: Table) -> bool:
    source = package.get("source", {"registry": ""})
    return ("registry" in source or source.get("type") == "legacy") and not package.keys() & {"git", "path", "url"}


def sole_releases(path: Path) -> list[str]:
    """A pin for each package that the lock takes from an index, in one version."""
    pins = {(canonicalize_name(each["name"]), each["version"]) for each in locked(path) if _is_release(each)}
    counts = Counter(name for name, _ in pins)
    return sorted(f"{name}=={version}" for name, version in pins if counts[name] == 1)


def every_release(path: Path) -> list[str]:
    """For a lock that its tool cannot export. Two versions of one package must be told apart by their markers."""
    sole, pins = set(sole_releases(path)), []
    for package in locked(path):
        pin = f"{canonicalize_name(package['name'])}=={package.get('version')}"
        marker = package.get("markers") or " or ".join(f"({each})" for each in package.get("resolution-markers", ()))
        if pin in sole or (_is_release(package) and marker and isinstance(marker, str)):
            pins.append(pin if pin in sole else with_marker(pin, marker))
        elif "." not in package.get("source", {}).values():  # the project itself
            raise BadInput(
                f"{path}: only its tool can tell which {package['name']} it installs. "
                f"Lock it again, beside its pyproject.toml. {INSTALL_HINT}"
            )
    return list(dict.fromkeys(pins))


def as_export(wanted: Wanted) -> Wanted:
    return replace(wanted, exported=frozenset(wanted.packages))


def read_export(text: str, folder: Path) -> Wanted:
    """From the requirements file that a tool printed."""
    return as_export(read_requirements(map(as_path, requirement_lines(text)), folder))


@contextmanager
def under_name(path: Path, name: str) -> Iterator[Path]:
    """A tool reads only its own file name, so any other file is linked under that name, among its neighbours."""
    if path.name == name:
        yield path
        return
    with tempfile.TemporaryDirectory(prefix="bumpbench-") as folder:
        for link, target in ({each.name: each for each in path.parent.iterdir()} | {name: path}).items():
            Path(folder, link).symlink_to(target)
        yield Path(folder, name)


class Lock(Format):
    """A format. It lists the packages of every platform and group."""

    suffixes = (".lock",)

    @abstractmethod
    def has_written(self, document: Table) -> bool:
        """Whether the lock is one of this tool's."""

    @abstractmethod
    def export(self, path: Path, ask: Ask) -> Wanted:
        """`path` has its usual name, and lies beside its project."""

    def sources(self, path: Path) -> dict[str, str]:
        """For each release that the project ties to an index, that index as NAME=URL."""
        return {}

    def can_read(self, path: Path) -> bool:
        if path.name in ("uv.lock", "poetry.lock", "pdm.lock"):
            return self.matches_name(path.name)
        return is_universal(path) and self.has_written(read_toml(path))

    def read(self, path: Path, ask: Ask) -> Wanted:
        if not self.has_written(read_toml(path)):
            tool = Path(self.usual[0]).stem
            raise BadInput(f"{path} is not a lock file of {tool}'s. Write it again with `{tool} lock`.")
        if path.with_name("pyproject.toml").is_file():
            with under_name(path, self.usual[0]) as named:
                wanted = self.export(named, ask)
        else:
            wanted = read_requirements(every_release(path), path.parent)
        return self.held(wanted, path)

    def held(self, wanted: Wanted, path: Path) -> Wanted:
        """The rest of the lock holds whatever a benchmark adds. Its commit overrules the project's branch."""
        wanted.constraints += [*sole_releases(path), *_pins(wanted.packages)]
        wanted.force += [entry for entry in wanted.packages if " @ " in entry]
        wanted.sources |= self.sources(path)
        return wanted


def _pins(entries: Iterable[str]) -> list[str]:
    return [entry for entry in entries if exact_version(entry.partition(";")[0]) and "[" not in entry]
