"""pylock.toml, the standard lock file."""

import re
from collections.abc import Collection
from pathlib import Path

from bumpbench.matrix.requirements import Wanted, read_requirements

from .constraints import CONSTRAINTS
from .interface import Recipe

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

    def read(self, path: Path, extras: Collection[str]) -> Wanted:
        # A matrix file can include a pylock.toml with -r too, so the parser is in matrix/requirements.py.
        return read_requirements([f"-r {path.name}"], path.parent)
