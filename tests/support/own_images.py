"""Dockerfiles that build from the local base image and the tests' wheels, with no registry and no index."""

import ensurepip
import shutil
import subprocess
from pathlib import Path

# The base image has no pip, but pip's wheel runs as it is.
PIP = "python3 /wheels/pip.whl/pip install --break-system-packages --no-index --find-links /wheels"
BENCH = "import motor\ndef time_work():\n    return motor.work()"


def write_wheels(folder, index):
    wheels = folder / "wheels"
    wheels.mkdir(parents=True)
    for wheel in index.glob("simple/*/*.whl"):
        shutil.copy(wheel, wheels)
    shutil.copy(next(Path(ensurepip.__file__).parent.glob("_bundled/pip-*.whl")), wheels / "pip.whl")


def dockerfile(packages, more=""):
    return f"FROM bumpbench-base:latest\nCOPY wheels /wheels\nRUN {PIP} {packages}\n{more}"


def branch_off(user):
    """Commit the user's folder as `main`, and start a branch."""
    user.write(".gitignore", "out/")
    identity = "-c", "user.name=t", "-c", "user.email=t@example.org"
    for words in ("init -b main", "add -A", "commit -m work", "checkout -b bump"):
        subprocess.run(["git", *identity, *words.split()], cwd=user.folder, check=True, capture_output=True)
