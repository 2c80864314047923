"""The folder that holds environments and downloads, and names made from content."""

import hashlib
import json
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from bumpbench.matrix.salt import cache_folder as cache_folder

MARK = ".bumpbench"


def cached(kind: str) -> Path:
    folder = cache_folder() / kind
    with suppress(FileExistsError):
        folder.mkdir(parents=True)
        (folder / MARK).touch()
    return folder


def own_folders() -> list[Path]:
    """Only those that we created: BUMPBENCH_CACHE may point at a folder that holds other things too."""
    return sorted(mark.parent for mark in cache_folder().glob(f"*/{MARK}"))


def digest(*content: object) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True, default=str).encode()).hexdigest()[:16]


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def is_made(kind: str, key: str) -> bool:
    return (cached(kind) / f"{key}.done").exists() and (cached(kind) / key).is_dir()


def make_once(kind: str, key: str, fill: Callable[[Path], object]) -> Path:
    """A folder that `fill` has made whole, now or earlier. Another run that wants the same one waits for it."""
    folder = cached(kind) / key
    with FileLock(f"{folder}.lock"):
        if not is_made(kind, key):
            Path(f"{folder}.done").unlink(missing_ok=True)
            shutil.rmtree(folder, ignore_errors=True)
            try:
                fill(folder)
            except BaseException:
                shutil.rmtree(folder, ignore_errors=True)
                raise
            Path(f"{folder}.done").touch()
    return folder
