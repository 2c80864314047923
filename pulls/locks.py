"""What the locks of Poetry, PDM and uv have in common.

They list the packages of every platform and group. So the project says what is installed, and the lock which versions.
"""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.markers import PYTHONS, applies, marker_of, with_marker
from bumpbench.matrix.requirements import Wanted, name_of, read_requirements, split_extras

from .projects import Table, read_project, read_toml


@dataclass(frozen=True)
class Locked:
    name: str
    # A requirement with its version or its URL, or else a path.
    entry: str
    from_index: bool
    marker: str = ""
    version: str = ""
    requires: tuple[str, ...] = ()
    # An index that the project names for it, as NAME=URL.
    index: str | None = None
    # The marker says only where it could be installed, so other versions in the lock may fit there too.
    may_overlap: bool = False


def path_entry(written: str) -> str:
    """A lock's path, spelled so that it cannot be taken for a package's name."""
    return written if Path(written).is_absolute() else f"./{written}"


def is_universal(path: Path) -> bool:
    """Whether the file is a lock for every platform, as uv, Poetry and PDM write them."""
    return path.suffix == ".lock" and path.is_file() and b"[[package]]" in path.read_bytes()


def locked_packages(path: Path, parse: Callable[[Table], Locked]) -> list[Locked]:
    """Parse each `[[package]]`. A marker is added to its entry only where it tells two versions apart."""
    document = read_toml(path)
    merged: dict[tuple[str, str], Locked] = {}
    try:
        for package in map(parse, document.get("package", ())):
            # PDM lists a package once more for each set of its extras.
            first = merged.setdefault((package.name, package.entry), replace(package, requires=()))
            merged[package.name, package.entry] = replace(first, requires=(*first.requires, *package.requires))
    except (KeyError, TypeError, AttributeError, StopIteration) as error:
        raise BadInput(
            f"{path} is not a lock file that can be read ({error!r}). Write it again with its tool."
        ) from None
    counts = Counter(name for name, _ in merged)
    return [
        replace(each, entry=with_marker(each.entry, each.marker)) if counts[each.name] > 1 else each
        for each in merged.values()
    ]


def _requirement(entry: str, packages: Sequence[Locked]) -> Requirement | None:
    """The entry, parsed. A path gets the name that it has in the lock."""
    try:
        return Requirement(entry)
    except InvalidRequirement:
        place = Path(split_extras(entry.partition(";")[0].strip().removeprefix("-e "))[0])
        name = next((each.name for each in packages if not each.from_index and Path(each.entry) == place), None)
        return Requirement(with_marker(name, marker_of(entry))) if name else None


def _installed(packages: Sequence[Locked], asked: Sequence[str], python: str) -> set[Locked]:
    """What the lock's tool installs here with that Python: of each name, the newest version that its users allow."""
    by_name: dict[str, list[Locked]] = {}
    for package in packages:
        if applies(package.marker, python) or "extra" in package.marker:
            by_name.setdefault(package.name, []).append(package)
    allowed: dict[str, SpecifierSet] = {}
    while True:
        before, chosen = dict(allowed), dict[str, Locked]()
        waiting, seen = [(entry, frozenset[str]()) for entry in asked], set[tuple[str, frozenset[str]]]()
        for entry, extras in waiting:  # it grows
            need = _requirement(entry, packages)
            name = name_of(need.name) if need else None
            if not need or name not in by_name or not applies(str(need.marker or ""), python, extras):
                continue
            versions = by_name[name]
            if len(versions) > 1:
                allowed[name] = allowed.get(name, SpecifierSet()) & need.specifier
                fitting = [each for each in versions if allowed[name].contains(each.version or "0", prereleases=True)]
                versions = sorted(fitting or versions, key=lambda each: Version(each.version or "0"))
            chosen[name] = versions[-1]
            if (name, frozenset(need.extras)) not in seen:
                seen.add((name, frozenset(need.extras)))
                waiting += [(each, frozenset(need.extras)) for each in chosen[name].requires]
        if allowed == before:
            return set(chosen.values())


def held_to_lock(packages: Sequence[Locked], folder: Path, extras: Collection[str]) -> Wanted:
    """The project's dependencies at the lock's versions. Without a pyproject.toml, everything in the lock."""
    project = read_project(folder, extras)
    # A virtual package has no entry, and "./." is the project itself.
    packages = [each for each in packages if each.entry not in ("", "./.")]
    declared = list(project.dependencies) if project else [each.name for each in packages]
    if any(entry.startswith("-r ") for entry in declared):
        declared = read_requirements(declared, folder).packages
    installed = {python: _installed(packages, declared, python) for python in PYTHONS}
    counts = Counter(each.name for each in packages)
    pinned, direct, sources = [], {}, {}
    for package in packages:
        pythons = [python for python in PYTHONS if package in installed[python]]
        entry = package.entry
        if package.may_overlap and counts[package.name] > 1:
            if not pythons:
                continue
            where = " or ".join(f"python_version == '{python}'" for python in pythons)
            entry = with_marker(entry.partition(" ;")[0], where)
        if package.from_index:
            pinned.append(entry)
            if package.index and pythons:
                sources[f"{package.name}=={package.version}"] = package.index
        elif pythons:
            direct[entry] = package.name
    elsewhere = {each.name for each in packages if not each.from_index} - set(map(name_of, pinned)) | {*direct.values()}
    asked = [
        entry
        for entry in declared
        if not (need := _requirement(entry, packages)) or name_of(need.name) not in elsewhere
    ]
    wanted = read_requirements([*(asked if project else pinned), *direct], folder)
    wanted.constraints += pinned
    wanted.sources |= sources
    # The project's metadata may name a branch, where the lock has its commit.
    for entry in (each for each in direct if "://" in each):
        needs = (_requirement(each, packages) for each in declared)
        extras_asked = sorted(e for need in needs if need and name_of(need.name) == direct[entry] for e in need.extras)
        wanted.force.append(entry.replace(" @ ", f"[{','.join(extras_asked)}] @ ", 1) if extras_asked else entry)
    return wanted
