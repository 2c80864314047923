"""The difference between two resolved environments, and the cells that lie between them."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from bumpbench.images.cache import cache_folder, digest
from bumpbench.matrix.cuda import stack
from bumpbench.matrix.model import STACK, Cell
from bumpbench.matrix.pins import parse_pin
from bumpbench.matrix.sides import AXIS
from bumpbench.study.answers import Change
from bumpbench.study.measure.workers import BuiltCell

from .culprits import Names

NAMES_IN_AN_ID = 3


class Side:
    """`requires` is what each installed package declares."""

    def __init__(self, built: BuiltCell, requires: Mapping[str, Sequence[str]]) -> None:
        self.cell, lock = built.cell, built.lock
        parts = {name: self.cell.pins[name] for name in STACK if name in self.cell.pins}
        theirs = {stack.package_name(name, self.cell) for name in parts}
        theirs |= set(stack.toolkit_wheels(parts["cuda"]).values()) if "cuda" in parts else set()
        packages = [package for package in lock.packages if package.name not in theirs]
        self.versions = {"python": self.cell.python, **parts, **{each.name: each.version for each in packages}}
        self.urls = {package.name: package.url for package in packages if package.url}
        self.labels = self.versions | {"python": lock.python} | {each.name: each.label for each in packages}
        self.requires = requirements_of([each.name for each in packages], requires, lock.python)

    def value(self, name: str) -> str | None:
        return self.urls.get(name) or self.versions.get(name)

    def meets(self, need: Requirement) -> bool:
        version = self.versions.get(canonicalize_name(need.name))
        return version is not None and (not version or need.specifier.contains(version, prereleases=True))


def requirements_of(
    names: Collection[str], requires: Mapping[str, Sequence[str]], python: str
) -> dict[str, list[Requirement]]:
    full = python.removesuffix("t")
    markers = {"python_full_version": full, "python_version": ".".join(full.split(".")[:2]), "extra": ""}
    return {name: list(_applying(requires.get(name, ()), markers)) for name in names}


def _applying(lines: Sequence[str], markers: dict[str, str]) -> Iterator[Requirement]:
    for line in lines:
        with suppress(InvalidRequirement):
            need = Requirement(line)
            if not need.marker or need.marker.evaluate(markers):
                yield need


class Difference:
    """Between two sets of Python packages. conda environments and images have subclasses."""

    def __init__(self, old: Side, new: Side) -> None:
        self.old, self.new = old, new
        self.changes: dict[str, Change] = {
            name: (old.labels.get(name), new.labels.get(name))
            for name in sorted(old.versions | new.versions)
            if old.value(name) != new.value(name)
        }
        # A requirement that an end does not meet was overruled there, so it is in every mix too.
        self.forced: set[str] = set()
        requires_move: dict[str, set[str]] = {name: set() for name in self.changes}
        for own, other in ((old, new), (new, old)):
            for name, need in ((name, need) for name, needs in own.requires.items() for need in needs):
                needed = canonicalize_name(need.name)
                if not own.meets(need):
                    self.forced.add(needed)
                elif name in requires_move and needed in requires_move and not other.meets(need):
                    requires_move[name if own is new else needed].add(needed if own is new else name)
        for name, tied in self.other_ties():
            requires_move[name].add(tied)
        self.needs = {name: _reached(name, requires_move) for name in self.changes}

    def other_ties(self) -> Iterator[tuple[str, str]]:
        """Each change that cannot be made without another, for a reason that no Python package declares."""
        yield from ()

    def suspects(self, loaded: set[str]) -> set[str]:
        """The changes to what a benchmark imported or mapped."""
        return loaded & self.changes.keys()

    def comes_with(self, name: str, others: Collection[str]) -> bool:
        """Whether it is added or removed only because of what a new version of one of the others requires."""
        moved = (other for other in others if all(self.changes[other]))
        return not all(self.changes[name]) and any(name in self.needs[o] or o in self.needs[name] for o in moved)

    def has_releases(self, name: str) -> bool:
        """Whether the releases between a change's two ends can be tried."""
        return all(self.changes[name]) and name not in self.old.urls and name not in self.new.urls

    def limit(self, culprits: Names) -> str | None:
        """Why these culprits cannot be narrowed down, if the reader should know."""
        return None

    def pin(self, name: str, value: str | None) -> str:
        """How the user would hold a package at that value."""
        if value and value.startswith((cache_folder() / "projects").as_uri()):  # our copy of the user's project
            return f"the old code of {name}"
        return parse_pin(value).requirement(name) if value else f"no {name}"

    def mix(self, moved: Names, pins: Mapping[str, str] | None = None, free: Collection[str] = ()) -> Cell:
        """OLD with NEW's versions of `moved`, then with `pins`. The solver chooses the versions of `free`."""
        sides = {name: self.new if name in moved else self.old for name in self.old.versions | self.new.versions}
        chosen = {name: side.value(name) for name, side in sides.items()} | dict(pins or {})
        for end in (self.old, self.new):
            if not free and all(end.value(name) == value for name, value in chosen.items()):
                return end.cell
        values = {name: value for name, value in chosen.items() if value and name not in free}
        kept = [name for name in free if all(self.changes[name])]
        name = self._name(moved, pins or {}, digest(self.old.cell.id, chosen, sorted(free)))
        return replace(self.holding(values, kept), id=name, axes={**self.old.cell.axes, AXIS: name})

    def holding(self, values: dict[str, str], free: Sequence[str]) -> Cell:
        """A cell with exactly these versions, and with any version of `free`."""
        parts = {name: values.pop(name) for name in ("python", *STACK) if name in values}
        lines = {name: parse_pin(value).requirement(name) for name, value in values.items()}
        old, new = self.old.cell, self.new.cell
        return replace(
            old,
            python=parts.pop("python", old.python),
            pins=parts,
            packages=(*lines.values(), *sorted(free)),
            constraints=(),
            force=tuple(line for name, line in lines.items() if name in self.forced),
            build_constraints=tuple(dict.fromkeys((*old.build_constraints, *new.build_constraints))),
            as_of=None,
            sources={},
            lowest=(),
            notes=(),
            held=(),
        )

    def _name(self, moved: Names, pins: Mapping[str, str], key: str) -> str:
        held = self.changes.keys() - moved - pins.keys()
        start, names = (
            (f"{self.old.cell.id}-with", moved - pins.keys())
            if len(moved) <= len(held)
            else (f"{self.new.cell.id}-without", held)
        )
        words = [*sorted(names), *(f"{name}-{version}" for name, version in pins.items())]
        if len(words) > NAMES_IN_AN_ID or "/" in "".join(words) or (pins and start.endswith("out")):
            return f"mix-{key[:8]}"
        return f"{start}_{'_'.join(words)}".replace(" (", "-").replace(")", "").replace(" ", "-")


def _reached(start: str, requires_move: Mapping[str, set[str]]) -> Names:
    reached, waiting = {start}, [start]
    while waiting:
        fresh = requires_move[waiting.pop()] - reached
        reached |= fresh
        waiting += fresh
    return frozenset(reached)
