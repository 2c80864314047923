"""Each cell's own working folder and temporary files, so that no side reads what another wrote."""

import contextlib
import fcntl
import functools
import os
import shutil
import tempfile
from typing import Iterator, Optional

from . import copying, overlays
from .copying import Copy, key
from .copying import is_within as is_within
from .neighbours import contents_of

# The run's scratch folder. `enter` replaces the variable with the cell's.
SHARED = os.environ.get("BUMPBENCH_SCRATCH")


def is_environment(folder: str) -> bool:
    return copying.is_environment(copying.listed(folder)) or os.path.basename(folder) == "node_modules"


def is_run_folder(folder: str) -> bool:
    return copying.is_run_folder(copying.listed(folder))


def _copy(folder: str, focus: str, imports: Optional[str], name: str) -> None:
    """`name` becomes a link to the copy once that is whole, so that one that was cut short is never used."""
    assert SHARED
    scratch = os.path.realpath(SHARED)
    root = tempfile.mkdtemp(prefix="", dir=os.path.dirname(name))
    overlay = functools.partial(overlays.mount, scratch=scratch) if overlays.is_offered(scratch) else None
    Copy(contents_of(folder, focus, imports, scratch), root).write(overlay)
    os.symlink(root, name)


def _cell_folder(cell: str) -> str:
    assert SHARED
    return os.path.join(os.path.realpath(SHARED), key(cell))


class Place:
    """Where the user's files are for one cell. With no cell or no scratch folder, they are where they were."""

    def __init__(self, cell: Optional[str], folder: str, focus: str, imports: Optional[str] = None) -> None:
        """`focus` is the benchmark's file or folder, and `imports` a folder from which it imports."""
        self.root = ""
        if SHARED and cell:
            own = _cell_folder(cell)
            os.makedirs(os.path.join(own, "tmp"), exist_ok=True)
            os.environ.update(BUMPBENCH_SCRATCH=own, TMPDIR=os.path.join(own, "tmp"))
            tempfile.tempdir = None
            real, imported = os.path.realpath(folder), imports and os.path.realpath(imports)
            imported = None if not imported or is_within(imported, real) else imported
            name = os.path.join(own, key(folder + (imported or "")))
            with open(name + ".lock", "wb") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)  # another process of this cell may be making it
                if not os.path.exists(name):
                    _copy(real, os.path.realpath(focus), imported, name)
            self.root = os.readlink(name)
        self.folder = self.path(folder)

    def path(self, original: str) -> str:
        """Never the original, even if a test has deleted the copy."""
        return os.path.normpath(self.root + os.path.realpath(original)) if self.root else original

    def enter(self) -> None:
        os.chdir(self.folder)
        os.environ["PWD"] = self.folder


@contextlib.contextmanager
def passing_cell() -> Iterator[str]:
    """A name for work that belongs to no known cell. Its files are deleted afterwards."""
    cell = os.urandom(8).hex()
    try:
        yield cell
    finally:
        if SHARED and not overlays.is_offered(SHARED):  # deleting from an overlay is slow, and frees nothing
            shutil.rmtree(_cell_folder(cell), ignore_errors=True)
