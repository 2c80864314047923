"""A branch's changes to the environments of tox and Hatch."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from bumpbench.matrix.requirements import name_of

from .dependencies import wrong_types_refused
from .formats.registry import ENVIRONMENTS
from .use import Use


@dataclass(frozen=True)
class EnvironmentChange:
    file: str
    # As --extra spells it.
    choice: str
    # Whether the benchmarks import a package that moved, and whether they could run there at all.
    is_imported: bool
    is_used: bool
    # Whether the change is in what only the tool itself can apply.
    is_unread: bool

    def __str__(self) -> str:
        return f"{self.choice} in {self.file}"


def _changes(use: Use, name: str) -> Iterator[EnvironmentChange]:
    old, new = use.trees.old / name, use.trees.new / name
    for tool in ENVIRONMENTS:
        seen = set()
        for each in tool.names(new) if new.name in tool.files else ():
            before, after = (tool.environment(path, each) for path in (old, new))
            is_unread = before.unread != after.unread and each in tool.names(old)
            moved = (before.lines ^ after.lines, before.extras ^ after.extras, is_unread)
            if any(moved) and moved not in seen:  # environments inherit a change
                packages = [name_of(line) for line in moved[0]]
                is_imported = bool(use.imports.provided_by(filter(None, packages)))
                is_used = use.reaches(new.parent) and (after.has_project or is_imported or each == tool.default)
                seen |= {moved} if is_used else set()
                yield EnvironmentChange(name, f"{tool.tool}:{each}", is_imported, is_used, is_unread)


def environment_changes(use: Use, changed: Sequence[str]) -> list[EnvironmentChange]:
    """Those that move a package which the benchmarks import come first."""
    found: list[EnvironmentChange] = []
    for name in changed:
        with wrong_types_refused(use.trees.new / name):
            found += _changes(use, name)
    return sorted(found, key=lambda each: not each.is_imported)
