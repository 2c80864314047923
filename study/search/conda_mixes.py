"""Mixes of two conda environments. Each is a list of the two sides' own packages, so nothing is solved again."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from bumpbench.matrix.conda import conda_name
from bumpbench.matrix.model import Cell
from bumpbench.study.measure.workers import BuiltCell

from .mixes import Difference, Side

KIND = " (conda)"


class CondaSide(Side):
    def __init__(self, built: BuiltCell, requires: Mapping[str, Sequence[str]]) -> None:
        super().__init__(built, requires)
        self.natives = {package.name + KIND: package for package in built.lock.conda}
        del self.versions["python"]  # it is one of the conda packages
        self.versions |= {name: package.label for name, package in self.natives.items()}
        self.labels |= {name: package.label for name, package in self.natives.items()}
        self.urls |= {name: f"{package.url}#{package.sha256}" for name, package in self.natives.items()}

    def allows(self, spec: str, optional: bool) -> bool:
        from rattler import BuildString, MatchSpec, PackageRecord

        package = self.natives.get(conda_name(spec) + KIND)
        if package is None:
            return optional
        build, number = BuildString(package.record["build"]), package.record["build_number"]
        return MatchSpec(spec).matches(PackageRecord(package.name, package.version, build, number, "noarch"))


class CondaDifference(Difference):
    old: CondaSide
    new: CondaSide

    def other_ties(self) -> Iterator[tuple[str, str]]:
        for own, other in ((self.old, self.new), (self.new, self.old)):
            for name in own.natives.keys() & self.changes.keys():
                for key in ("depends", "constrains"):
                    for spec in own.natives[name].record.get(key) or ():
                        needed = conda_name(spec) + KIND
                        if needed in self.changes and not other.allows(spec, optional=key == "constrains"):
                            yield (name, needed) if own is self.new else (needed, name)

    def suspects(self, loaded: set[str]) -> set[str]:
        """A loaded library is known by its own name: `openblas` comes from the package `libopenblas`."""
        return {name for name in self.changes if {name.removesuffix(KIND), name[3:].removesuffix(KIND)} & loaded}

    def pin(self, name: str, value: str | None) -> str:
        if value and name in self.old.natives:
            return "=".join([name.removesuffix(KIND), *self.old.versions[name].split()])
        return super().pin(name, value)

    def holding(self, values: dict[str, str], free: Sequence[str]) -> Cell:
        natives = {name: value for name, value in values.items() if name.endswith(KIND)}
        others = {name: value for name, value in values.items() if name not in natives}
        return replace(super().holding(others, free), conda=tuple(natives.values()))
