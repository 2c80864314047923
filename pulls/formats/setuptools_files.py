"""setup.cfg and setup.py, which setuptools reads."""

import ast
import json
import re
import shutil
import sys
import tempfile
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.markers import marker_of, with_marker
from bumpbench.matrix.requirements import Wanted, read_requirements, requirement_lines
from bumpbench.matrix.text import any_text
from bumpbench.pulls.tools import output_of

from .interface import Ask, Format

KEYWORDS = ("install_requires", "extras_require")
# Prints the two keywords, of setup.cfg or of the call of setup().
CAPTURE = f"""
import json, os, runpy, sys, setuptools, setuptools.config.setupcfg as config
def setup(**given):
    print("\\n" + json.dumps({{key: given[key] for key in {KEYWORDS} if given.get(key)}}, default=list), flush=True)
    os._exit(0)
if sys.argv[1] == "setup.cfg":
    setup(**config.read_configuration("setup.cfg", ignore_option_errors=True)["options"])
setuptools.setup, sys.argv = setup, ["setup.py", "egg_info"]
runpy.run_path("setup.py", run_name="__main__")
sys.exit("it never calls setuptools.setup()")
"""


def _captured(path: Path, folder: Path) -> Mapping[str, Any]:
    text = output_of([sys.executable, "-c", CAPTURE, path.name], folder, {}, f"setuptools cannot read {path}")
    try:
        return dict(json.loads(text.splitlines()[-1]))
    except (ValueError, TypeError, IndexError):
        raise BadInput(f"{path} ends before it calls setuptools.setup(). Give --file or --install.") from None


def _written_out(text: str) -> Mapping[str, Any] | None:
    """The two keywords, if the call of setup() has them as literals. Then its imports need not be installed."""
    try:
        calls = [node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Call)]
        (call,) = [each for each in calls if ast.unparse(each.func).rpartition(".")[2] == "setup"]
        if any(keyword.arg is None for keyword in call.keywords):
            return None
        return {each.arg: ast.literal_eval(each.value) for each in call.keywords if each.arg in KEYWORDS}
    except (SyntaxError, ValueError):
        return None


@cache
def _keywords(path: Path, text: str) -> Mapping[str, Any]:
    if path.suffix == ".cfg":
        return _captured(path, path.parent) if "[options" in text else {}
    if not re.search(r"setuptools|distutils|skbuild", text):  # a module of the project's own may have that name too
        return {}
    if (literal := _written_out(text)) is not None:
        return literal

    def left_out(folder: str, names: list[str]) -> list[str]:
        return [name for name in names if name == ".git" or Path(folder, name, "pyvenv.cfg").exists()]

    with tempfile.TemporaryDirectory(prefix="bumpbench-") as name:  # many write a version file
        copy = shutil.copytree(path.parent, Path(name, "project"), ignore=left_out, ignore_dangling_symlinks=True)
        return _captured(path, copy)


def _declared(path: Path) -> dict[str, list[str]]:
    """Requirements by extra. Those that are always installed are under ""."""
    keywords = _keywords(path, any_text(path))
    lists: dict[str, str | Iterable[str]] = {**(keywords.get("extras_require") or {})}
    lists[""] = keywords.get("install_requires") or ()
    return {name: requirement_lines(each if isinstance(each, str) else "\n".join(each)) for name, each in lists.items()}


class Setuptools(Format):
    suffixes = ("setup.py", "setup.cfg")
    # Such a project is installed, which brings its dependencies. So the files are read only once they change.
    on_top = True

    def choices(self, path: Path) -> list[str]:
        return [extra for name in _declared(path) if (extra := name.partition(":")[0])]

    def read(self, path: Path, ask: Ask) -> Wanted:
        entries = []
        for key, lines in _declared(path).items():
            extra, _, marker = key.partition(":")  # as in "gpu:sys_platform == 'linux'"
            if not extra or ask.among([extra]):
                entries += [with_marker(e.partition(";")[0], marker_of(e), marker) if marker else e for e in lines]
        return read_requirements(entries, path.parent)
