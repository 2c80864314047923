"""The profilers that are brought to a cell. None of them is a part of its lock, or is there when it is timed."""

import shutil
import sys
import sysconfig
from pathlib import Path

from .cache import digest, make_once
from .resolve.interpreters import host_platform
from .resolve.uv import uv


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
