"""pylock.toml, the standard lock file."""

import re
from pathlib import Path

from bumpbench.matrix.requirements import Wanted, read_requirements
from bumpbench.pulls.projects import read_toml

from .constraints import CONSTRAINTS
from .interface import Ask, Recipe

PYLOCK = re.compile(r"(^|/)pylock\.([^/.]+\.)?toml$")


class Pylock:
    suffixes = (".toml",)
    usual = ("pylock.toml", CONSTRAINTS)

    def matches_name(self, name: str) -> bool:
        return bool(PYLOCK.search(name))

    def recipe_for(self, changed: str, usual: Recipe) -> Recipe:
        return (changed,)

    def can_read(self, path: Path) -> bool:
        return self.matches_name(path.name)

    def choices(self, path: Path) -> list[str]:
        document = read_toml(path)
        return [*document.get("extras", ()), *document.get("dependency-groups", ())]

    def read(self, path: Path, ask: Ask) -> Wanted:
        # A matrix file can include a pylock.toml with -r too, so the parser is in matrix/pylock.py.
        return read_requirements([f"-r {path.name}"], path.parent, ask.extras)
