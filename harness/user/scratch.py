"""Each cell's own working folder and temporary files, so that no side reads what another wrote."""

import collections
import contextlib
import hashlib
import itertools
import os
import shutil
import tempfile
from typing import Iterator, List, Optional

# Beyond these limits, files and folders are linked and not copied.
MAX_FILE_BYTES = 2 * 2**20
MAX_TOTAL_BYTES = 32 * 2**20
MAX_ENTRIES = 4000
# How many entries are linked in each folder above the mirrored one.
MAX_NEIGHBOURS = 10000
# The run's scratch folder. `enter` replaces the variable with the cell's.
SHARED = os.environ.get("BUMPBENCH_SCRATCH")


def is_within(path: str, folder: str) -> bool:
    return os.path.join(path, "").startswith(os.path.join(folder, ""))


def _listed(folder: str, limit: Optional[int] = None) -> List["os.DirEntry[str]"]:
    with os.scandir(folder) as entries:
        return sorted(itertools.islice(entries, limit), key=lambda entry: entry.name)


def _holds(folder: str, *names: str) -> bool:
    return any(os.path.exists(os.path.join(folder, name)) for name in names)


def is_environment(folder: str) -> bool:
    return _holds(folder, "pyvenv.cfg", "conda-meta") or os.path.basename(folder) == "node_modules"


def is_run_folder(folder: str) -> bool:
    return _holds(folder, "run.json") and _holds(folder, "samples.jsonl", "locks")


class Mirror:
    """A folder's image at the same path under `root`. What lies above and beside it is linked, so `../data` works."""

    def __init__(self, root: str, focus: str) -> None:
        self.root, self.focus = root, focus
        self.bytes_left, self.entries_left = MAX_TOTAL_BYTES, MAX_ENTRIES
        self.can_execute = not os.statvfs(root).f_flag & os.ST_NOEXEC

    def fill(self, folder: str) -> None:
        os.makedirs(self.root + folder, exist_ok=True)
        self._link_neighbours(folder)
        # The benchmark's own files come first, and then the shallowest.
        waiting = collections.deque([_listed(folder)])
        while waiting:
            for entry in sorted(waiting.popleft(), key=lambda entry: entry.path != self.focus):
                inner = self._add(entry)
                if inner and (is_within(self.focus, entry.path) or is_within(entry.path, self.focus)):
                    waiting.appendleft(inner)
                elif inner:
                    waiting.append(inner)

    def _link(self, path: str) -> None:
        os.symlink(path, self.root + path)

    def _link_neighbours(self, folder: str) -> None:
        while folder != os.path.dirname(folder):
            child, folder = folder, os.path.dirname(folder)
            with contextlib.suppress(PermissionError):
                for entry in _listed(folder, MAX_NEIGHBOURS):
                    if entry.path != child:
                        self._link(entry.path)

    def _add(self, entry: "os.DirEntry[str]") -> List["os.DirEntry[str]"]:
        """Copy or link one entry. Returns the entries in it that are still to add."""
        with contextlib.suppress(PermissionError, FileNotFoundError):
            if entry.is_symlink():
                os.symlink(os.readlink(entry.path), self.root + entry.path)
                return []
            if entry.is_dir():
                return self._add_folder(entry)
            if entry.is_file() and self._is_copied(entry):
                shutil.copy2(entry.path, self.root + entry.path)
                self.bytes_left -= entry.stat().st_size
                return []
        if not os.path.lexists(self.root + entry.path):
            self._link(entry.path)
        return []

    def _is_copied(self, entry: "os.DirEntry[str]") -> bool:
        runs = entry.stat().st_mode & 0o111 or entry.name.endswith(".so")
        return entry.stat().st_size <= min(MAX_FILE_BYTES, self.bytes_left) and (self.can_execute or not runs)

    def _add_folder(self, entry: "os.DirEntry[str]") -> List["os.DirEntry[str]"]:
        if is_within(self.focus, entry.path):
            inner = _listed(entry.path)
        elif entry.name == "__pycache__" or entry.path == SHARED or is_run_folder(entry.path):
            return []
        else:
            inner = _listed(entry.path, max(0, self.entries_left) + 1)
            if entry.name.startswith(".") or is_environment(entry.path) or len(inner) > self.entries_left:
                self._link(entry.path)
                return []
        self.entries_left -= len(inner)
        os.mkdir(self.root + entry.path)
        return inner


def _key(text: str) -> str:
    """Short, because the path of a Unix socket is limited. Of one length, so that no side has longer paths."""
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:8]


def _cell_folder(cell: str) -> str:
    assert SHARED
    return os.path.join(os.path.realpath(SHARED), _key(cell))


class Place:
    """Where the user's files are for one cell. With no cell or no scratch folder, they are where they were."""

    def __init__(self, cell: Optional[str], folder: str, focus: str) -> None:
        self.root = ""
        if SHARED and cell:
            own = _cell_folder(cell)
            os.makedirs(os.path.join(own, "tmp"), exist_ok=True)
            os.environ.update(BUMPBENCH_SCRATCH=own, TMPDIR=os.path.join(own, "tmp"))
            tempfile.tempdir = None
            self.root = os.path.join(own, _key(folder))
            if not os.path.exists(self.root):
                draft = tempfile.mkdtemp(dir=own)
                Mirror(draft, os.path.realpath(focus)).fill(os.path.realpath(folder))
                try:
                    os.rename(draft, self.root)
                except OSError:  # another process of this cell was faster
                    shutil.rmtree(draft)
        self.folder = self.path(folder)

    def path(self, original: str) -> str:
        mirrored = os.path.normpath(self.root + os.path.realpath(original))
        return mirrored if self.root and os.path.exists(mirrored) else original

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
        if SHARED:
            shutil.rmtree(_cell_folder(cell), ignore_errors=True)
