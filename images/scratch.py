"""Temporary folders that the next run, or `clean`, removes if the process that made them was killed."""

import atexit
import os
import shutil
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from .cache import cached

PREFIX, MARK, LOCK = "bumpbench-", ".bumpbench-scratch", ".lock"


def remove_tree(folder: Path) -> None:
    """As far as it can, also where a benchmark has made its folders read-only."""
    for parent, names, _ in os.walk(folder):
        for inner in (Path(parent, name) for name in names):
            with suppress(OSError):
                if not inner.is_symlink():
                    inner.chmod(0o700)
    shutil.rmtree(folder, ignore_errors=True)


def _parent() -> Path:
    """The temporary folder, unless no program may run from it. Copies of the user's programs and libraries must."""
    usual = Path(tempfile.gettempdir())
    if (usual.parent / MARK).exists():  # see `hold_temporary_files`
        usual = usual.parent.parent
    return cached("scratch") if os.statvfs(usual).f_flag & os.ST_NOEXEC else usual


def _remove(folder: Path, lock: FileLock) -> None:
    remove_tree(folder)
    lock.release()


class Scratch:
    """Holds a lock for as long as the folder is in use. The system releases it however the process ends."""

    def __init__(self) -> None:
        folder = Path(tempfile.mkdtemp(prefix=PREFIX, dir=_parent()))
        lock = FileLock(folder / LOCK, thread_local=False)
        lock.acquire()
        (folder / MARK).touch()
        (folder / "s").mkdir()  # short, since a benchmark may put a socket in it
        self.name = str(folder / "s")
        self.cleanup = weakref.finalize(self, _remove, folder, lock)

    def __enter__(self) -> str:
        return self.name

    def __exit__(self, *exception: object) -> None:
        self.cleanup()


def hold_temporary_files() -> None:
    """From now on, this process's temporary files lie in a scratch folder too."""
    scratch = Scratch()
    tempfile.tempdir = scratch.name
    atexit.register(scratch.__exit__)


def abandoned() -> Iterator[Path]:
    """This user's scratch folders that no process is using."""
    for folder in sorted(_parent().glob(f"{PREFIX}*")):
        with suppress(OSError):  # the lock is held, or the folder has just gone
            if folder.lstat().st_uid == os.getuid() and not folder.is_symlink() and (folder / MARK).exists():
                with FileLock(folder / LOCK, timeout=0):
                    pass
                yield folder


def remove_abandoned() -> None:
    for folder in abandoned():
        remove_tree(folder)
