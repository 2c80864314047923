"""A branch's changes to the environments of tox and Hatch."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.requirements import name_of, read_requirements

from .dependencies import is_dependency_file, wrong_types_refused
from .formats.environments import Environment
from .formats.registry import ENVIRONMENTS
from .use import Use

INCLUDE = re.compile(r"(?:-[rc]|--requirement|--constraint)[ =]*(?:\{\w+\}/|\./)?([\w./-]+)")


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


def including(folder: Path, changed: Sequence[str]) -> Iterator[str]:
    """The project's settings that include a changed file whose own name does not say what it holds."""
    unusual = {name for name in changed if not is_dependency_file(name)}
    for path in (folder / name for tool in ENVIRONMENTS for name in tool.files):
        if path.is_file() and unusual.intersection(INCLUDE.findall(path.read_text(encoding="utf-8", errors="replace"))):
            yield path.name


def _with_included(environment: Environment, folder: Path) -> frozenset[str]:
    lines = environment.lines
    for line in environment.lines:
        if (included := INCLUDE.fullmatch(line)) and not is_dependency_file(included[1]):
            with suppress(BadInput):  # reading the chosen environment reports it
                wanted = read_requirements([line], folder)
                lines |= set(filter(name_of, (*wanted.packages, *wanted.constraints)))
    return lines


def _changes(use: Use, name: str) -> Iterator[EnvironmentChange]:
    old, new = use.trees.old / name, use.trees.new / name
    for tool in ENVIRONMENTS:
        seen = set()
        for each in tool.names(new) if new.name in tool.files else ():
            before, after = (tool.environment(path, each) for path in (old, new))
            is_unread = before.unread != after.unread and each in tool.names(old)
            lines = _with_included(before, old.parent) ^ _with_included(after, new.parent)
            moved = (lines, before.extras ^ after.extras, is_unread)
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
