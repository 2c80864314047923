"""Temporary folders that `clean` can find after the process that made them was killed."""

import os
import shutil
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

PREFIX, MARK, LOCK = "bumpbench-", ".bumpbench-scratch", ".lock"


def _remove(folder: str, lock: FileLock) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    lock.release()


class Scratch:
    """Holds a lock for as long as the folder is in use. The system releases it however the process ends."""

    def __init__(self) -> None:
        self.name = tempfile.mkdtemp(prefix=PREFIX)
        lock = FileLock(Path(self.name, LOCK), thread_local=False)
        lock.acquire()
        Path(self.name, MARK).touch()
        self.cleanup = weakref.finalize(self, _remove, self.name, lock)


def abandoned() -> Iterator[Path]:
    """This user's scratch folders that no process is using."""
    for folder in sorted(Path(tempfile.gettempdir()).glob(f"{PREFIX}*")):
        with suppress(OSError):  # the lock is held, or the folder has just gone
            if folder.lstat().st_uid == os.getuid() and not folder.is_symlink() and (folder / MARK).exists():
                with FileLock(folder / LOCK, timeout=0):
                    pass
                yield folder
