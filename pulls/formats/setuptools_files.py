"""setup.cfg and setup.py."""

import ast
import configparser
import json
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.markers import marker_of, with_marker
from bumpbench.matrix.requirements import Wanted, read_requirements
from bumpbench.matrix.text import read_text
from bumpbench.matrix.variables import inherited

from .interface import Recipe

KEYWORDS = ("install_requires", "extras_require")
SECONDS_TO_RUN = 120
# Runs setup.py as far as its call of setup(), and prints the two keywords.
CAPTURE = f"""
import json, os, runpy, sys, setuptools
def setup(**given):
    print("\\n" + json.dumps({{key: given[key] for key in {KEYWORDS} if given.get(key)}}, default=list), flush=True)
    os._exit(0)
setuptools.setup, sys.argv = setup, ["setup.py", "egg_info"]
runpy.run_path("setup.py", run_name="__main__")
sys.exit("it never calls setuptools.setup()")
"""

# Requirements by extra. Those that are always installed are under "".
Declared = Mapping[str, Iterable[str]]


def _lines(value: str | Iterable[str]) -> list[str]:
    lines = value.splitlines() if isinstance(value, str) else value
    return [line for each in lines if (line := re.sub(r"(^|\s)#.*", "", each).strip())]


def _from_config(path: Path) -> Declared:
    settings = configparser.RawConfigParser()
    try:
        settings.read_string(read_text(path))
    except configparser.Error as error:
        raise BadInput(f"{path} cannot be read: {error}") from None
    values = {"": settings.get("options", "install_requires", fallback="")}
    if settings.has_section("options.extras_require"):
        values |= dict(settings.items("options.extras_require"))
    declared = {}
    for name, value in values.items():
        if value.strip().startswith("file:"):
            declared[name] = [f"-r {each.strip()}" for each in value.partition(":")[2].split(",")]
        else:  # on one line, a semicolon separates requirements
            declared[name] = _lines(value if "\n" in value else value.split(";"))
    return declared


def _literal_keywords(path: Path) -> Mapping[str, object] | None:
    """The two keywords of setup(), if they are written out in the call."""
    try:
        calls = [node for node in ast.walk(ast.parse(read_text(path))) if isinstance(node, ast.Call)]
        (call,) = [each for each in calls if ast.unparse(each.func).rpartition(".")[2] == "setup"]
        if any(keyword.arg is None for keyword in call.keywords):
            return None
        return {each.arg: ast.literal_eval(each.value) for each in call.keywords if each.arg in KEYWORDS}
    except (SyntaxError, ValueError):
        return None


def _keywords_by_running(path: Path) -> Mapping[str, object]:
    """It runs in a copy, since many write a version file."""

    def left_out(folder: str, names: list[str]) -> list[str]:
        return [name for name in names if name == ".git" or Path(folder, name, "pyvenv.cfg").exists()]

    with tempfile.TemporaryDirectory(prefix="bumpbench-") as name:
        copy = shutil.copytree(path.parent, Path(name, "project"), ignore=left_out, ignore_dangling_symlinks=True)
        try:
            done = subprocess.run(
                [sys.executable, "-c", CAPTURE],
                cwd=copy,
                env=inherited(),
                stdin=subprocess.DEVNULL,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                timeout=SECONDS_TO_RUN,
                check=True,
            )
            keywords: Mapping[str, object] = json.loads(done.stdout.splitlines()[-1])
        except (subprocess.SubprocessError, ValueError, IndexError) as error:
            cause = str(getattr(error, "stderr", "") or "it prints no dependencies").strip().splitlines()[-1]
            raise BadInput(
                f"{path} computes its dependencies, and does not run here ({cause}). "
                "Name a requirements file with --file."
            ) from None
    return keywords


def _from_script(path: Path) -> Declared:
    literal = _literal_keywords(path)
    keywords = _keywords_by_running(path) if literal is None else literal
    extras = keywords.get("extras_require") or {}
    if not isinstance(extras, dict):
        raise BadInput(f"{path}: extras_require is not a dictionary.")
    return {name: _lines(value) for name, value in {**extras, "": keywords.get("install_requires") or ()}.items()}


class Setuptools:
    suffixes = ("setup.py", "setup.cfg")
    # Such a project is installed, which brings its dependencies. So the files are read only once they change.
    usual = ()

    def matches_name(self, name: str) -> bool:
        return Path(name).name in self.suffixes

    def recipe_for(self, changed: str, usual: Recipe) -> Recipe:
        return (*usual, changed)

    def can_read(self, path: Path) -> bool:
        return self.matches_name(path.name)

    def _declared(self, path: Path) -> Declared:
        if path.suffix == ".cfg":
            return _from_config(path)
        # A module of the project's own may have that name too.
        return _from_script(path) if re.search(r"setuptools|distutils|skbuild", read_text(path)) else {}

    def choices(self, path: Path) -> list[str]:
        return [name.partition(":")[0] for name in self._declared(path)]

    def read(self, path: Path, extras: Collection[str]) -> Wanted:
        entries = []
        for key, lines in self._declared(path).items():
            extra, _, marker = key.partition(":")  # as in "gpu:sys_platform == 'linux'"
            if extra in ("", *extras):
                entries += [with_marker(e.partition(";")[0], marker_of(e), marker) if marker else e for e in lines]
        return read_requirements(entries, path.parent)
