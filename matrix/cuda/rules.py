"""The compatibility data, and which of its rows a set of versions meets.

Rows are bits of an integer, so that checking a cell costs one AND for each of its keys however long the data grows.
"""

import tomllib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from packaging.specifiers import SpecifierSet

from .stack import release

Versions = Mapping[str, str]
# The version of a package that is installed but not pinned, so that only the solver will know it.
UNKNOWN = ""
SHORT_MEANS_NEWEST = 999


@dataclass(frozen=True)
class Row:
    when: Versions
    source: str  # the data file's key for a citation
    id: str = ""
    unless: Sequence[str] = ()
    because: str = ""
    needs: Versions = field(default_factory=dict)
    supports: Versions = field(default_factory=dict)
    keys: Sequence[str] = ()
    packages: Sequence[str] = ()
    constraints: Sequence[str] = ()
    build_constraints: Sequence[str] = ()
    force: Sequence[str] = ()
    env: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Masks:
    """For one key's version: the rows that it lets apply, and those whose `needs` and `supports` it falls outside."""

    applies: int
    breaks: int
    strays: int


@dataclass(frozen=True)
class Toolkit:
    """What one CUDA release needs of a machine."""

    driver: str
    # The oldest driver that runs it at all, by minor-version compatibility.
    oldest_driver: str
    # The lowest and the highest compute capability.
    capability: tuple[str, str]


@dataclass(frozen=True)
class Facts:
    """The compatibility data other than its rows."""

    toolkits: Mapping[str, Toolkit]  # by CUDA release, the oldest first
    # The versions that may be suggested in place of one that does not work.
    known: Mapping[str, tuple[str, ...]]
    # The first version of each key that is too new for the data.
    beyond: Versions
    # The last release of each project that has ended.
    final: Versions
    # The CUDA of each minor release of PyTorch on PyPI.
    torch_cuda: Versions
    # For a key: a release, and the lowest compute capability that it and later ones run on.
    lowest_capability: Mapping[str, tuple[str, str]]


@cache
def data() -> dict[str, Any]:
    """compatibility.toml as it is written. `facts` and `rows` give it parsed."""
    return tomllib.loads((Path(__file__).parent / "compatibility.toml").read_text(encoding="utf-8"))


@cache
def facts() -> Facts:
    written = data()
    toolkits = {
        cuda: Toolkit(entry["driver"], entry.get("oldest", entry["driver"]), tuple(entry["capability"]))
        for cuda, entry in written["toolkit"].items()
    }
    known = {key: tuple(versions) for key, versions in written["known"].items()}
    lowest = {key: (entry["from"], entry["capability"]) for key, entry in written["lowest_capability"].items()}
    return Facts(toolkits, known, written["beyond"], written["final"], written["torch"], lowest)


@cache
def rows() -> tuple[Row, ...]:
    return tuple(Row(**entry) for kind in ("rule", "remedy", "inert") for entry in data()[kind])


@cache
def all_keys() -> tuple[str, ...]:
    return tuple(dict.fromkeys(key for row in rows() for key in (*row.when, *row.needs, *row.supports, *row.unless)))


@cache
def padded(version: str) -> tuple[int, ...]:
    return (*release(version), SHORT_MEANS_NEWEST, SHORT_MEANS_NEWEST)[:3]


def within(key: str, version: str, wanted: str) -> bool:
    if key == "source":
        return version == wanted
    return ".".join(map(str, padded(version))) in SpecifierSet(wanted)


def is_beyond(key: str, version: str) -> bool:
    return key in facts().beyond and release(version) >= release(facts().beyond[key])


@cache
def masks(key: str, version: str | None) -> Masks:
    """None stands for a key that the cell does not have."""
    applies = breaks = strays = 0
    for index, row in enumerate(rows()):
        bit = 1 << index
        barred = key in row.unless and version is not None
        if not barred and (key not in row.when or (version and within(key, version, row.when[key]))):
            applies |= bit
        if version and not is_beyond(key, version):
            breaks |= bit if key in row.needs and not within(key, version, row.needs[key]) else 0
            strays |= bit if key in row.supports and not within(key, version, row.supports[key]) else 0
    return Masks(applies, breaks, strays)


def combined(versions: Versions) -> Masks:
    applies, breaks, strays = -1, 0, 0
    for key in all_keys():
        own = masks(key, versions.get(key))
        applies, breaks, strays = applies & own.applies, breaks | own.breaks, strays | own.strays
    return Masks(applies, breaks, strays)


@cache
def selected(mask: int) -> tuple[Row, ...]:
    return tuple(row for index, row in enumerate(rows()) if mask >> index & 1)


@cache
def mask_of(ids: tuple[str, ...]) -> int:
    return sum(1 << index for index, row in enumerate(rows()) if row.id in ids)


def outside(ranges: Versions, versions: Versions) -> Iterator[str]:
    """The keys whose versions are not in their ranges."""
    for key, wanted in ranges.items():
        if versions.get(key) and not _fits(key, versions[key], wanted):
            yield key


@cache
def _fits(key: str, version: str, wanted: str) -> bool:
    return is_beyond(key, version) or within(key, version, wanted)


@cache
def alternatives(key: str, version: str) -> tuple[tuple[int, str], ...]:
    """Known versions of a key with their distance from this one, the nearest first."""
    known = tuple(facts().toolkits) if key == "cuda" else facts().known.get(key, ())
    place = sum(padded(each) < padded(version) for each in known)
    ranked = ((index - place + 1 if index >= place else place - index, each) for index, each in enumerate(known))
    return tuple(sorted((distance, each) for distance, each in ranked if padded(each) != padded(version)))
