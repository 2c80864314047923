"""What the files of tox and Hatch share: named environments, of which `--extra TOOL:NAME` chooses one."""

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.requirements import Wanted, read_requirements
from bumpbench.pulls.projects import declared, read_toml

from .interface import Recipe


@dataclass(frozen=True)
class Environment:
    # As in a requirements file.
    lines: frozenset[str] = frozenset()
    # The project's own extras and groups.
    extras: frozenset[str] = frozenset()
    has_project: bool = True
    # Settings that choose versions too, and that only the tool itself can apply.
    unread: tuple[str, ...] = ()


def installing(commands: Iterable[str]) -> list[str]:
    """The commands that install some version of a package."""
    return [each for each in commands if re.search(r"\b(install|add)\b.*[<>=~]= ?\d", each)]


class Environments(ABC):
    """A format. Its tool may keep the same settings in pyproject.toml."""

    tool: str
    default: str
    suffixes: tuple[str, ...]
    # Where the tool looks for its settings, in its order.
    files: tuple[str, ...]
    usual = ()

    @abstractmethod
    def names(self, path: Path) -> list[str]:
        """The file's environments, the default one first. Empty if it has no settings for this tool."""

    @abstractmethod
    def environment(self, path: Path, name: str) -> Environment:
        """An environment that the file does not define has what a new one would inherit."""

    def matches_name(self, name: str) -> bool:
        return Path(name).name in self.suffixes

    def recipe_for(self, changed: str, usual: Recipe) -> Recipe:
        return ()  # an environment is chosen like an extra

    def can_read(self, path: Path) -> bool:
        return self.matches_name(path.name)

    def choices(self, path: Path) -> list[str]:
        return [f"{self.tool}:{name}" for name in self.names(path)]

    def chosen(self, extras: Collection[str]) -> str | None:
        return next((each.partition(":")[2] for each in extras if each.startswith(f"{self.tool}:")), None)

    def settings_file(self, folder: Path) -> Path | None:
        return next((folder / name for name in self.files if self.names(folder / name)), None)

    def read(self, path: Path, extras: Collection[str]) -> Wanted:
        name = self.chosen(extras) or self.default
        found = self.environment(path, name)
        for line in sorted(found.lines):
            if unknown := re.search(r"(?<!\$)\{.*\}", line):
                raise BadInput(
                    f"{path}: only {self.tool} can fill in {unknown[0]} for the environment {name}. "
                    "Write the value out, or name a requirements file with --file."
                )
        project = read_toml(path.with_name("pyproject.toml"))
        added = [each for each in declared(project, sorted(found.extras)) if each not in declared(project, ())]
        try:
            return read_requirements([*sorted(found.lines), *added], path.parent)
        except BadInput as error:
            raise BadInput(f"{path}: {error}") from None
