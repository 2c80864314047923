"""What bumpbench needs to know about one kind of dependency file."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, runtime_checkable

from packaging.utils import canonicalize_name

from bumpbench.matrix.requirements import Wanted
from bumpbench.pulls.tools import Tools

Recipe = tuple[str, ...]  # files that are installed together, relative to the project


@dataclass(frozen=True)
class Ask:
    """How a file is to be read."""

    tools: Tools
    # The folder in which the installer would run.
    folder: Path
    # The extras, groups and environments to add. A file ignores those that it does not have.
    extras: Collection[str] = ()

    def among(self, names: Iterable[str]) -> list[str]:
        """Those of a file's extras or groups that are asked for."""
        asked = set(map(canonicalize_name, self.extras))
        return [name for name in dict.fromkeys(names) if canonicalize_name(name) in asked]


class Format(Protocol):
    @property
    def suffixes(self) -> tuple[str, ...]:
        """Files with these endings are taken from the merge base for the old side."""

    @property
    def usual(self) -> Recipe:
        """How a project that has the first of these files is installed. Empty if this format is never used alone."""

    def matches_name(self, name: str) -> bool:
        """Whether a path within the project looks like a file of this format. The file may have been deleted."""

    def recipe_for(self, changed: str, usual: Recipe) -> Recipe:
        """How to install a changed file, given the project's usual recipe. Empty if that file adds no new way."""

    def can_read(self, path: Path) -> bool:
        """Whether a file that is about to be read has this format. The user may have given it any name."""

    def read(self, path: Path, ask: Ask) -> Wanted:
        """What the file asks for. Raises BadInput if it is damaged."""


@runtime_checkable
class HasChoices(Protocol):
    """A format whose files have extras or groups of their own."""

    def choices(self, path: Path) -> list[str]:
        """The names that --extra may give."""
