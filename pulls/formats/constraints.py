"""pip's constraints files, which limit versions and install nothing."""

import re
from pathlib import Path

from bumpbench.matrix.requirements import Wanted, read_requirements

from .interface import Ask, Recipe

CONSTRAINTS = "constraints.txt"
NAME = re.compile(r"(^|/)[^/]*constraints[^/]*\.(txt|in|pip)$")


class Constraints:
    suffixes = (".txt", ".in", ".pip")
    usual = ()

    def matches_name(self, name: str) -> bool:
        return bool(NAME.search(name))

    def recipe_for(self, changed: str, usual: Recipe) -> Recipe:
        return (*usual, changed)

    def can_read(self, path: Path) -> bool:
        return "constraints" in path.name

    def read(self, path: Path, ask: Ask) -> Wanted:
        return read_requirements([f"-c {path.name}"], path.parent)
