"""The releases of a package, or of a part of the stack, between two versions."""

from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion, Version

from bumpbench.images.errors import CellError
from bumpbench.matrix.axes import check_python
from bumpbench.matrix.cells import at
from bumpbench.matrix.cuda import rules, stack
from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.model import Cell

from . import conda
from .index import releases
from .solver_input import nearest, no_such_package


def _listed(name: str, build: str | None = None) -> dict[Version, bool]:
    """Version -> whether it is yanked. Without a `build`, such as cu121, the builds of one release count as one."""
    found: dict[Version, bool] = {}
    for release in releases(name):
        if release.native and build in (None, release.version.local):
            version = release.version if build else Version(release.version.public)
            found[version] = found.get(version, True) and release.yanked
    return found


def _build_of(name: str, ends: tuple[str, str]) -> str | None:
    """The family of builds that both ends belong to, such as cu121."""
    builds = {end.partition("+")[2].lower() for end in ends} - {""}
    if len(builds) > 1:
        raise BadInput(f"{' and '.join(ends)} are different builds of {name}. Use `compare`, or name one build twice.")
    if builds:
        return builds.pop()
    offered = {release.version.local or "" for release in releases(name)}
    if len(offered) > 1 and "" not in offered:
        example = f"{ends[0]}+{min(offered)}"
        raise BadInput(f"the index has {name} as +{', +'.join(sorted(offered))}. Name one build, like {example}.")
    return None


def _pythons(ends: tuple[str, str]) -> list[Version]:
    """The newest release of each minor version, and the last one's patch releases if an end names a patch.

    They are those of conda-forge, which will build them.
    """
    with at("python"):
        for end in ends:
            check_python(end)
    first, last = sorted(Version(end.removesuffix("t")) for end in ends)
    try:
        offered = sorted(version for version in conda.versions("python") if not version.is_prerelease)
    except CellError:
        offered = []
    names_patch = len(first.release) > 2 or len(last.release) > 2
    newest = {version.release[:2]: version for version in offered}
    first, last = (end if len(end.release) > 2 else newest.get(end.release, end) for end in (first, last))
    if first.minor != last.minor:
        inner = [newest.get((3, minor), Version(f"3.{minor}")) for minor in range(first.minor + 1, last.minor)]
        if names_patch:  # a new version is often slow only in its first releases
            inner += [version for version in offered if version.release[:2] == last.release[:2] and version < last]
    else:
        inner = [Version(f"3.{first.minor}.{patch}") for patch in range(first.micro + 1, last.micro)]
        inner = [version for version in inner if version in offered or not offered]
    return [first, *inner, last]


def _known(name: str, cell: Cell, ends: tuple[str, str]) -> dict[Version, bool]:
    if name == "python":
        return dict.fromkeys(_pythons(ends), False)
    if name == "cuda":
        wheels = {version: gone for version, gone in _listed("cuda-toolkit").items() if version >= Version("11.8")}
        minors = {version.release[:2] for version in wheels}
        return {Version(each): False for each in rules.facts().toolkits if stack.release(each) not in minors} | wheels
    if name in ("cudnn", "nccl"):
        stack.check_has_cuda(Cell("", {}, pins={**cell.pins, name: ends[0]}))
        archived = [Version(archive.version) for archive in cell.archives if archive.library == name]
        if stack.source_of(cell) == "conda":
            return dict.fromkeys([*archived, *conda.versions(name)], False)
        return dict.fromkeys(archived, False) | _listed(stack.package_name(name, cell))
    build = _build_of(name, ends)
    found = _listed(name, build)
    if build and not found and releases(name):
        raise BadInput(f"the index has no +{build} build of {name}. Check your index settings.")
    return found


def _end(name: str, written: str, known: list[Version]) -> Version:
    if written == "latest":
        return max([each for each in known if not each.is_prerelease] or known)
    try:
        version = Version(written)
    except InvalidVersion:
        raise BadInput(f"'{written}' is not a version of {name}. Write it like \"1.2.3\".") from None
    if any(str(each) == str(version) for each in known):
        return version
    # A short version means its newest release.
    longer = list(SpecifierSet(f"=={version.base_version}.*").filter(known)) if not version.is_prerelease else []
    if longer or version in known:
        return max(longer, default=version)
    raise BadInput(f"{name} has no release {written} for this platform. {nearest(written, known)}")


def between(name: str, first: str, last: str, cell: Cell, pre: bool = False) -> dict[str, bool]:
    """Release -> whether it is yanked, from `first` to `last`, up or down. `cell` is the rest of the stack."""
    known = _known(name, cell, (first, last))
    if not known:
        raise BadInput(no_such_package(name))
    suffix = "t" if name == "python" and first.endswith("t") else ""
    if name == "python" and bool(suffix) != last.endswith("t"):
        raise BadInput(f"only one of {first} and {last} is free-threaded. Use `compare`, or name two of one kind.")
    ends = [_end(name, written.removesuffix(suffix), sorted(known)) for written in (first, last)]
    chosen = [
        version
        for version in sorted(known, reverse=ends[0] > ends[1])
        if version in ends or (min(ends) < version < max(ends) and (pre or not version.is_prerelease))
    ]
    return {f"{version}{suffix}": known[version] for version in chosen}
