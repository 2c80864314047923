"""The Python that a project pins, and those that it allows."""

import configparser
import json
import re
from collections.abc import Sequence
from pathlib import Path

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.markers import PYTHONS
from bumpbench.matrix.model import RUNNING_PYTHON
from bumpbench.matrix.text import read_text

from .projects import read_project, read_toml

VERSION_FILE = ".python-version"


def pinned_text(folder: Path) -> str:
    """The first request in .python-version, or else Pipenv's, as it is written. Empty if there is none."""
    if (folder / VERSION_FILE).is_file():
        return next(iter(re.sub(r"#.*", "", read_text(folder / VERSION_FILE)).split()), "")
    requires = read_toml(folder / "Pipfile").get("requires", {})
    if not requires and (folder / "Pipfile.lock").is_file():
        try:
            requires = json.loads(read_text(folder / "Pipfile.lock"))["_meta"]["requires"]
        except (ValueError, KeyError, TypeError):
            return ""  # the lock's own reader says what is wrong with it
    return str(requires.get("python_full_version") or requires.get("python_version") or "")


def pinned_python(folder: Path) -> str | None:
    """The pinned version of CPython, such as 3.12, 3.12.4 or 3.13t."""
    found = re.fullmatch(r"(?:c?python[-@]?)?(3\.\d+(?:\.\d+)?)(t|\+freethreaded)?(?:-linux.*)?", pinned_text(folder))
    return found and found[1] + ("t" if found[2] else "")


def _required(folder: Path) -> SpecifierSet:
    project = read_project(folder)
    written = project.python if project else ""
    if not written and (folder / "setup.cfg").is_file():
        settings = configparser.RawConfigParser(strict=False)
        try:
            settings.read_string(read_text(folder / "setup.cfg"))
        except configparser.Error as error:
            raise BadInput(f"{folder / 'setup.cfg'} cannot be read: {error}") from None
        written = settings.get("options", "python_requires", fallback="")
    if not written and (folder / "setup.py").is_file():
        found = re.search(r"""python_requires\s*=\s*["']([<>=!~][\d<>=!~.,* ]+)["']""", read_text(folder / "setup.py"))
        written = found[1] if found else ""
    try:
        return SpecifierSet(written)
    except InvalidSpecifier:
        raise BadInput(f"{folder}: '{written}' is not a range of Pythons. Write it like >=3.12.") from None


def allowed_python(wanted: str, folders: Sequence[Path]) -> str:
    """That Python if the projects allow it, or else the nearest minor version that they do. The first one decides."""
    number = wanted.removesuffix("t")
    minor = int(number.split(".")[1])
    candidates = [wanted, *sorted(PYTHONS, key=lambda each: abs(int(each[2:]) - minor))]
    for required in map(_required, folders):
        # A minor version stands for its newest patch release.
        fitting = [each for each in candidates if ".".join([*each.removesuffix("t").split("."), "99"][:3]) in required]
        candidates = fitting or candidates
    return candidates[0]


def project_python(here: Path) -> str:
    """The minor version that the project pins, or else the allowed one that is nearest to the running one."""
    pinned = pinned_python(here)
    return re.sub(r"^(3\.\d+)\.\d+", r"\1", pinned) if pinned else allowed_python(RUNNING_PYTHON, [here])
