"""The dependency formats that bumpbench reads."""

from pathlib import Path

from .conda_environment import CondaEnvironment
from .conda_lock import CondaLock
from .environments import Environments
from .hatch import Hatch
from .interface import Format
from .pdm_lock import PdmLock
from .pip_files import Constraints, Pylock, Requirements
from .pipenv import Pipenv
from .pixi_lock import PixiLock
from .poetry_lock import PoetryLock
from .pyproject import Pyproject
from .setuptools_files import Setuptools
from .tox import Tox
from .uv_lock import UvLock

# The most exact comes first. Where several formats fit a file or a project, the first one is used.
FORMATS: tuple[Format, ...] = (
    PixiLock(),
    UvLock(),
    PdmLock(),
    PoetryLock(),
    Pipenv("Pipfile.lock"),
    Constraints(),
    Pylock(),
    Requirements(),
    Pipenv("Pipfile"),
    Pyproject(),
    CondaLock(),
    CondaEnvironment("environment.yml"),
    CondaEnvironment("environment.yaml"),
    Setuptools(),
    Tox(),
    Hatch(),
)
ENVIRONMENTS = tuple(each for each in FORMATS if isinstance(each, Environments))


def format_by_name(name: str) -> Format | None:
    return next((each for each in FORMATS if each.matches_name(name)), None)


def format_of(path: Path) -> Format:
    """A file that no format claims is read as a requirements file, since those can have any name."""
    return next((each for each in FORMATS if each.can_read(path)), Requirements())
