"""Programs that are fetched when they are needed: profilers, and a project's own tools. None is part of a lock."""

import os
import shutil
import sys
import sysconfig
from collections.abc import Sequence
from pathlib import Path

from bumpbench.matrix.errors import BadInput

from .cache import digest, make_once
from .resolve.interpreters import host_platform
from .resolve.uv import UvError, uv


def py_spy() -> Path | None:
    """The program that was installed with bumpbench, or else one on the PATH."""
    found = shutil.which("py-spy", path=sysconfig.get_path("scripts")) or shutil.which("py-spy")
    return Path(found) if found else None


def memray(python: str) -> Path:
    """A folder from which that Python version can import memray. Raises UvError."""
    minor = ".".join(python.split(".")[:2])
    target = [f"--python={sys.executable}", f"--python-version={minor}", f"--python-platform={host_platform()}"]

    def install(folder: Path) -> None:
        uv("pip", "install", f"--target={folder}", *target, "--only-binary=:all:", "memray")

    return make_once("tools", f"memray-{digest(target[1:])}", install)


def project_tool(requirements: Sequence[str]) -> Path:
    """A virtualenv that holds a tool such as Poetry, which is the first requirement."""
    python = os.path.realpath(sys.executable)

    def install(folder: Path) -> None:
        uv("venv", "--no-project", f"--python={python}", folder)
        uv("pip", "install", "--compile-bytecode", f"--python={folder}", *requirements)

    try:
        return make_once("tools", digest(python, requirements), install)
    except UvError as error:
        raise BadInput(
            f"this project is read with {requirements[0]}, which cannot be fetched: {error.reason.rstrip('.')}. "
            "Make it available on your index, or give the command that installs the project with --install."
        ) from None
