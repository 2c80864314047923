"""The releases of a package, or of a part of the stack, between two versions."""

from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion, Version

from bumpbench.matrix.axes import check_python
from bumpbench.matrix.cells import at
from bumpbench.matrix.cuda import rules, stack
from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.model import Cell

from . import conda
from .index import releases
from .solver_input import nearest, no_such_package


def _listed(name: str) -> dict[Version, bool]:
    """Version -> whether it is yanked. Builds of one release, such as `+cpu`, count as one."""
    found: dict[Version, bool] = {}
    for release in releases(name):
        if not release.native:
            continue
        version = Version(release.version.public)
        found[version] = found.get(version, True) and release.yanked
    return found


def _known(name: str, cell: Cell, ends: tuple[str, str]) -> dict[Version, bool]:
    if name == "python":
        with at("python"):
            for end in ends:
                check_python(end)
        first, last = sorted(map(Version, ends))
        between = [f"3.{minor}" for minor in range(first.minor + 1, last.minor)]
        if first.minor == last.minor:
            between = [f"3.{first.minor}.{patch}" for patch in range(first.micro + 1, last.micro)]
        return dict.fromkeys([first, *map(Version, between), last], False)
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
    return _listed(name)


def _end(name: str, written: str, known: list[Version]) -> Version:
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
    ends = [_end(name, written, sorted(known)) for written in (first, last)]
    chosen = [
        version
        for version in sorted(known, reverse=ends[0] > ends[1])
        if version in ends or (min(ends) < version < max(ends) and (pre or not version.is_prerelease))
    ]
    return {str(version): known[version] for version in chosen}
