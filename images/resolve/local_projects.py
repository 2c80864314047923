"""Local projects as packages. They are built from a copy, so that the checkout is never written to."""

import os
import shutil
import subprocess
from collections.abc import Collection
from pathlib import Path

from bumpbench.images.cache import digest, file_sha256, make_once
from bumpbench.images.scratch import Scratch
from bumpbench.matrix.requirements import split_extras

from .uv import UNBUILT, UvError, uv

GENERATED_FOLDERS = ("__pycache__", "build", "dist", "node_modules", "bumpbench-runs")


def _holds_code(folder: Path) -> bool:
    made = (folder / "pyvenv.cfg").exists() or (folder / "run.json").exists()
    return not (
        made or folder.name.startswith(".") or folder.name.endswith(".egg-info") or folder.name in GENERATED_FOLDERS
    )


def _marks_made_folder(file: Path) -> bool:
    """Of a run, a virtualenv, or a history of `watch`."""
    is_history = file.name == "history.json" and file.is_file() and file.read_bytes().startswith(b'{"history_format"')
    return is_history or file.name in ("run.json", "pyvenv.cfg")


def source_files(root: Path) -> list[Path]:
    """What git tracks or would track; outside a repository, all but hidden folders and build output."""
    names: list[str] = []
    if shutil.which("git"):
        command = ["git", "-C", str(root), "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
        names = os.fsdecode(subprocess.run(command, capture_output=True).stdout).split("\0")[:-1]
    files = [root / name for name in names]
    # In a submodule that is not checked out, git would list the folder itself again.
    for submodule in [file for file in files if not file.is_symlink() and (file / ".git").exists()]:
        files += source_files(submodule)
    if not files:
        for folder, folders, found in os.walk(root):
            folders[:] = [name for name in folders if _holds_code(Path(folder, name))]
            files += [Path(folder, name) for name in found]
    made = {file.parent for file in files if _marks_made_folder(file) and file.parent != root}
    return sorted(
        file for file in set(files) if file.is_file() and file.suffix != ".pyc" and made.isdisjoint(file.parents)
    )


def snapshot(requirement: str, benchmarks: Collection[Path]) -> str:
    """The URL of a copy that is named by its content. Benchmarks are not hashed, so editing one rebuilds nothing."""
    location, extras = split_extras(requirement)
    root = Path(location)
    if root.is_file():
        return f"{root.as_uri()}{extras}"
    left_out = {path for path in benchmarks if root in path.parents}
    files = source_files(root)
    content = [
        (str(file.relative_to(root)), file_sha256(file)) for file in files if left_out.isdisjoint((file, *file.parents))
    ]

    def copy(folder: Path) -> None:
        folder.mkdir()
        for file in files:
            target = folder / file.relative_to(root)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(file, target)
        if (root / ".git").is_dir():  # for versions that come from tags
            (folder / ".git").write_text(f"gitdir: {root / '.git'}\n", encoding="utf-8")

    return f"{make_once('projects', digest(content), copy).as_uri()}{extras}"


def build_failure(requirement: str, interpreter: str) -> str | None:
    """Why a release or a folder does not build. uv keeps the wheel of one that does, so it is built only once."""
    with Scratch() as folder:
        try:
            uv(
                "pip",
                "install",
                "--no-deps",
                "--no-sources",
                f"--python={interpreter}",
                f"--target={folder}",
                requirement,
            )
        except UvError as error:
            return error.reason if UNBUILT.search(error.log) and not (error.is_network or error.index_problem) else None
    return None
