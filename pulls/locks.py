"""What uv.lock and poetry.lock have in common.

They list the packages of every platform and group. So the project says what is installed, and the lock which versions.
"""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.requirements import Wanted, name_of, read_requirements

from .projects import Table, read_project, read_toml


@dataclass(frozen=True)
class Locked:
    name: str
    # A requirement with its version or its URL, or else a path.
    entry: str
    from_index: bool
    marker: str = ""


def path_entry(written: str) -> str:
    """A lock's path, spelled so that it cannot be taken for a package's name."""
    return written if Path(written).is_absolute() else f"./{written}"


def is_universal(path: Path) -> bool:
    """Whether the file is a lock for every platform, as uv and Poetry write them."""
    return path.suffix == ".lock" and path.is_file() and b"[[package]]" in path.read_bytes()


def locked_packages(path: Path, parse: Callable[[Table], Locked]) -> list[Locked]:
    """Parse each `[[package]]`. A marker is kept only where it tells two versions of one package apart."""
    document = read_toml(path)
    try:
        packages = [parse(package) for package in document.get("package", ())]
    except (KeyError, TypeError, AttributeError, StopIteration) as error:
        raise BadInput(
            f"{path} is not a lock file that can be read ({error!r}). Write it again with its tool."
        ) from None
    counts = Counter(package.name for package in packages)
    found = []
    for each in packages:
        marker = f" ; {each.marker}" if each.marker and counts[each.name] > 1 else ""
        found.append(Locked(each.name, each.entry + marker, each.from_index))
    return found


def held_to_lock(packages: Sequence[Locked], folder: Path, extras: Collection[str]) -> Wanted:
    """The project's dependencies at the lock's versions. Without a pyproject.toml, everything in the lock."""
    project = read_project(folder, extras)
    pinned = [each.entry for each in packages if each.from_index]
    direct = {each.name: each.entry for each in packages if not each.from_index}
    asked = [entry for entry in project.dependencies if name_of(entry) not in direct] if project else pinned
    # A virtual package has no entry, and "./." is the project itself.
    paths_and_urls = [entry for entry in direct.values() if entry not in ("", "./.")]
    wanted = read_requirements([*asked, *paths_and_urls], folder)
    wanted.constraints += pinned
    return wanted
