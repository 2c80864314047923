"""Bumps without a lock. Both sides would install the newest release, so each is measured at its minimum."""

from collections.abc import Sequence

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from bumpbench.matrix.markers import applies
from bumpbench.matrix.requirements import exact_version, name_of


def ranges(entries: Sequence[str], python: str | None = None) -> dict[str, SpecifierSet]:
    """What the entries allow of each package that they leave a choice for."""
    allowed, fixed = dict[str, SpecifierSet](), set[str]()
    for entry in entries:
        try:
            need = Requirement(entry)
        except InvalidRequirement:  # a path, or a bare URL
            continue
        name = name_of(entry) or ""
        if applies(str(need.marker or ""), python):
            allowed[name] = allowed.get(name, SpecifierSet()) & need.specifier
            if need.url or (exact_version(entry.partition(";")[0]) and "*" not in str(need.specifier)):
                fixed.add(name)
    return {name: specifier for name, specifier in allowed.items() if name not in fixed}


def _minimum(allowed: SpecifierSet) -> Version | None:
    bounds = [each.version.removesuffix(".*") for each in allowed if each.operator in (">=", ">", "~=", "==")]
    return max(map(Version, bounds), default=None)


def moved_minimums(old: Sequence[str], new: Sequence[str], python: str | None = None) -> dict[str, tuple[str, str]]:
    """For each package whose minimum differs and that neither side pins, the two minimums."""
    before, after = ranges(old, python), ranges(new, python)
    both = {name: (_minimum(before[name]), _minimum(after[name])) for name in sorted(before.keys() & after.keys())}
    return {name: (str(low), str(high)) for name, (low, high) in both.items() if low and high and low != high}


def minimums_note(moved: dict[str, tuple[str, str]]) -> str:
    listed = ", ".join(f"{name} {old} → {new}" for name, (old, new) in moved.items())
    return (
        f"No lock holds these, so they are measured at their two minimums: {listed}. "
        "Each side has the oldest release that it allows and that has a wheel for its Python."
    )
