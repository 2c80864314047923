"""What bumpbench needs to know about one kind of dependency file."""

from collections.abc import Collection
from pathlib import Path
from typing import Protocol, runtime_checkable

from bumpbench.matrix.requirements import Wanted

Recipe = tuple[str, ...]  # files that are installed together, relative to the project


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

    def read(self, path: Path, extras: Collection[str]) -> Wanted:
        """What the file asks for, with the named extras and groups. Raises BadInput if it is damaged."""


@runtime_checkable
class HasChoices(Protocol):
    """A format whose files have extras or groups of their own."""

    def choices(self, path: Path) -> list[str]:
        """The names that --extra may give."""


@runtime_checkable
class FromWorkingFolder(Protocol):
    """A format whose paths start at the folder in which the installer runs, wherever the file lies."""

    def read_from(self, folder: Path, path: Path) -> Wanted:
        """As `read`, in that folder."""
