"""What the files of tox and Hatch share: named environments, of which `--extra TOOL:NAME` chooses one."""

from abc import abstractmethod
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.requirements import Wanted
from bumpbench.pulls.tools import Tools

from .interface import Ask, Format, Recipe
from .locks import read_export
from .pyproject import Pyproject


@dataclass(frozen=True)
class Environment:
    # As in a requirements file.
    lines: tuple[str, ...]
    # The project's own extras and groups.
    extras: tuple[str, ...]
    python: str = ""


class Environments(Format):
    """A format. Its tool may keep the same settings in pyproject.toml."""

    tool: str
    default: str
    # Where the tool looks for its settings, in its order.
    files: tuple[str, ...]

    @abstractmethod
    def has_settings(self, path: Path) -> bool:
        """Whether the file defines environments. Only then is the tool fetched."""

    @abstractmethod
    def listed(self, path: Path, tools: Tools) -> dict[str, Environment]:
        """As the tool reports them, the default one first."""

    def recipe_for(self, changed: str, usual: Recipe) -> Recipe:
        return ()  # an environment is chosen like an extra

    def settings_file(self, folder: Path) -> Path | None:
        paths = (folder / name for name in self.files)
        return next((path for path in paths if path.is_file() and self.has_settings(path)), None)

    def in_folder(self, folder: Path, tools: Tools) -> dict[str, Environment]:
        """By the name that --extra gives them."""
        path = self.settings_file(folder)
        return {f"{self.tool}:{name}": each for name, each in self.listed(path, tools).items()} if path else {}

    def chosen(self, extras: Collection[str]) -> str | None:
        return next((each for each in extras if each.startswith(f"{self.tool}:")), None)

    def read(self, path: Path, ask: Ask) -> Wanted:
        """An environment that the file does not have is taken for the default one."""
        known, folder = self.in_folder(path.parent, ask.tools), path.parent
        found = known.get(self.chosen(ask.extras) or "") or next(iter(known.values()), Environment((), ()))
        try:
            wanted = read_export("\n".join(found.lines), folder)
        except BadInput as error:
            raise BadInput(f"{path}: {error}") from None
        if found.extras:
            wanted.extend(Pyproject().read(folder / "pyproject.toml", replace(ask, extras=found.extras)))
        return wanted
