""".python-version. It asks for no package, and pulls/pythons.py reads its version."""

from pathlib import Path

from bumpbench.matrix.requirements import Wanted
from bumpbench.pulls.pythons import VERSION_FILE

from .interface import Ask, Recipe


class PythonVersion:
    suffixes = (VERSION_FILE,)
    usual = ()

    def matches_name(self, name: str) -> bool:
        return Path(name).name == VERSION_FILE

    def recipe_for(self, changed: str, usual: Recipe) -> Recipe:
        return ()

    def can_read(self, path: Path) -> bool:
        return self.matches_name(path.name)

    def read(self, path: Path, ask: Ask) -> Wanted:
        return Wanted()
