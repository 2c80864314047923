"""pip's requirements files."""

import re
from pathlib import Path

from bumpbench.matrix.requirements import Wanted, read_requirements

from .constraints import CONSTRAINTS
from .interface import Ask, Recipe

# It also fits constraints files, which are registered ahead of this format.
REQUIREMENTS = re.compile(r"(^|/)([^/]*(requirements|constraints)[^/]*|requirements/.*)\.(txt|in|pip|lock)$")


class Requirements:
    suffixes = (".txt", ".in", ".pip", ".lock")
    usual = ("requirements.txt", CONSTRAINTS)

    def matches_name(self, name: str) -> bool:
        return bool(REQUIREMENTS.search(name))

    def recipe_for(self, changed: str, usual: Recipe) -> Recipe:
        return () if changed in self.usual else (*usual, changed)

    def can_read(self, path: Path) -> bool:
        return self.matches_name(path.name)

    def read(self, path: Path, ask: Ask) -> Wanted:
        return read_requirements([f"-r {path.absolute()}"], ask.folder)
