"""Mixes of two images of the user's own. Python packages move between them, and all else moves as one lump."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from bumpbench.matrix.model import Cell
from bumpbench.study.measure.workers import BuiltCell
from bumpbench.study.model import differing

from .culprits import Names
from .mixes import Difference, Side, requirements_of

REST = "the rest of the image"
# So many of the lump's differences are named in a culprit. The table of versions has them all.
NAMED = 2
ONE_LUMP = "an image's system packages, libraries, variables and other files cannot be taken apart any further"


class ImageSide(Side):
    def __init__(self, built: BuiltCell, requires: Mapping[str, Sequence[str]]) -> None:
        assert built.lock.image
        self.cell, self.image, self.python = built.cell, built.lock.image, built.lock.python
        self.versions, self.urls = dict(self.image.packages), {}
        self.requires = requirements_of(self.versions, requires, self.python)

    def meets(self, need: Requirement) -> bool:
        version = self.image.packages.get(canonicalize_name(need.name))
        return version is not None and need.specifier.contains(version.split()[0], prereleases=True)

    def can_give(self, name: str, other: "ImageSide") -> bool:
        if name not in self.image.packages:
            return True
        same_python = self.python.split(".")[:2] == other.python.split(".")[:2]
        return name in self.image.listed and (same_python or name in self.image.pure)


def _telling_first(name: str) -> tuple[bool, ...]:
    return not name.endswith("(library)"), name != "python", "(" in name, name.endswith("VERSION (env)")


class ImageDifference(Difference):
    old: ImageSide
    new: ImageSide

    def __init__(self, old: ImageSide, new: ImageSide) -> None:
        changed = differing(old.versions, new.versions)
        self.movable = [name for name in changed if old.can_give(name, new) and new.can_give(name, old)]
        fixed = [name for name in changed if name not in self.movable]
        before, after = (
            {"python": side.python, **side.image.beside_packages}
            | {name: side.versions[name] for name in fixed if name in side.versions}
            for side in (old, new)
        )
        lump = sorted(differing(before, after), key=_telling_first)
        # Files that belong to no package may differ too, so the rest is always a suspect.
        self.rest = f"{REST} ({len(lump) - NAMED} more differences)" if len(lump) > NAMED else REST
        self.lump = {*lump[:NAMED], self.rest}
        for side, found, label in ((old, before, "old"), (new, after, "new")):
            side.versions = {name: version for name, version in side.versions.items() if name not in fixed}
            side.versions |= {name: found[name] for name in lump[:NAMED] if name in found} | {self.rest: label}
            side.labels = side.versions
        super().__init__(old, new)

    def other_ties(self) -> Iterator[tuple[str, str]]:
        for name in self.lump:
            yield name, self.rest
            yield self.rest, name

    def has_releases(self, name: str) -> bool:
        return False  # a release in between would have to be installed as the Dockerfile installs it

    def limit(self, culprits: Names) -> str | None:
        return ONE_LUMP if self.rest in culprits else None

    def pin(self, name: str, value: str | None) -> str:
        if name == self.rest:
            return f"{REST} as it was"
        if value and (name in self.lump or " " in value):
            return f"{name} {value}"
        return super().pin(name, value)

    def holding(self, values: dict[str, str], free: Sequence[str]) -> Cell:
        host, donor = (self.new, self.old) if values[self.rest] == "new" else (self.old, self.new)
        assert host.cell.dockerfile
        taken = tuple(name for name in self.movable if values.get(name) != host.value(name))
        file = replace(host.cell.dockerfile, donor=donor.image.id, taken=taken)
        return replace(host.cell, dockerfile=file, pins={}, packages=(), notes=())
