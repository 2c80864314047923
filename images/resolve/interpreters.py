"""Finding a Python of a given version on the host."""

import os
import platform
import re
import subprocess
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

from bumpbench.images.errors import CellError
from bumpbench.matrix.cuda.stack import agree, release

from .uv import UvError, uv

VERSION_PROGRAM = (
    "import platform, sys; print(platform.python_version().rstrip('+') + ('t' if 't' in sys.abiflags else ''))"
)


@cache
def version_of(interpreter: str) -> str:
    try:
        command = [interpreter, "-c", VERSION_PROGRAM]
        return subprocess.run(command, capture_output=True, encoding="utf-8", check=True).stdout.strip()
    except (OSError, subprocess.CalledProcessError):
        raise CellError("failed", f"{interpreter} is not a Python that runs. Check the path") from None


@cache
def find_python(version: str) -> str | None:
    return installed_python(version) or managed_python(version)


@cache
def installed_python(version: str) -> str | None:
    """The running interpreter, one of pyenv's, or one that uv finds."""
    suffix = "t" if version.endswith("t") else ""
    if agree(version, platform.python_version()) and bool(suffix) == ("t" in sys.abiflags):
        # Not the virtualenv that bumpbench runs in: cached environments must outlive it.
        return os.path.realpath(sys.executable)
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv", "versions")
    found = [path for path in pyenv.glob("3.*") if re.fullmatch(rf"[\d.]+{suffix}", path.name)]
    found = [path for path in found if agree(version, path.name)]
    if found:
        return str(max(found, key=lambda path: release(path.name.removesuffix("t"))) / "bin/python")
    with suppress(UvError):
        return uv("python", "find", "--system", "--no-project", version).strip()
    return None


@cache
def managed_python(version: str) -> str | None:
    """uv's own build, at the newest patch release unless one is named. None if it cannot be downloaded."""
    with suppress(UvError):
        uv("python", "install", version, "--no-bin", downloads_python=True)
        return uv("python", "find", "--system", "--no-project", "--managed-python", version).strip()
    return None


def uv_platform(machine: str, glibc: str) -> str:
    """uv's name for Linux with that C library. It knows only some glibc versions; no version means musl."""
    if not glibc:
        return f"{machine}-unknown-linux-musl"
    minor = min(release(glibc)[1], 40)
    return f"{machine}-manylinux_2_{minor if minor >= 31 else 28 if minor >= 28 else 17}"


def host_platform() -> str:
    return uv_platform(platform.machine(), platform.libc_ver()[1])
