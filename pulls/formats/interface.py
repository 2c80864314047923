"""What bumpbench needs to know about one kind of dependency file."""

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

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


class Format(ABC):
    # Files with these endings are taken from the merge base for the old side.
    suffixes: tuple[str, ...]
    # How a project that has the first of these files is installed. Empty if this format is never used alone.
    usual: Recipe = ()
    # For its paths, where it has other names than the first of `usual`, or else than its `suffixes`.
    pattern: re.Pattern[str] | None = None
    # Whether another file of this format is installed on top of the project, and not in its place.
    on_top = False

    @abstractmethod
    def read(self, path: Path, ask: Ask) -> Wanted:
        """What the file asks for. Raises BadInput if it is damaged."""

    def choices(self, path: Path) -> list[str]:
        """The file's extras and groups, which --extra may name."""
        return []

    def matches_name(self, name: str) -> bool:
        """Whether a path within the project looks like a file of this format. The file may have been deleted."""
        if self.pattern:
            return bool(self.pattern.search(name)) and ".github/workflows/" not in name
        return Path(name).name in (self.usual[:1] or self.suffixes)

    def can_read(self, path: Path) -> bool:
        """Whether a file that is about to be read has this format. The user may have given it any name."""
        return self.matches_name(path.name)

    def recipe_for(self, changed: str, usual: Recipe) -> Recipe:
        """How to install a changed file, given the project's usual recipe. Empty if that file adds no new way."""
        if self.on_top:
            return () if changed in self.usual else (*usual, changed)
        return (changed,)
