"""The Python that a project names, and those that it allows."""

import json
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.markers import PYTHONS
from bumpbench.matrix.model import RUNNING_PYTHON
from bumpbench.matrix.text import any_text, read_text

from .projects import read_project, read_toml

VERSION_FILE = ".python-version"
# Where version managers and hosts find it.
NAMED_IN = {
    VERSION_FILE: r"(?m)^\s*([^#\s]+)",
    ".tool-versions": r"(?m)^python\s+(3[\d.t]+)",
    **dict.fromkeys(("mise.toml", ".mise.toml"), r"""(?m)^python\s*=\s*\[?["'](3[\d.t]+)"""),
    "runtime.txt": r"(?m)^python-(3[\d.]+)",
}
REQUIRED_IN_SETUP = re.compile(r"""python_requires\s*=\s*["']?([<>=!~][\d<>=!~.,* ]+)""")


def _named(folder: Path) -> Iterator[tuple[str, str]]:
    """A folder that names none has that of a folder above it in the repository."""
    requires = read_toml(folder / "Pipfile").get("requires", {})
    if not requires and (folder / "Pipfile.lock").is_file():
        with suppress(ValueError, KeyError, TypeError):  # the lock's own reader says what is wrong with it
            requires = json.loads(read_text(folder / "Pipfile.lock"))["_meta"]["requires"]
    for name, pattern in NAMED_IN.items():
        if (folder / name).is_file() and (found := re.search(pattern, read_text(folder / name))):
            yield name, found[1]
        if version := name == VERSION_FILE and (requires.get("python_full_version") or requires.get("python_version")):
            yield "Pipfile", str(version)
    if not (folder / ".git").exists() and any((each / ".git").exists() for each in folder.parents):
        yield from _named(folder.parent)


def named_python(folder: Path) -> tuple[str, str]:
    """The file that names the project's Python, and the name as it is written. Both are empty if none does."""
    return next(_named(folder), ("", ""))


def pinned_python(folder: Path) -> str | None:
    """The named version of CPython, such as 3.12, 3.12.4 or 3.13t."""
    pattern = r"(?:c?python[-@]?)?(3\.\d+(?:\.\d+)?)(t|\+freethreaded)?(?:-linux.*|/envs/.*)?"
    found = re.fullmatch(pattern, named_python(folder)[1])
    return found and found[1] + ("t" if found[2] else "")


def _required(folder: Path) -> SpecifierSet:
    texts = map(any_text, (folder / "setup.cfg", folder / "setup.py"))
    written = read_project(folder).python or next((m[1] for text in texts if (m := REQUIRED_IN_SETUP.search(text))), "")
    try:
        return SpecifierSet(written)
    except InvalidSpecifier:
        raise BadInput(f"{folder}: '{written}' is not a range of Pythons. Write it like >=3.12.") from None


def allowed_pythons(wanted: str, folders: Sequence[Path]) -> list[str]:
    """Those that all the projects allow: the wanted one, then the nearest minor versions, the newer one first."""
    minor = int(wanted.removesuffix("t").split(".")[1])
    others = sorted(PYTHONS, key=lambda each: (abs(int(each[2:]) - minor), -int(each[2:])))
    ranges = list(map(_required, folders))

    def fits(python: str) -> bool:
        number = python.removesuffix("t")
        releases = [number] if number.count(".") > 1 else [f"{number}.{patch}" for patch in range(40)]
        return all(any(allowed.filter(releases)) for allowed in ranges)

    return list(filter(fits, dict.fromkeys([wanted, *others])))


def allowed_python(wanted: str, folders: Sequence[Path]) -> str:
    """If the projects have no Python in common, the first one decides."""
    return (allowed_pythons(wanted, folders) or allowed_pythons(wanted, folders[:1]) or [wanted])[0]


def project_python(here: Path, tested: Collection[str] = ()) -> str:
    """The minor version that the project names, or else the nearest to the running one that it allows and tests."""
    if pinned := pinned_python(here):
        return allowed_python(re.sub(r"^(3\.\d+)\.\d+", r"\1", pinned), [here])
    allowed = allowed_pythons(RUNNING_PYTHON, [here]) or [RUNNING_PYTHON]
    return next((each for each in allowed if each in tested), allowed[0])
