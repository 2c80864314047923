"""A pyproject.toml without a lock file of its own."""

from collections.abc import Collection
from pathlib import Path

from bumpbench.matrix.requirements import Wanted
from bumpbench.pulls.projects import read_project

from .constraints import CONSTRAINTS
from .interface import Recipe
from .uv_lock import exported
from .uv_project import members, with_settings, workspace_root


class Pyproject:
    suffixes = (".toml",)
    usual = ("pyproject.toml", CONSTRAINTS)

    def matches_name(self, name: str) -> bool:
        return Path(name).name == "pyproject.toml"

    def recipe_for(self, changed: str, usual: Recipe) -> Recipe:
        return () if changed == self.usual[0] else (*usual, changed)

    def choices(self, path: Path) -> list[str]:
        projects = (read_project(folder) for folder in (path.parent, *members(path.parent)))
        return [name for project in projects if project for name in (*project.extras, *project.groups)]

    def can_read(self, path: Path) -> bool:
        return self.matches_name(path.name) and path.exists()

    def read(self, path: Path, extras: Collection[str]) -> Wanted:
        project = read_project(path.parent, extras)
        if project is None:
            return Wanted()
        root = workspace_root(path.parent)
        if root != path.parent and (root / "uv.lock").is_file():
            return exported(root / "uv.lock", path.parent, extras)
        wanted = with_settings(project.dependencies, path.parent, extras)
        wanted.constraints += project.constraints
        return wanted
