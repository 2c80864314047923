"""A pyproject.toml without a lock file."""

from collections.abc import Collection
from pathlib import Path

from bumpbench.matrix.requirements import Wanted, read_requirements
from bumpbench.pulls.projects import read_project

from .constraints import CONSTRAINTS
from .interface import Recipe


class Pyproject:
    suffixes = (".toml",)
    usual = ("pyproject.toml", CONSTRAINTS)

    def matches_name(self, name: str) -> bool:
        return Path(name).name == "pyproject.toml"

    def recipe_for(self, changed: str, usual: Recipe) -> Recipe:
        return ()

    def can_read(self, path: Path) -> bool:
        return self.matches_name(path.name) and path.exists()

    def read(self, path: Path, extras: Collection[str]) -> Wanted:
        project = read_project(path.parent, extras)
        if project is None:
            return Wanted()
        wanted = read_requirements(project.dependencies, path.parent)
        wanted.constraints += project.constraints
        return wanted
